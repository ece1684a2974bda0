//! What each track did, and for which frame, during the times that are looked at closely.

use std::ops::{Index, Range};

use super::open::OpenJobs;
use super::turns::Turns;
use crate::analyse::{FrameNo, Outlines, Windows};
use crate::model::{NameId, Tables, Time, TrackId, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(pub(super) u32);

impl JobId {
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// A span on a thread, with its segments.
    Nested,
    /// A network's layer that a runtime ran on one of its own threads.
    Layer,
    /// Work on a device, or one of many overlapping requests. It has no segments.
    Free,
    /// It describes time that other jobs account for, and holds no track.
    Overlay,
}

/// A frame's stay on a track: a stage or kernel, with all of that frame's spans inside it.
#[derive(Clone)]
pub(crate) struct Job {
    pub(super) start: Time,
    pub(super) end: Time,
    pub(crate) name: NameId,
    /// Its own name, or that of the stage that launched it.
    pub(super) stage: NameId,
    pub(crate) track: TrackId,
    pub(super) form: Form,
    /// The first that it serves.
    pub(crate) frame: FrameNo,
    /// The others, in [`Scene::batches`].
    pub(super) mates: Range<u32>,
    /// Its first segment.
    pub(super) first: u32,
    pub(super) launch: Option<(TrackId, Time)>,
    pub(super) usage: Option<Usage>,
    /// A profiler slowed it on purpose.
    pub(super) is_sampled: bool,
    /// Where it never ended, the innermost span that was still open in it.
    pub(super) open_span: Option<NameId>,
}

impl Job {
    pub(super) fn duration_ns(&self) -> u64 {
        self.end.ns_since(self.start)
    }
}

/// A time for which one span was the innermost on its thread.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) name: NameId,
    pub(super) stage: NameId,
    pub(super) frame: Option<FrameNo>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Job(JobId),
    /// A span that belongs to no frame.
    Other(NameId),
    /// The track stood still until this job, further down the pipeline, made room in a queue.
    Backpressure(JobId),
}

/// A time for which a track was not free.
#[derive(Clone, Copy)]
pub(super) struct Stint {
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) holder: Holder,
}

#[derive(Default)]
pub(super) struct Lane {
    /// Both are in order, and do not overlap.
    pub(super) segments: Vec<Segment>,
    pub(super) stints: Vec<Stint>,
    /// For each stint and one past the last, how long frames held the track before it, and how many.
    pub(super) framed_before: Vec<(u64, u32)>,
    /// For each name of other work, when each of its stints ended and their time up to then.
    pub(super) other_work: Vec<(NameId, Vec<(Time, u64)>)>,
}

/// When a frame was said to be ready for a stage.
#[derive(Clone, Copy)]
pub(super) struct Ready {
    pub(super) time: Time,
    pub(super) stage: NameId,
    pub(super) resource: Option<NameId>,
}

/// Lists that belong to frames.
pub(super) struct ByFrame<T> {
    items: Vec<T>,
    /// Where each frame's start, and one more for the end.
    starts: Vec<u32>,
}

impl<T: Copy> ByFrame<T> {
    /// Each frame's are put in the order of `key`.
    pub(super) fn new<K: Ord>(all: &[(FrameNo, T)], frames: usize, key: impl Fn(&T) -> K) -> Self {
        let mut starts = vec![0; frames + 2];
        all.iter().for_each(|(frame, _)| starts[frame.index() + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut items: Vec<_> = all.iter().map(|&(_, item)| item).collect();
        for &(frame, item) in all {
            items[starts[frame.index() + 1] as usize] = item;
            starts[frame.index() + 1] += 1;
        }
        starts.pop();
        starts.windows(2).for_each(|it| items[it[0] as usize..it[1] as usize].sort_by_key(&key));
        Self { items, starts }
    }

    #[inline]
    pub(super) fn of(&self, frame: FrameNo) -> &[T] {
        &self.items[self.starts[frame.index()] as usize..self.starts[frame.index() + 1] as usize]
    }
}

pub(crate) struct Scene<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) frames: Outlines,
    pub(super) windows: Windows,
    pub(super) jobs: Vec<Job>,
    pub(super) batches: Vec<FrameNo>,
    /// By track.
    pub(super) lanes: Vec<Lane>,
    /// The names of spans that have others inside.
    pub(super) parents: rustc_hash::FxHashSet<NameId>,
    pub(super) turns: Turns,
    pub(super) open_jobs: OpenJobs,
    /// By end.
    pub(super) jobs_of: ByFrame<JobId>,
    /// By time.
    pub(super) readies: ByFrame<Ready>,
}

impl Index<JobId> for Scene<'_> {
    type Output = Job;

    #[inline]
    fn index(&self, job: JobId) -> &Job {
        &self.jobs[job.index()]
    }
}

impl Scene<'_> {
    /// Every frame that `job` serves.
    pub(super) fn served(&self, job: &Job) -> impl Iterator<Item = FrameNo> {
        let mates = &self.batches[job.mates.start as usize..job.mates.end as usize];
        [job.frame].into_iter().chain(mates.iter().copied())
    }

    /// Whether all that any track did during `frame` is here, so that an idle track was idle.
    pub(super) fn is_whole(&self, frame: FrameNo) -> bool {
        let (frame, tables) = (&self.frames[frame], self.tables);
        self.windows.on(tables.timeline_of(frame.id.run)).covers(frame.begin, frame.end)
            && frame.begin >= tables.source_of(frame.id.run).whole_from
            && super::is_kept(frame, tables)
    }
}
