//! How long a stage or a frame has lately taken.

const KEPT: usize = 32;
const LEAST: usize = 3;
/// It takes this many to tell that they are steady.
const STEADY: usize = 8;
/// It is overdue this far beyond a quarter more than the upper quartile.
const MARGIN_NS: u64 = 400_000;

#[derive(Default)]
pub(super) struct Usual {
    recent: [u64; KEPT],
    count: usize,
    /// Both are 0 until it has come a few times.
    median_ns: u64,
    high_ns: u64,
    low_ns: u64,
}

impl Usual {
    pub(super) fn add(&mut self, ns: u64) {
        self.recent[self.count % KEPT] = ns;
        self.count += 1;
        if (LEAST..KEPT).contains(&self.count) || self.count.is_multiple_of(KEPT) {
            let (mut all, len) = (self.recent, self.count.min(KEPT));
            all[..len].sort_unstable();
            (self.median_ns, self.high_ns) = (all[(len - 1) / 2].max(1), all[(len - 1) * 3 / 4]);
            self.low_ns = all[(len - 1) / 4];
        }
    }

    pub(super) fn median_ns(&self) -> Option<u64> {
        Some(self.median_ns).filter(|&ns| ns > 0)
    }

    /// The median, if the quartiles are close to it.
    pub(super) fn steady_ns(&self) -> Option<u64> {
        self.median_ns().filter(|ns| self.count >= STEADY && self.high_ns - self.low_ns <= ns / 4)
    }

    /// How far `ns` is past its usual time.
    pub(super) fn overdue_ns(&self, ns: u64) -> Option<u64> {
        self.median_ns()
            .and(ns.checked_sub(self.high_ns.saturating_add(self.high_ns / 4 + MARGIN_NS)))
    }
}
