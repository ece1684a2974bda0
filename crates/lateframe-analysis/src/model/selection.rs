//! The caller's choice of a window of time, or of frames.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{FrameId, Tables, Time};
use crate::Error;

/// The part of a trace to export or explain. A span or frame that reaches into it is kept whole.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection {
    start: Option<Duration>,
    end: Option<Duration>,
    ids: Vec<RangeInclusive<u64>>,
    run: Option<String>,
    pub(crate) is_late: bool,
}

impl Selection {
    /// All of it.
    pub fn all() -> Self {
        Self::default()
    }

    /// Leaves out what is over by this long after the first event.
    pub fn start(self, start: Duration) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Leaves out what begins later than this long after the first event.
    pub fn end(self, end: Duration) -> Self {
        Self { end: Some(end), ..self }
    }

    /// Keeps only the frames with these ids, and with any that further calls add: their spans, and
    /// the markers and counters from their time.
    pub fn frames(mut self, ids: RangeInclusive<u64>) -> Self {
        self.ids.push(ids);
        self
    }

    /// Keeps only the frames of runs with this name.
    pub fn run(self, name: impl Into<String>) -> Self {
        Self { run: Some(name.into()), ..self }
    }

    /// Keeps only the late frames. In a run with no deadline, those are the outliers.
    pub fn late(self) -> Self {
        Self { is_late: true, ..self }
    }

    pub(crate) fn has_ids(&self) -> bool {
        !self.ids.is_empty()
    }

    /// Each id or range that has none of `found`, as it is typed.
    pub(crate) fn ids_without(&self, found: &BTreeSet<u64>) -> Vec<String> {
        let is_lacking = |ids: &&RangeInclusive<u64>| {
            !found.range(ids.start()..).next().is_some_and(|id| ids.contains(id))
        };
        let typed = |ids: &RangeInclusive<u64>| match (ids.start(), ids.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        self.ids.iter().filter(is_lacking).map(typed).collect()
    }

    pub(crate) fn is_by_frame(&self) -> bool {
        !self.ids.is_empty() || self.run.is_some()
    }

    /// The caller's conditions on attributes are left to [`Tables::is_chosen`].
    pub(crate) fn names(&self, frame: FrameId, tables: &Tables) -> bool {
        (self.ids.is_empty() || self.ids.iter().any(|ids| ids.contains(&frame.id)))
            && self.run.as_ref().is_none_or(|name| *name == tables[frame.run].name)
    }

    /// From the first event.
    #[inline]
    pub(crate) fn times(&self) -> (Time, Time) {
        let time = |time: Duration| Time(time.as_nanos().try_into().unwrap_or(i64::MAX));
        (self.start.map_or(Time::MIN, time), self.end.map_or(Time::MAX, time))
    }

    pub(crate) fn window(&self) -> Result<(Time, Time), Error> {
        let window = self.times();
        let reversed = || Error::request("the window's start is after its end".into());
        (window.0 <= window.1).then_some(window).ok_or_else(reversed)
    }
}
