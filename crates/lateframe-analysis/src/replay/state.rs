//! All that a replay has to remember at one moment, so that it can go on from there again.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::graph::{ActivityId, QueueId, TurnId};
use crate::model::Time;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Ended(ActivityId),
    Started(TurnId),
    Queued(TurnId),
    /// One of its workers is free.
    Freed(QueueId),
    /// The batch that it is filling may have waited long enough.
    Timeout(QueueId),
}

#[derive(Clone, Default)]
pub(super) struct Line {
    pub(super) idle_workers: usize,
    /// By rank, each with when it was queued.
    pub(super) waiting: VecDeque<(Time, TurnId, Time)>,
    /// The turns that have arrived and not started.
    pub(super) unstarted: usize,
    /// When the batch that a worker is filling will time out.
    pub(super) filling_until: Option<Time>,
    /// The turns upstream whose workers wait for room here.
    pub(super) blocked: VecDeque<TurnId>,
}

/// A batch that is running as the activities of `lead`, made longer by `extra_ns`.
#[derive(Clone)]
pub(super) struct RunningBatch {
    pub(super) lead: TurnId,
    pub(super) others: Vec<TurnId>,
    pub(super) extra_ns: i64,
}

#[derive(Clone, Default)]
pub(super) struct State {
    /// The rivals that have yet to end, each with the activity that did not wait for it.
    pub(super) passed: Vec<(ActivityId, ActivityId)>,
    pub(super) now: Time,
    /// How many of the activities that come at set times have come.
    pub(super) arrivals: usize,
    pub(super) events: BinaryHeap<Reverse<(Time, Event)>>,
    pub(super) lines: Vec<Line>,
    pub(super) batches: Vec<RunningBatch>,
}

impl State {
    /// About what a copy of it costs.
    pub(super) fn size(&self) -> usize {
        self.events.len() + self.lines.iter().map(|line| 1 + line.waiting.len()).sum::<usize>()
    }
}
