//! Adds up one run's intervals and holes, whether they are in the trace or a statistic stands in for them.

use super::figures::{Cadence, Intervals};
use crate::figures::Distribution;
use crate::frames::{Hole, HoleKind, Steadiness};
use crate::model::Statistic;

const DISCARDED: &str = "the recording discarded frames, and kept no intervals for them";
const NO_PERIOD: &str = "the frames do not keep a period, as those of a loop or a camera do";
const NO_SEQUENCE: &str = "the ids do not count up by one";
const ID_JUMPS: &str = "the ids jump by more than the time between their frames accounts for";

/// The places of the counts, which are also those of a statistic's sums.
const FREEZES: usize = 0;
const LATE_WAKE_UPS: usize = 1;
const SKIPPED_PERIODS: usize = 2;
const MISSING_IDS: usize = 3;
const STEADINESS: usize = 4;
const COUNTS: usize = STEADINESS + 5;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) intervals: Distribution,
    /// They wrap, since the frames that are kept may show a hole that the whole did not have.
    counts: [u64; COUNTS],
    /// Some frames were discarded with no statistic of their intervals.
    pub(super) is_discarded: bool,
}

impl Tally {
    fn add_counts(&mut self, from: usize, more: &[u64]) {
        let sums = self.counts[from..].iter_mut().zip(more);
        sums.for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
    }

    fn count(&self, at: usize) -> u64 {
        (self.counts[at] as i64).max(0) as u64
    }

    pub(super) fn add_hole(&mut self, hole: &Hole) {
        let [freezes, late] =
            [hole.is_freeze(), hole.kind() == HoleKind::LateWakeUp].map(u64::from);
        let more = [freezes, late, hole.skipped_periods(), hole.missing_ids().unwrap_or(0)];
        self.add_counts(FREEZES, &more);
    }

    pub(super) fn add_steadiness(&mut self, steadiness: Steadiness) {
        let Steadiness { all, paced, in_sequence, unjudged, id_jumps } = steadiness;
        self.add_counts(STEADINESS, &[all, paced, in_sequence, unjudged, id_jumps]);
    }

    fn steadiness(&self) -> Steadiness {
        let [all, paced, in_sequence, unjudged, id_jumps] =
            std::array::from_fn(|at| self.count(STEADINESS + at));
        Steadiness { all, paced, in_sequence, unjudged, id_jumps }
    }

    pub(super) fn absorb(&mut self, statistic: &Statistic) {
        self.intervals.absorb(statistic);
        self.add_counts(FREEZES, &statistic.sums);
    }

    pub(super) fn forget_holes(&mut self) {
        self.counts = [0; COUNTS];
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.intervals.merge(&other.intervals);
        self.add_counts(FREEZES, &other.counts);
        self.is_discarded |= other.is_discarded;
    }

    pub(super) fn statistic(&self) -> Statistic {
        self.intervals.statistic(self.counts)
    }

    /// Random arrivals look steady for a moment now and then, so most of a run must.
    pub(super) fn is_periodic(&self) -> bool {
        let Steadiness { all, paced, .. } = self.steadiness();
        !self.is_discarded && paced > all / 2
    }

    pub(super) fn finish(mut self) -> (Intervals, Cadence) {
        let unknown = |why| Cadence { unavailable: Some(why), ..Cadence::default() };
        if self.is_discarded {
            let intervals = Intervals { unavailable: Some(DISCARDED), ..Intervals::default() };
            return (intervals, unknown(DISCARDED));
        }
        let (time, Steadiness { paced, in_sequence, unjudged, id_jumps, .. }) =
            (self.intervals.summarise(), self.steadiness());
        let has_sequence = in_sequence > paced / 2;
        let no_ids = match has_sequence {
            true => (id_jumps > 0 && self.count(MISSING_IDS) == 0).then_some(ID_JUMPS),
            false => Some(NO_SEQUENCE),
        };
        let cadence = self.is_periodic().then(|| Cadence {
            period_ns: time.p50_ns,
            freezes: Some(self.count(FREEZES)),
            late_wake_ups: Some(self.count(LATE_WAKE_UPS)),
            skipped_periods: Some(self.count(SKIPPED_PERIODS)),
            missing_ids: no_ids.is_none().then(|| self.count(MISSING_IDS)),
            unjudged,
            id_jumps: if has_sequence { id_jumps } else { 0 },
            silence_ns: None,
            unavailable: no_ids,
        });
        let count = Some(self.intervals.count());
        let intervals = Intervals { count, time, unavailable: None, all: self.intervals };
        (intervals, cadence.unwrap_or(unknown(NO_PERIOD)))
    }
}
