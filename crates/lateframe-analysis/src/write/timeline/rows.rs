//! Gives each track and lane a process and thread of the viewer, and names it on first use.

use rustc_hash::{FxHashMap, FxHashSet};

use super::canvas::{Canvas, Row};
use super::lanes::Lanes;
use crate::model::units::run_label;
use crate::model::{DomainId, ProcessId, RunId, SourceId, Tables, Time, TrackId};

/// Above any id that Linux gives out.
const FIRST_INVENTED_ID: u32 = 5_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Track(TrackId),
    /// Its frames are drawn as slices of their own.
    Run(RunId),
    /// What the source lost on no known track.
    Losses(SourceId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Process(ProcessId),
    Device(DomainId),
    Frames,
    Losses,
}

/// The system's ids are kept, unless one is taken: they are reused, and namespaces repeat them.
#[derive(Default)]
struct Ids {
    taken: FxHashSet<u32>,
    invented: u32,
}

impl Ids {
    fn take(&mut self, wanted: Option<u64>) -> u32 {
        let wanted = wanted.and_then(|id| u32::try_from(id).ok());
        wanted
            .filter(|&id| (1..FIRST_INVENTED_ID).contains(&id) && self.taken.insert(id))
            .unwrap_or_else(|| {
                self.invented += 1;
                FIRST_INVENTED_ID + self.invented
            })
    }
}

pub(super) struct Rows<'a, C> {
    tables: &'a Tables,
    pub(super) canvas: C,
    rows: FxHashMap<(Owner, usize), Row>,
    /// By timeline.
    groups: FxHashMap<(SourceId, Group), u32>,
    has_unaligned: bool,
    lanes: FxHashMap<Owner, Lanes>,
    pids: Ids,
    tids: Ids,
}

impl<'a, C: Canvas> Rows<'a, C> {
    pub(super) fn new(tables: &'a Tables, canvas: C) -> Self {
        Self {
            tables,
            canvas,
            rows: FxHashMap::default(),
            groups: FxHashMap::default(),
            has_unaligned: tables.timelines().count() > 1,
            lanes: FxHashMap::default(),
            pids: Ids::default(),
            // Viewers take a thread whose id is a process's for that process's main thread.
            tids: Ids { invented: FIRST_INVENTED_ID, ..Ids::default() },
        }
    }

    /// The row for what nests.
    pub(super) fn own(&mut self, owner: Owner) -> Row {
        self.row(owner, 0)
    }

    /// A row on which nothing else lies between `start` and `end`.
    pub(super) fn free(&mut self, owner: Owner, start: Time, end: Time) -> Row {
        let is_thread = matches!(owner, Owner::Track(track) if self.tables[track].thread.is_some());
        let lane = self.lanes.entry(owner).or_default().place(start, end);
        self.row(owner, lane + usize::from(is_thread))
    }

    fn row(&mut self, owner: Owner, lane: usize) -> Row {
        if let Some(&row) = self.rows.get(&(owner, lane)) {
            return row;
        }
        let (source, group, thread, name) = match owner {
            Owner::Run(id) => {
                let run = &self.tables[id];
                (run.source, Group::Frames, None, run_label(&run.name, run.instance))
            }
            Owner::Losses(source) => (source, Group::Losses, None, "no known track".into()),
            Owner::Track(id) => {
                let track = &self.tables[id];
                let group = track.process().map_or(Group::Device(track.domain), Group::Process);
                (track.source, group, track.thread.map(|it| it.1), track.name.clone())
            }
        };
        let pid = self.pid(self.tables[source].timeline, group);
        let row = Row { pid, tid: self.tids.take(thread.filter(|_| lane == 0)) };
        self.canvas.thread(row, &label(&name, (lane > 0).then(|| format!("lane {}", lane + 1))));
        self.rows.insert((owner, lane), row);
        row
    }

    fn pid(&mut self, timeline: SourceId, group: Group) -> u32 {
        *self.groups.entry((timeline, group)).or_insert_with(|| {
            let (wanted, name) = match group {
                Group::Process(id) => (Some(self.tables[id].pid.into()), &*self.tables[id].name),
                Group::Device(domain) => (None, &self.tables[domain]),
                Group::Frames => (None, "Frames"),
                Group::Losses => (None, "Lost events"),
            };
            let (pid, trace) = (self.pids.take(wanted), &self.tables[timeline].label);
            self.canvas.process(
                pid,
                &label(name, self.has_unaligned.then(|| format!("{trace}, unaligned"))),
            );
            pid
        })
    }
}

/// Perfetto takes an empty name for an error.
fn label(name: &str, note: Option<String>) -> String {
    let name = if name.is_empty() { "(unnamed)" } else { name };
    note.map_or(name.into(), |note| format!("{name} ({note})"))
}
