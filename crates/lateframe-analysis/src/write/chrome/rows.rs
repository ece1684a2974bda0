//! Gives each track and lane a process and thread of the viewer, and names it on first use.

use std::io::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Args, Event, Events, Row};
use crate::model::{DomainId, ProcessId, RunId, Tables, Time, TrackId, Value};
use crate::write::lanes::Lanes;
use crate::write::text::run_label;

/// Above any id that Linux gives out.
const FIRST_INVENTED_ID: u32 = 5_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Track(TrackId),
    /// Its frames are drawn as slices of their own.
    Run(RunId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Process(ProcessId),
    Device(DomainId),
    Frames,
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

pub(super) struct Rows<'a, W> {
    tables: &'a Tables,
    pub(super) events: Events<W>,
    rows: FxHashMap<(Owner, usize), Row>,
    groups: FxHashMap<Group, u32>,
    lanes: FxHashMap<Owner, Lanes>,
    pids: Ids,
    tids: Ids,
}

impl<'a, W: Write> Rows<'a, W> {
    pub(super) fn new(tables: &'a Tables, out: W) -> Self {
        Self {
            tables,
            events: Events::new(out),
            rows: FxHashMap::default(),
            groups: FxHashMap::default(),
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
        let (group, thread, mut name) = match owner {
            Owner::Run(id) => {
                (Group::Frames, None, run_label(&self.tables[id].name, self.tables[id].instance))
            }
            Owner::Track(id) => {
                let track = &self.tables[id];
                let group =
                    track.thread.map_or(Group::Device(track.domain), |it| Group::Process(it.0));
                (group, track.thread.map(|it| it.1), track.name.clone())
            }
        };
        if lane > 0 {
            name += &format!(" (lane {})", lane + 1);
        }
        let row = Row { pid: self.pid(group), tid: self.tids.take(thread.filter(|_| lane == 0)) };
        self.name("thread_name", row, name);
        self.rows.insert((owner, lane), row);
        row
    }

    fn pid(&mut self, group: Group) -> u32 {
        if let Some(&pid) = self.groups.get(&group) {
            return pid;
        }
        let (wanted, name) = match group {
            Group::Process(id) => (Some(self.tables[id].pid.into()), &*self.tables[id].name),
            Group::Device(domain) => (None, &self.tables[domain]),
            Group::Frames => (None, "Frames"),
        };
        let pid = self.pids.take(wanted);
        self.name("process_name", Row { pid, tid: 0 }, name.into());
        self.groups.insert(group, pid);
        pid
    }

    fn name(&mut self, what: &str, row: Row, name: String) {
        let fixed = &[("name", Value::Text(name))];
        let args = Some(Args { tables: self.tables, frames: &[], fixed, recorded: &[] });
        self.events.push(&Event { ph: "M", name: what, row, args, ..Event::default() });
    }
}
