//! Finds room for a change of offset in the time between spans, so that no span's length changes.

use std::collections::BTreeMap;

/// A pause is shortened by at most this much of it, so that events keep their order.
const MOST_SHORTENED: f64 = 0.99;

/// The time of an event, and how many spans are open from then until the next.
pub(in crate::read::board) type Event = (f64, u32);

/// What is added to the offset, as the corners of a line in order.
#[derive(Clone, Default)]
pub(super) struct Moves(Vec<(f64, f64)>);

impl Moves {
    /// Each change is to be made between its two times. Time is added in the longest pause there. It is
    /// taken from the longest first, and from later ones if those are too short.
    pub(super) fn new(changes: &[([f64; 2], f64)], events: &[Event]) -> Self {
        let (Some(first), Some(last)) = (events.first(), events.last()) else {
            return Self::sum(changes.iter().copied());
        };
        // Before the first event and after the last there is room for any change.
        let (mut outside, mut moved) = (Vec::new(), BTreeMap::<usize, f64>::new());
        let length = |at: usize| events[at + 1].0 - events[at].0;
        for &([from, to], mut left) in changes {
            let start = events.partition_point(|it| it.0 <= from).saturating_sub(1);
            let end = events.partition_point(|it| it.0 < to).max(start + 1).min(events.len() - 1);
            if from < first.0 {
                outside.push(([from, to.min(first.0)], left));
                continue;
            }
            // A span that is open throughout does hold the change.
            let fewest = (start..end).map(|at| events[at].1).min().filter(|_| to <= last.0);
            let is_pause = |at: &usize| Some(events[*at].1) <= fewest;
            let mut own: Vec<_> = (start..end).filter(is_pause).collect();
            own.sort_by(|&a, &b| length(b).total_cmp(&length(a)));
            let later = (end..events.len() - 1).filter(is_pause);
            for at in own.into_iter().chain(later) {
                let so_far = moved.entry(at).or_default();
                let taken = left.max(-MOST_SHORTENED * length(at) - *so_far);
                (*so_far, left) = (*so_far + taken, left - taken);
                if left == 0.0 {
                    break;
                }
            }
            let from = from.max(last.0);
            outside.push(([from, to.max(from + left.abs() / MOST_SHORTENED)], left));
        }
        let inside = moved.into_iter().map(|(at, by)| ([events[at].0, events[at + 1].0], by));
        let mut all: Vec<_> = inside.chain(outside).filter(|it| it.1 != 0.0).collect();
        all.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        Self::sum(all.into_iter())
    }

    fn sum(changes: impl Iterator<Item = ([f64; 2], f64)>) -> Self {
        let mut corners = Vec::<(f64, f64)>::new();
        for ([from, to], by) in changes {
            let (reached, sum) = corners.last().copied().unwrap_or((from, 0.0));
            corners.extend([(from.max(reached), sum), (to.max(reached), sum + by)]);
        }
        Self(corners)
    }

    pub(super) fn at(&self, x: f64) -> f64 {
        let after = self.0.partition_point(|it| it.0 < x);
        match (self.0[..after].last(), self.0.get(after)) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * (x - a.0) / (b.0 - a.0),
            (last, _) => last.map_or(0.0, |it| it.1),
        }
    }
}
