//! Finds the frame that a host thread was working on at some time.

use std::cmp::Reverse;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::model::{FrameId, ProcessId, Tables, Time, TrackId};

#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub(super) track: TrackId,
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) frame: FrameId,
}

/// As `partition_point`, but quick where the answer is at `near` or soon after. It moves `near` there.
#[inline]
pub(super) fn partition_near<T>(
    list: &[T],
    near: &mut usize,
    is_before: impl Fn(&T) -> bool,
) -> usize {
    const STEPS: usize = 8;
    let is_on = list[..*near].last().is_none_or(&is_before);
    let next =
        list[*near..].iter().take(if is_on { STEPS } else { 0 }).position(|it| !is_before(it));
    *near = next.map_or_else(|| list.partition_point(is_before), |steps| *near + steps);
    *near
}

/// Intervals in order of a key and their start, each with the place of the nearest one before it
/// that ends later. Then where the last search ended.
struct Nest<K>(Vec<(K, Interval, Option<usize>)>, AtomicUsize);

impl<K: Copy + Ord> Nest<K> {
    fn new(intervals: impl Iterator<Item = (K, Interval)>) -> Self {
        let mut nest = Self(
            intervals.map(|(key, interval)| (key, interval, None)).collect(),
            AtomicUsize::new(0),
        );
        nest.0.sort_by_key(|(key, it, _)| (*key, it.start, Reverse(it.end)));
        for at in 1..nest.0.len() {
            let (key, interval, _) = nest.0[at];
            nest.0[at].2 = nest.reaching(Some(at - 1), key, interval.end);
        }
        nest
    }

    /// The place of the last interval from `from` back that lasts until `end`.
    fn reaching(&self, from: Option<usize>, key: K, end: Time) -> Option<usize> {
        let earlier = std::iter::successors(from, |&at| self.0[at].2);
        earlier.take_while(|&at| self.0[at].0 == key).find(|&at| self.0[at].1.end >= end)
    }

    fn around(&self, key: K, start: Time, end: Time) -> Option<usize> {
        let near = &mut self.1.load(Relaxed);
        let after = partition_near(&self.0, near, |(own, it, _)| (*own, it.start) <= (key, start));
        self.1.store(after, Relaxed);
        self.reaching(after.checked_sub(1), key, end)
    }
}

pub(super) struct Intervals {
    by_track: Nest<TrackId>,
    by_process: Nest<Option<ProcessId>>,
}

impl Intervals {
    pub(super) fn new(intervals: &[Interval], tables: &Tables) -> Self {
        Self {
            by_track: Nest::new(intervals.iter().map(|&it| (it.track, it))),
            by_process: Nest::new(intervals.iter().map(|&it| (tables[it.track].process(), it))),
        }
    }

    /// The innermost on `track` that holds all of this time.
    pub(super) fn on_track(&self, track: TrackId, start: Time, end: Time) -> Option<&Interval> {
        self.by_track.around(track, start, end).map(|at| &self.by_track.0[at].1)
    }

    /// The frame for which `track` set work going at `time`. Frameworks do that from helper threads
    /// too, as PyTorch's backward pass does, so the process's frame counts if it has only one.
    pub(super) fn launching(&self, track: TrackId, time: Time, tables: &Tables) -> Option<FrameId> {
        if let Some(own) = self.on_track(track, time, time) {
            return Some(own.frame);
        }
        let (nest, process) = (&self.by_process, tables[track].process());
        let at = nest.around(process, time, time)?;
        let (frame, other) = (nest.0[at].1.frame, nest.reaching(at.checked_sub(1), process, time));
        other.is_none_or(|other| nest.0[other].1.frame == frame).then_some(frame)
    }
}
