//! Who had a board's core at each time, and why the other tasks had not.

use lateframe_core::format::notes::TaskEvent;
use rustc_hash::FxHashMap;

use super::{NameId, Time};

/// A name as the board numbers it. It also stands for the task or handler of that name.
pub(crate) type BoardName = u16;

/// It lasts up to the next one.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) start: Time,
    /// `None` where events are missing.
    pub(crate) task: Option<BoardName>,
    /// How often the task got the core. It is 0 where it only goes on, and over 1 where the board
    /// has added turns up.
    pub(crate) count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Waker {
    Task(BoardName),
    Timer,
    /// With its handler, where that has a track.
    Interrupt(Option<BoardName>),
}

/// Each part is known only if the board recorded it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Wait {
    pub(crate) event: Option<TaskEvent>,
    pub(crate) holder: Option<BoardName>,
    pub(crate) waker: Option<Waker>,
    /// The task that ended it has a lower priority.
    pub(crate) is_inversion: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskState {
    Unknown,
    /// It had the core or wanted it.
    Ready,
    /// It wanted the core, and in the end took it from this task, whose priority is lower.
    ReadyAbove(BoardName),
    Waiting(Wait),
}

#[derive(Default)]
pub(crate) struct BoardTask {
    pub(crate) is_handler: bool,
    pub(crate) is_idle: bool,
    /// Several tasks have this track, for lack of room for their names.
    pub(crate) is_shared: bool,
    /// Each lasts up to the next.
    pub(crate) states: Vec<(Time, TaskState)>,
    /// Its stages and outermost spans, as they ended.
    pub(crate) spans: Vec<(BoardName, Time, Time)>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    pub(crate) turns: Vec<Turn>,
    pub(crate) tasks: FxHashMap<BoardName, BoardTask>,
    pub(crate) names: FxHashMap<BoardName, NameId>,
}

/// Each of `items` lasts from its `start` up to the next one's. Gives those between two times, cut to them.
fn between<T>(
    items: &[T],
    start: fn(&T) -> Time,
    (from, to): (Time, Time),
) -> impl Iterator<Item = (&T, Time, Time)> + Clone {
    let first = items.partition_point(|it| start(it) <= from).saturating_sub(1);
    let ends = items.iter().skip(first + 1).map(start).chain([Time::MAX]);
    let all = items[first..].iter().zip(ends).take_while(move |(it, _)| start(it) < to);
    all.map(move |(it, end)| (it, start(it).max(from), end.min(to))).filter(|it| it.1 < it.2)
}

impl Schedule {
    pub(crate) fn turns(
        &self,
        times: (Time, Time),
    ) -> impl Iterator<Item = (&Turn, Time, Time)> + Clone {
        between(&self.turns, |it| it.start, times)
    }

    /// The task that had the core just after `time`.
    pub(crate) fn running(&self, time: Time) -> Option<BoardName> {
        self.turns((time, time + 1)).next()?.0.task
    }

    pub(crate) fn is_idle(&self, task: Option<BoardName>) -> bool {
        task.and_then(|it| self.tasks.get(&it)).is_some_and(|it| it.is_idle)
    }
}

impl BoardTask {
    pub(crate) fn states(
        &self,
        times: (Time, Time),
    ) -> impl Iterator<Item = (TaskState, Time, Time)> {
        between(&self.states, |it| it.0, times).map(|(it, from, to)| (it.1, from, to))
    }

    /// Those that were open at some time between the two.
    pub(crate) fn spans(
        &self,
        (from, to): (Time, Time),
    ) -> impl Iterator<Item = &(BoardName, Time, Time)> {
        /// A span that holds more stages than this may be missed.
        const INSIDE: usize = 64;
        let later = &self.spans[self.spans.partition_point(|it| it.2 <= from)..];
        let ended = later.partition_point(|it| it.2 <= to);
        later.iter().take(ended + INSIDE).filter(move |it| it.1 < to)
    }
}
