//! Bounds the CPU time that watching takes.

/// The share of a core while frames are on time, and for a while after one was late.
const CALM_SHARE: f64 = 0.012;
const LATE_SHARE: f64 = 0.1;
const LATE_NS: u64 = 2_000_000_000;
/// This much may be saved up, of which only the last part goes on stages that are not overdue.
const MOST_NS: f64 = 200e6;
const SPARE_NS: f64 = 20e6;
const MOST_THINNING: f64 = 6.0;
/// A round that takes longer than this has read a new process's symbols. That is done once for each,
/// so this much of it is left out of the budget.
const LONGEST_ROUND_NS: u64 = 20_000_000;
const SET_UP_NS: u64 = 1_000_000_000;

pub(super) struct Budget {
    left_ns: f64,
    set_up_left_ns: u64,
    /// The last time, and the CPU time then.
    last: (u64, u64),
    late_until_ns: u64,
}

impl Budget {
    pub(super) fn new(now_ns: u64, cpu_ns: u64) -> Self {
        Self {
            left_ns: MOST_NS,
            set_up_left_ns: SET_UP_NS,
            last: (now_ns, cpu_ns),
            late_until_ns: 0,
        }
    }

    pub(super) fn charge(&mut self, now_ns: u64, cpu_ns: u64) {
        let share = if now_ns < self.late_until_ns { LATE_SHARE } else { CALM_SHARE };
        let earned_ns = share * (now_ns - self.last.0) as f64;
        let spent_ns = cpu_ns - self.last.1;
        let set_up_ns = spent_ns.saturating_sub(LONGEST_ROUND_NS).min(self.set_up_left_ns);
        self.set_up_left_ns -= set_up_ns;
        self.left_ns = (self.left_ns + earned_ns - (spent_ns - set_up_ns) as f64).min(MOST_NS);
        self.last = (now_ns, cpu_ns);
    }

    pub(super) fn note_late_frame(&mut self, now_ns: u64) {
        self.late_until_ns = now_ns + LATE_NS;
    }

    /// Under a CPU quota, what the watcher uses may be taken from the program.
    pub(super) fn note_throttling(&mut self) {
        self.late_until_ns = 0;
    }

    pub(super) fn has_spare(&self) -> bool {
        self.left_ns > MOST_NS - SPARE_NS
    }

    pub(super) fn follows_a_late_frame(&self) -> bool {
        self.last.0 < self.late_until_ns
    }

    /// What the time between looks is multiplied by, so that late stages are sampled thinly but whole.
    /// Half of the budget is kept for those that are overdue. `None` where nothing is left.
    pub(super) fn thinning(&self, is_overdue: bool) -> Option<u64> {
        let left = 2.0 * self.left_ns / MOST_NS - f64::from(!is_overdue);
        (left > 0.0).then(|| 1 + (MOST_THINNING * (1.0 - left)) as u64)
    }

    /// How much of the spare time is spent, from 0 to 1.
    pub(super) fn spent(&self) -> f64 {
        ((MOST_NS - self.left_ns) / SPARE_NS).min(1.0)
    }

    /// How long to sleep to be out of debt.
    pub(super) fn debt_ns(&self) -> u64 {
        let share = if self.follows_a_late_frame() { LATE_SHARE } else { CALM_SHARE };
        (-self.left_ns / share) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::Budget;

    /// The share of a core over a minute, for a watcher that would use half of one.
    fn share(is_late: bool) -> f64 {
        let (mut budget, mut now_ns, mut cpu_ns) = (Budget::new(0, 0), 0, 0);
        while now_ns < 60_000_000_000 {
            is_late.then(|| budget.note_late_frame(now_ns));
            cpu_ns += 1_000_000;
            budget.charge(now_ns, cpu_ns);
            now_ns += budget.debt_ns().max(2_000_000);
        }
        cpu_ns as f64 / now_ns as f64
    }

    #[test]
    fn reading_a_few_processes_symbols_leaves_time_to_watch_them() {
        let mut budget = Budget::new(0, 0);
        let mut is_left_after = |count: u64| {
            budget.charge(count * 300_000_000, count * 300_000_000);
            budget.thinning(true).is_some()
        };
        assert_eq!([1, 2, 3, 4, 5].map(&mut is_left_after), [true, true, true, true, false]);
    }

    #[test]
    fn watching_takes_under_2_percent_of_a_core_and_a_tenth_where_all_frames_are_late() {
        assert!((0.012..0.02).contains(&share(false)), "{}", share(false));
        assert!((0.1..0.11).contains(&share(true)), "{}", share(true));
    }
}
