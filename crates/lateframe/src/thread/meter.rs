//! What a thread uses during each stage, which tells slow code from a thread that was not running.
//!
//! A reading is two system calls. So that they never take much over 1% of a thread's time, stages
//! that come faster than `SPACING_NS` on average go unmetered.

use lateframe_core::format::Record;
use lateframe_pool::clock;
use lateframe_pool::os::{self, ThreadUsage};

use super::Token;

const SPACING_NS: u64 = 200_000;
/// How many stages in a row are metered however fast they come.
const BURST: u64 = 64;
/// Stages inside this many metered ones are not metered.
const DEPTH: usize = 4;

pub(super) struct Meter {
    /// Each open stage's token, and the reading at its begin.
    open: [Option<(Token, ThreadUsage)>; DEPTH],
    /// When the readings so far will have been paid for.
    paid_at_ns: u64,
}

impl Meter {
    pub(super) const fn new() -> Self {
        Self { open: [None; DEPTH], paid_at_ns: 0 }
    }

    pub(super) fn clear(&mut self) {
        self.open = [None; DEPTH];
    }

    pub(super) fn read_if_due(&mut self) -> Option<ThreadUsage> {
        let now_ns = clock::now_ns();
        if self.paid_at_ns > now_ns + BURST * SPACING_NS || self.open.iter().all(Option::is_some) {
            return None;
        }
        self.paid_at_ns = self.paid_at_ns.max(now_ns) + SPACING_NS;
        os::thread_usage()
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
        })
    }
}
