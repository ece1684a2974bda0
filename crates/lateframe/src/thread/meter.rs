//! What a thread uses during each stage, which tells slow code from a thread that was not running.
//!
//! A reading is two system calls. So that they never take much over 1% of a thread's time, stages
//! that come faster than `SPACING_NS` on average go unmetered. Those whose names come seldom have
//! a reserve, so that a frame's many tiles leave some for its one write.

use lateframe_core::format::{NameId, Record};
use lateframe_pool::clock;
use lateframe_pool::os::{self, ThreadUsage};

use super::Token;

const SPACING_NS: u64 = 200_000;
/// How many stages in a row are metered however fast they come.
const BURST: u64 = 64;
/// Names share this many counts of how often they have come.
const NAMES: usize = 16;
/// A name comes seldom while it would have this small a burst to itself, at this times the spacing.
const SELDOM: u64 = 4;
/// Stages inside this many metered ones are not metered.
const DEPTH: usize = 4;

pub(super) struct Meter {
    /// Each open stage's token, and the reading at its begin.
    open: [Option<(Token, ThreadUsage)>; DEPTH],
    /// When the readings so far will have been paid for.
    paid_at_ns: u64,
    /// The same for each name's stages, metered or not, at the spacing of names that come seldom.
    names_paid_at_ns: [u64; NAMES],
}

impl Meter {
    pub(super) const fn new() -> Self {
        Self { open: [None; DEPTH], paid_at_ns: 0, names_paid_at_ns: [0; NAMES] }
    }

    pub(super) fn clear(&mut self) {
        self.open = [None; DEPTH];
    }

    pub(super) fn read_if_due(&mut self, name: NameId) -> Option<ThreadUsage> {
        let has_place = self.open.iter().any(Option::is_none);
        (has_place && self.is_due(name, clock::now_ns())).then(os::thread_usage)?
    }

    fn is_due(&mut self, name: NameId, now_ns: u64) -> bool {
        let (own, step_ns) =
            (&mut self.names_paid_at_ns[name.0 as usize % NAMES], SELDOM * SPACING_NS);
        let is_seldom = *own < now_ns + SELDOM * step_ns;
        *own = (*own).clamp(now_ns, now_ns + SELDOM * step_ns) + step_ns;
        let burst = if is_seldom { 2 * BURST } else { BURST };
        let is_due = self.paid_at_ns <= now_ns + burst * SPACING_NS;
        if is_due {
            self.paid_at_ns = self.paid_at_ns.max(now_ns) + SPACING_NS;
        }
        is_due
    }

    pub(super) fn start(&mut self, token: Token, reading: ThreadUsage) -> Token {
        if let Some(free) = self.open.iter_mut().find(|place| place.is_none()) {
            *free = Some((token, reading));
        }
        token
    }

    pub(super) fn forget(&mut self, token: Token) {
        self.open.iter_mut().for_each(|place| _ = place.take_if(|(own, _)| *own == token));
    }

    /// `None` unless `token` is that of a metered stage.
    #[inline]
    pub(super) fn stop(&mut self, token: Token, under: u32) -> Option<Record<'static>> {
        let mut open = self.open.iter_mut().filter(|_| token.is_metered());
        let (_, before) = open.find_map(|place| place.take_if(|(own, _)| *own == token))?;
        let after = os::thread_usage()?;
        let [blocks, preemptions, minor_faults, major_faults] =
            std::array::from_fn(|at| after.counts[at].wrapping_sub(before.counts[at]));
        let cpu_ns = after.cpu_ns.saturating_sub(before.cpu_ns);
        Some(Record::Usage {
            under,
            cpu_ns,
            blocks,
            preemptions,
            minor_faults,
            major_faults,
            switches: 0,
            kernel_us: after.kernel_us.wrapping_sub(before.kernel_us).saturating_add(1),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many tiles and writes are metered in a second of frames, each with 100 tiles of 5 µs.
    fn metered(period_ns: u64) -> [u64; 2] {
        let (mut meter, mut counts) = (Meter::new(), [0; 2]);
        for begin_ns in (0..1_000_000_000).step_by(period_ns as usize) {
            for at in 0..=100 {
                let name = usize::from(at == 100);
                counts[name] += u64::from(meter.is_due(NameId(name as u32), begin_ns + at * 5000));
            }
        }
        counts
    }

    #[test]
    fn a_stage_that_comes_seldom_is_metered_after_many_others_and_the_cost_stays_bounded() {
        for period_ns in [20_000_000, 1_000_000] {
            let [tiles, writes] = metered(period_ns);
            assert_eq!(writes, 1_000_000_000 / period_ns);
            assert!(tiles + writes <= 5000 + 129, "{tiles}");
        }
    }
}
