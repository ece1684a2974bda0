//! Each stage's work on each frame, held compactly until the frames are put together.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::model::{DomainId, FrameId, NameId, Role, RunId, Span, Tables, Time, TrackId};

const INNER: u32 = 1;
/// The next visit is of the same frame.
const CONTINUES: u32 = 2;
/// Its length is the place of its end in `Visits::long_ends`.
const LONG: u32 = 4;
const FLAG_BITS: u32 = 3;

/// One stage's work on one frame.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) name: NameId,
    pub(super) domain: DomainId,
    pub(super) track: TrackId,
    /// Whether it is inside another stage of its frame.
    pub(super) is_inner: bool,
}

/// For each stage, a track of each process that has run it.
pub(super) type Servers = FxHashMap<NameId, Vec<TrackId>>;

struct Packed {
    start: Time,
    length_ns: u32,
    /// The place in `Visits::labels`, above the flags.
    label: u32,
}

/// A track tends to do all of its work on one frame together, so only such groups are sorted.
#[derive(Default)]
pub(super) struct Visits {
    all: Vec<Packed>,
    labels: IndexSet<(NameId, DomainId, TrackId), FxBuildHasher>,
    long_ends: Vec<Time>,
    /// The frame of each group, and where it starts in `all`.
    groups: Vec<(RunId, u64, u32)>,
}

impl Visits {
    #[inline]
    pub(super) fn add(&mut self, span: &Span) {
        let place = self.labels.insert_full((span.name, span.domain, span.track)).0 as u32;
        let mut label = place << FLAG_BITS | u32::from(span.role == Role::InnerStage);
        let length_ns = span.end.0.checked_sub(span.start.0).and_then(|ns| ns.try_into().ok());
        let length_ns = length_ns.unwrap_or_else(|| {
            label |= LONG;
            self.long_ends.push(span.end);
            self.long_ends.len() as u32 - 1
        });
        for &FrameId { run, id } in span.frames {
            match (self.groups.last(), self.all.last_mut()) {
                (Some(group), Some(last)) if (group.0, group.1) == (run, id) => {
                    last.label |= CONTINUES
                }
                _ => self.groups.push((run, id, self.all.len() as u32)),
            }
            self.all.push(Packed { start: span.start, length_ns, label });
        }
    }

    fn unpack(&self, &Packed { start, length_ns, label }: &Packed) -> Visit {
        let (name, domain, track) = self.labels[(label >> FLAG_BITS) as usize];
        let end = if label & LONG == 0 {
            start.after(length_ns)
        } else {
            self.long_ends[length_ns as usize]
        };
        Visit { start, end, name, domain, track, is_inner: label & INNER != 0 }
    }

    /// With those of `open`, which never ended.
    pub(super) fn servers(&self, open: &[Visit], tables: &Tables) -> Servers {
        let (mut servers, mut seen) = (Servers::default(), FxHashSet::default());
        let ended = self.labels.iter().map(|&(name, _, track)| (name, track));
        for (name, track) in ended.chain(open.iter().map(|it| (it.name, it.track))) {
            let Some((process, _)) = tables[track].thread else { continue };
            if seen.insert((name, process)) {
                servers.entry(name).or_default().push(track);
            }
        }
        servers
    }

    /// Readies [`Visits::next_frame`] and [`Visits::take`], which go by run and id.
    pub(super) fn sort(&mut self) {
        self.groups.sort_by_key(|&group| std::cmp::Reverse(group));
    }

    pub(super) fn next_frame(&self) -> Option<FrameId> {
        self.groups.last().map(|&(run, id, _)| FrameId { run, id })
    }

    /// Replaces `out` with the visits of `frame` by start, if that is the next.
    pub(super) fn take(&mut self, frame: FrameId, out: &mut Vec<Visit>) {
        out.clear();
        while let Some((.., first)) = self.groups.pop_if(|it| (it.0, it.1) == (frame.run, frame.id))
        {
            let rest = &self.all[first as usize..];
            let len = 1 + rest.iter().take_while(|it| it.label & CONTINUES != 0).count();
            out.extend(rest[..len].iter().map(|packed| self.unpack(packed)));
        }
        out.sort_by_key(|visit| (visit.start, visit.is_inner));
    }
}
