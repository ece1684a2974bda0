//! The finished graph, as paths and replays read it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::backlog::Backlog;
use super::draft::{Arrival, Worker, WorkerId};
use crate::model::{NameId, Time};
use crate::window::{FrameNo, Job, JobId, Segment, Window};

pub(crate) type ActivityId = usize;
pub(crate) type TurnId = usize;
pub(crate) type QueueId = usize;

/// A stretch of a job in which it neither waits for another job nor sets one going.
pub(crate) struct Activity {
    pub(crate) job: JobId,
    pub(crate) start: Time,
    pub(crate) end: Time,
    /// In [`Graph::edges`], the one that ends last first. With none, it comes at its recorded time.
    pub(super) edges: Range<usize>,
    /// The turn that it is the first activity of, and the one that it is the last of.
    pub(crate) begins: Option<TurnId>,
    pub(crate) ends: Option<TurnId>,
}

/// An activity could start only after `from` had ended, and had been waiting for that since `since`.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) from: ActivityId,
    pub(crate) since: Time,
    /// It needed only the thread that `from` had, so it need not wait if it is ready much earlier.
    pub(crate) is_rival: bool,
}

/// One stay of a frame on a worker, or a span of no frame there. Its times come in this order.
#[derive(Clone)]
pub(crate) struct Turn {
    /// Its first.
    pub(crate) job: JobId,
    pub(crate) first: ActivityId,
    pub(crate) last: ActivityId,
    pub(crate) worker: WorkerId,
    pub(crate) queue: QueueId,
    /// All that it follows had ended.
    pub(crate) arrived: Time,
    pub(crate) ready: Time,
    /// A free worker could have taken it.
    pub(crate) queued: Time,
    pub(crate) taken: Time,
    /// Its batch took no more frames. For any other turn it is `taken`.
    pub(crate) closed: Time,
    pub(crate) start: Time,
    pub(crate) end: Time,
    /// The worker had passed the frame on.
    pub(crate) passed: Time,
    /// The worker could take the next.
    pub(crate) freed: Time,
    /// The work of no frame between `taken` and `start`.
    pub(crate) other_work_ns: i64,
    /// How much of the time before `freed` is more than the worker usually takes between frames.
    pub(crate) stall_ns: i64,
    /// Added to `queued` for its place in the queue, where later frames were served first.
    pub(crate) rank_ns: i64,
    /// The worker stood idle meanwhile, and then served a later frame.
    pub(crate) is_held_back: bool,
    /// The turn that its batch was started for, which may be itself.
    pub(crate) lead: TurnId,
    pub(crate) batch: Option<BatchTurn>,
    /// The frame's next turn, where that one's queue has a limit.
    pub(crate) next: Option<TurnId>,
    /// The turn whose start made room in that queue, and how many were then left in it.
    pub(crate) unblocked_by: Option<TurnId>,
    pub(crate) room: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct BatchTurn {
    /// In [`Graph::batchings`].
    pub(crate) batching: usize,
    /// The most frames of a batch that this turn leads, and how much longer than others it waits for them.
    pub(crate) limit: usize,
    pub(crate) extra_fill_ns: i64,
    /// The turn of the batch that was ready last.
    pub(crate) last_in: TurnId,
}

/// How one stage forms its batches, and how long they take.
pub(crate) struct Batching {
    pub(crate) most: usize,
    /// A batch that is not full waits this long from its first frame, and this long from getting a worker.
    pub(crate) from_queued_ns: i64,
    pub(crate) from_taken_ns: i64,
    pub(crate) fixed_ns: i64,
    pub(crate) each_ns: i64,
}

impl Batching {
    pub(crate) fn ns(&self, size: usize) -> i64 {
        self.each_ns.saturating_mul(size as i64).saturating_add(self.fixed_ns)
    }

    pub(crate) fn timeout(&self, queued: Time, taken: Time) -> Time {
        (queued + self.from_queued_ns).max(taken + self.from_taken_ns)
    }
}

/// Workers that take turns from one line.
pub(crate) struct Queue {
    pub(crate) workers: Vec<WorkerId>,
    /// Each frame gets a thread or task of its own, so none ever waits.
    pub(crate) is_unlimited: bool,
    pub(crate) overflow: Option<Overflow>,
}

/// A queue drops a frame when it and its workers would hold more than `most`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Overflow {
    pub(crate) most: usize,
    pub(crate) drops_oldest: bool,
}

/// A time for which a worker was not free.
#[derive(Clone, Copy)]
pub(crate) struct Busy {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) job: JobId,
    /// The worker stood still until `job`, further down the pipeline, made room in a queue.
    pub(crate) is_blocked: bool,
    /// How many frames the worker had had by its end.
    pub(crate) frames: usize,
}

/// A length of time that a replay may change.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Work(ActivityId),
    /// From the last edge's end to the start of an activity that begins no turn.
    Lag(ActivityId),
    /// From `arrived` to `queued`.
    Delay(TurnId),
    /// A batch's `extra_fill_ns`.
    Fill(TurnId),
    /// From `closed` to `start`.
    Setup(TurnId),
    /// From `passed` to `freed`.
    Tail(TurnId),
}

pub(crate) struct Graph<'a> {
    pub(crate) window: Window<'a>,
    pub(crate) backlog: Backlog,
    /// The same frames cut at their milestones, once for each name that has a deadline.
    pub(crate) legs: Vec<Graph<'a>>,
    /// By job.
    pub(crate) arrivals: Vec<Arrival>,
    /// By job and time.
    pub(crate) activities: Vec<Activity>,
    /// For each job and one more, its first activity.
    pub(super) first_activities: Vec<ActivityId>,
    pub(super) edges: Vec<Edge>,
    pub(crate) workers: Vec<Worker>,
    pub(crate) turns: Vec<Turn>,
    /// By worker, its turns in order, with one for each batch and none that is only expected.
    pub(crate) worker_turns: Vec<Vec<TurnId>>,
    /// By worker, in order.
    pub(crate) busy: Vec<Vec<Busy>>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) batchings: Vec<Batching>,
    /// The spans of no frame that lie in a turn's setup or tail, and so move with that turn.
    pub(crate) folded: FxHashMap<JobId, Slot>,
}

impl Graph<'_> {
    pub(crate) fn activities_of(&self, job: JobId) -> Range<ActivityId> {
        self.first_activities[job]..self.first_activities[job + 1]
    }

    /// Those of its recorded jobs.
    pub(crate) fn work_of(&self, frame: FrameNo) -> Range<ActivityId> {
        let jobs = self.window.spans_of(frame);
        self.first_activities[jobs.start]..self.first_activities[jobs.end]
    }

    /// The last of the frame's activities to have ended by `time`, which is its begin if no other has.
    pub(crate) fn last_ended(&self, frame: FrameNo) -> impl Fn(Time) -> ActivityId {
        let begin = self.first_activities[self.window.jobs_of(frame).start];
        let mut own: Vec<_> = self.work_of(frame).map(|it| (self.activities[it].end, it)).collect();
        own.sort_unstable();
        move |time| own[..own.partition_point(|it| it.0 <= time)].last().map_or(begin, |it| it.1)
    }

    /// The last activity of the frame, with any stages that it never reached.
    pub(crate) fn finish_of(&self, frame: FrameNo) -> ActivityId {
        self.first_activities[self.window.jobs_of(frame).end] - 1
    }

    pub(crate) fn job_of(&self, activity: ActivityId) -> &Job {
        &self.window[self.activities[activity].job]
    }

    pub(crate) fn turn_of(&self, job: JobId) -> Option<TurnId> {
        self.activities[self.first_activities[job]].begins
    }

    /// That of the job's worker, or of the job that it ran inside.
    pub(crate) fn queue_of(&self, job: JobId) -> Option<QueueId> {
        let mut hosts = std::iter::successors(Some(job), |&it| self.arrivals[it].host).take(16);
        let worker = hosts.find_map(|it| self.arrivals[it].worker)?;
        Some(self.turns[*self.worker_turns[worker].first()?].queue)
    }

    /// Whether the frame was dropped by a full queue, which in a replay may have room for it.
    pub(crate) fn may_be_served(&self, frame: FrameNo) -> bool {
        let next = Some(self.window.end_of(frame) + 1)
            .filter(|next| self.window.jobs_of(frame).contains(next));
        next.and_then(|job| self.turn_of(job))
            .is_some_and(|it| self.queues[self.turns[it].queue].overflow.is_some())
    }

    pub(crate) fn edges_of(&self, activity: ActivityId) -> &[Edge] {
        &self.edges[self.activities[activity].edges.clone()]
    }

    /// When the last that it follows had ended, or else its own start.
    pub(crate) fn arrived(&self, activity: ActivityId) -> Time {
        let last = self.edges_of(activity).first();
        last.map_or(self.activities[activity].start, |edge| self.activities[edge.from].end)
    }

    /// The segments of an activity, cut to it. Each call counts in the activity in which it starts.
    pub(crate) fn pieces(&self, activity: ActivityId) -> impl DoubleEndedIterator<Item = Segment> {
        let Activity { job, start, end, .. } = self.activities[activity];
        let all = self.window.segments_of(job);
        let later =
            &all[all.partition_point(|it| it.end < start || it.end == start && it.start < start)..];
        let is_last = activity + 1 == self.first_activities[job + 1];
        let is_first = activity == self.first_activities[job];
        let count =
            later.partition_point(|it| it.start < end || it.start == end && (is_last || is_first));
        later[..count].iter().map(move |it| Segment {
            start: it.start.max(start),
            end: it.end.min(end),
            calls: if it.start < start { 0 } else { it.calls },
            ..*it
        })
    }

    pub(crate) fn recorded_ns(&self, slot: Slot) -> i64 {
        match slot {
            Slot::Work(it) => self.activities[it].end - self.activities[it].start,
            Slot::Lag(it) if self.activities[it].begins.is_some() => 0,
            Slot::Lag(it) if self.arrivals[self.activities[it].job].is_paced => 0,
            Slot::Lag(it) => self.activities[it].start - self.arrived(it),
            Slot::Delay(it) => self.turns[it].queued - self.turns[it].arrived,
            Slot::Fill(it) => self.turns[it].batch.map_or(0, |batch| batch.extra_fill_ns),
            Slot::Setup(it) if self.turns[it].lead != it => 0,
            Slot::Setup(it) => self.turns[it].start - self.turns[it].closed,
            Slot::Tail(it) => self.turns[it].freed - self.turns[it].passed,
        }
    }

    /// What kept a frame that was held back: the resource that it named, or else its stage before on that track.
    pub(crate) fn held_back_by(&self, turn: &Turn) -> Option<NameId> {
        let arrival = &self.arrivals[turn.job];
        let before = arrival
            .after
            .map(|it| &self.window[it])
            .filter(|it| it.track == self.window[turn.job].track);
        let is_long = turn.is_held_back && turn.queued - turn.ready > (turn.start - turn.ready) / 2;
        arrival
            .said
            .and_then(|ready| ready.resource)
            .or(before.map(|it| it.stage))
            .filter(|_| is_long)
    }

    /// Whether the job waits on the resource `clock`, and so is held back on purpose.
    pub(crate) fn waits_on_clock(&self, job: JobId) -> bool {
        let resource = self.arrivals[job].said.and_then(|ready| ready.resource);
        resource.is_some_and(|name| &self.window.tables[name] == "clock")
    }
}
