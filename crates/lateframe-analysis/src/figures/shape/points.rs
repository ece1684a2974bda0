//! A bounded sample of one run's frames, spread evenly over it.

use std::cmp::Reverse;

use crate::frames::Frame;
use crate::model::{NameId, Time};

/// A longer run is thinned to between this and half of it.
const MOST_POINTS: usize = 8192;
/// A part that is not among a frame's longest cannot make up most of a change worth telling.
const MOST_PARTS: usize = 12;
/// 2^64 over the golden ratio. Its multiples are evenly spread, and in step with no cycle of frames.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A stage, or the wait before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub(super) stage: NameId,
    pub(super) is_wait: bool,
    /// It is inside another stage.
    pub(super) is_inner: bool,
}

/// One frame.
#[derive(Default)]
pub(super) struct Point {
    pub(super) begin: Time,
    pub(super) id: u64,
    pub(super) ns: u64,
    pub(super) has_deadline: bool,
    pub(super) is_late: bool,
    pub(super) parts: Box<[(Part, u64)]>,
}

#[derive(Default)]
pub(super) struct Points {
    /// Each after its draw. Those whose draw has at least `thinned` leading zeros are kept.
    kept: Vec<(u64, Point)>,
    thinned: u32,
    draw: u64,
}

impl Points {
    #[inline]
    pub(super) fn add(&mut self, frame: &Frame) {
        self.draw = self.draw.wrapping_add(GOLDEN);
        if self.draw.leading_zeros() >= self.thinned {
            self.kept.extend(Point::of(frame).map(|point| (self.draw, point)));
        }
        if self.kept.len() > MOST_POINTS {
            self.thinned += 1;
            self.kept.retain(|it| it.0.leading_zeros() >= self.thinned);
        }
    }

    pub(super) fn in_time_order(self) -> Vec<Point> {
        let mut points: Vec<_> = self.kept.into_iter().map(|it| it.1).collect();
        points.sort_by_key(|it| it.begin);
        points
    }
}

impl Point {
    fn of(frame: &Frame) -> Option<Self> {
        let (begin, ns) = (frame.begin?, frame.latency_ns()?);
        let mut parts = Vec::with_capacity(2 * frame.visits.len());
        for (visit, wait) in frame.waits() {
            let part = |is_wait| Part { stage: visit.name, is_wait, is_inner: visit.is_inner };
            parts.push((part(false), visit.end.ns_since(visit.start)));
            parts.extend(wait.map(|wait| (part(true), wait.ns)));
        }
        parts.sort_unstable();
        parts.dedup_by(|next, sum| {
            sum.1 = sum.1.saturating_add(if next.0 == sum.0 { next.1 } else { 0 });
            next.0 == sum.0
        });
        parts.sort_unstable_by_key(|&(part, ns)| (Reverse(ns), part));
        parts.truncate(MOST_PARTS);
        let (has_deadline, is_late) = (frame.has_deadline, frame.is_late());
        Some(Self { begin, id: frame.id.id, ns, has_deadline, is_late, parts: parts.into() })
    }

    pub(super) fn time_in(&self, part: Part) -> u64 {
        self.parts.iter().find(|it| it.0 == part).map_or(0, |it| it.1)
    }
}
