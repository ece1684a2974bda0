//! Follows when a thread begins its frames, to notice that one which keeps a period has fallen behind.

use super::usual::Usual;

/// It is looked at once it is this part of a period behind, and this long.
const BEHIND_PART: u64 = 4;
const BEHIND_NS: u64 = 4_000_000;
/// After this long its loop has most likely ended.
const LONGEST_NS: u64 = 60_000_000_000;

/// A frame that began over half a period after it was due.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LateBegin {
    /// When the frame before it began, and when the thread last left a stage.
    pub(super) last_ns: u64,
    pub(super) free_ns: u64,
    pub(super) due_ns: u64,
    pub(super) at_ns: u64,
}

#[derive(Default)]
pub(super) struct Beat {
    intervals: Usual,
    last_ns: Option<u64>,
    free_ns: u64,
    pub(super) last_late: Option<LateBegin>,
}

impl Beat {
    pub(super) fn begin_frame(&mut self, at_ns: u64) {
        if let Some(last_ns) = self.last_ns.replace(at_ns) {
            let (ns, free_ns) = (at_ns.saturating_sub(last_ns), self.free_ns);
            if let Some(period_ns) = self.period_ns().filter(|&it| ns > it + it / 2) {
                self.last_late =
                    Some(LateBegin { last_ns, free_ns, due_ns: last_ns + period_ns, at_ns });
            }
            self.intervals.add(ns);
        }
    }

    pub(super) fn end_stage(&mut self, at_ns: u64) {
        self.free_ns = at_ns;
    }

    pub(super) fn period_ns(&self) -> Option<u64> {
        self.intervals.steady_ns()
    }

    pub(super) fn due_ns(&self) -> Option<u64> {
        self.last_ns?.checked_add(self.period_ns()?)
    }

    /// For how long its next frame has been due, where that is worth a look.
    pub(super) fn behind_ns(&self, now_ns: u64) -> Option<u64> {
        let least_ns = BEHIND_NS.max(self.period_ns()? / BEHIND_PART);
        now_ns.checked_sub(self.due_ns()?).filter(|ns| (least_ns..LONGEST_NS).contains(ns))
    }
}

#[cfg(test)]
mod tests {
    use super::Beat;

    const MS: u64 = 1_000_000;

    fn after(begins_ms: impl Iterator<Item = u64>) -> Beat {
        let mut beat = Beat::default();
        begins_ms.for_each(|ms| beat.begin_frame(ms * MS));
        beat
    }

    #[test]
    fn only_a_thread_that_keeps_a_period_falls_behind() {
        let mut steady = after((0..=20).map(|at| 10 * at));
        assert_eq!([212, 250].map(|ms| steady.behind_ns(ms * MS)), [None, Some(40 * MS)]);
        steady.begin_frame(260 * MS);
        assert_eq!(steady.last_late.map(|it| (it.due_ns, it.at_ns)), Some((210 * MS, 260 * MS)));
        assert_eq!(after((0..=20).map(|at| at * at)).behind_ns(900 * MS), None);
    }
}
