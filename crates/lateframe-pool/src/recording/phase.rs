//! How a recording comes to its end, while processes may still be joining it.
//!
//! ```text
//! Open ⇄ Closing ──▶ Closed ──▶ Finished
//! ```
//!
//! One who joins becomes present and then reads the phase. The last to leave sets the phase and then
//! looks for others once more. So one of the two sees the other, and no lock is needed.

use std::sync::atomic::Ordering::SeqCst;

// Through the parent, so that `tests/phase_protocol.rs` can put loom's in their place.
use super::atomic::{AtomicU32, fence};

const OPEN: u32 = 0;
const CLOSING: u32 = 1;
/// Nothing more is recorded.
const CLOSED: u32 = 2;
/// The trace has its last block.
const FINISHED: u32 = 3;
const PHASE: u32 = 3;

/// The phase, under a count of its changes.
#[derive(Default)]
#[repr(C)]
pub(super) struct Phase(AtomicU32);

fn next(word: u32, phase: u32) -> u32 {
    (word | PHASE).wrapping_add(1) | phase
}

impl Phase {
    /// Moves from `Open` or `Closing` to `phase`, and returns the new word.
    fn enter(&self, phase: u32) -> Option<u32> {
        let change = |word| (word & PHASE < CLOSED).then(|| next(word, phase));
        self.0.fetch_update(SeqCst, SeqCst, change).ok().map(|word| next(word, phase))
    }

    /// For one who has just become present. False if that was too late.
    pub(super) fn keep_open(&self) -> bool {
        fence(SeqCst);
        self.enter(OPEN).is_some()
    }

    /// Closes it unless anyone is present or is joining. False too if it was closed already.
    pub(super) fn close_unless(&self, is_in_use: impl Fn() -> bool) -> bool {
        let Some(closing) = self.enter(CLOSING) else { return false };
        fence(SeqCst);
        let closed = next(closing, CLOSED);
        !is_in_use() && self.0.compare_exchange(closing, closed, SeqCst, SeqCst).is_ok()
    }

    pub(super) fn close(&self) {
        self.enter(CLOSED);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.load(SeqCst) & PHASE >= CLOSED
    }

    pub(super) fn finish(&self) {
        self.0.store(FINISHED, SeqCst);
    }

    pub(super) fn is_finished(&self) -> bool {
        self.0.load(SeqCst) & PHASE == FINISHED
    }
}
