//! The protocol by which one writer fills a chunk while others read it.
//!
//! ```text
//! Free ──claim──▶ Claiming ──▶ Writing ──seal──▶ Sealed ──free (the drain)──▶ Free
//!                    ▲                              │
//!                    └──────claim (in a ring)───────┘
//! ```
//!
//! A process may die between any two stores, and what is left is always readable.
//! `docs/architecture.md` gives the reason for each memory ordering.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// Through the parent, so that `tests/slot_protocol.rs` can put loom's in their place.
use super::Step;
use super::atomic::{AtomicU32, AtomicU64, fence};

const FREE: u64 = 0;
const CLAIMING: u64 = 1;
const WRITING: u64 = 2;
const SEALED: u64 = 3;
const PHASE: u64 = 3;

/// The bytes committed to a chunk, in the low 16 bits, under the events ever committed to its slot.
///
/// One store publishes both. The count carries on when the slot is reused, so the sum over a pool's
/// slots is exactly the events committed, whatever was overwritten and whenever the process died.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commit(pub u64);

#[expect(clippy::len_without_is_empty, reason = "it is not a collection")]
impl Commit {
    pub const ZERO: Self = Self(0);

    #[inline(always)]
    pub fn len(self) -> usize {
        usize::from(self.0 as u16)
    }

    pub fn events(self) -> u64 {
        self.0 >> 16
    }

    #[inline(always)]
    pub fn after(self, bytes: usize, events: u64) -> Self {
        Self(self.0.wrapping_add(events << 16 | bytes as u64))
    }

    /// Its writer calls this once the bytes that it covers are written.
    #[inline(always)]
    pub fn publish(self, word: &AtomicU64) {
        Step::RecordWritten.reached();
        word.store(self.0, Release);
        Step::RecordCommitted.reached();
    }
}

#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Slot {
    /// The ticket of the claim above the phase, so a reader can tell that the slot was reused.
    state: AtomicU64,
    pub(super) commit: AtomicU64,
    /// The commit up to which the drain has dealt with the chunk.
    drained: AtomicU64,
    /// The pool's ticket count when the chunk was sealed.
    sealed_at: AtomicU64,
    sealed_ns: AtomicU64,
    stream: AtomicU32,
    sequence: AtomicU32,
}

/// Whose chunk a slot is to hold.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) ticket: u64,
    pub(super) stream: u32,
    pub(super) sequence: u32,
}

/// A chunk as it stood at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    /// The table of its size, and its place there.
    pub(super) class: usize,
    pub(super) slot: usize,
    pub(crate) ticket: u64,
    pub(crate) sealed: bool,
    pub(crate) stream: u32,
    pub(crate) sequence: u32,
    pub(crate) drained: Commit,
    pub(crate) commit: Commit,
    /// Its pool's evidence does not wait for an event.
    pub(super) has_evidence: bool,
}

impl Chunk {
    /// An open chunk with nothing new but context waits for the event that will need it.
    pub(crate) fn is_due(&self) -> bool {
        self.sealed
            || self.undrained_events() > 0
            || self.has_evidence && self.commit.len() > self.drained.len()
    }

    pub(crate) fn undrained_events(&self) -> u64 {
        self.commit.events().saturating_sub(self.drained.events())
    }
}

impl Slot {
    /// Takes the slot if it is free. A ring also takes one that was sealed before the ticket count
    /// reached the first of `overwrite`, and first raises the second to the time of that seal.
    pub(super) fn claim(
        &self,
        claim: Claim,
        overwrite: Option<(u64, &AtomicU64)>,
    ) -> Option<Commit> {
        let (Claim { ticket, stream, sequence }, state) = (claim, self.state.load(Acquire));
        if state & PHASE != FREE {
            let (_, overwritten_ns) = overwrite.filter(|&(before, _)| {
                state & PHASE == SEALED && self.sealed_at.load(Relaxed) < before
            })?;
            overwritten_ns.fetch_max(self.sealed_ns.load(Relaxed), Relaxed);
        }
        self.state.compare_exchange(state, ticket << 2 | CLAIMING, Acquire, Relaxed).ok()?;
        fence(Release);
        Step::SlotTaken.reached();
        let empty = Commit(Commit(self.commit.load(Relaxed)).events() << 16);
        self.commit.store(empty.0, Relaxed);
        Step::SlotEmptied.reached();
        self.drained.store(empty.0, Relaxed);
        self.stream.store(stream, Relaxed);
        self.sequence.store(sequence, Relaxed);
        self.state.store(ticket << 2 | WRITING, Release);
        Step::SlotOpened.reached();
        Some(empty)
    }

    /// Only the writer that claimed the slot calls this.
    pub(super) fn seal(&self, tickets: u64, now_ns: u64) {
        self.sealed_ns.store(now_ns, Relaxed);
        self.sealed_at.store(tickets, Relaxed);
        Step::SealStamped.reached();
        self.state.store(self.state.load(Relaxed) | SEALED, Release);
        Step::Sealed.reached();
    }

    /// The slot's chunk, if it has one. Trust it only if [`Slot::still_holds`] afterwards.
    pub(super) fn chunk(&self, class: usize, slot: usize) -> Option<Chunk> {
        let state = self.state.load(Acquire);
        (state & PHASE >= WRITING).then(|| Chunk {
            class,
            slot,
            ticket: state >> 2,
            sealed: state & PHASE == SEALED,
            stream: self.stream.load(Relaxed),
            sequence: self.sequence.load(Relaxed),
            drained: Commit(self.drained.load(Relaxed)),
            commit: Commit(self.commit.load(Acquire)),
            has_evidence: false,
        })
    }

    /// Whether all that was read since `chunk` was taken came from that chunk.
    pub(super) fn still_holds(&self, chunk: &Chunk) -> bool {
        fence(Acquire);
        self.state.load(Relaxed) >> 2 == chunk.ticket
    }

    /// Only the drain calls this, and only where no writer can claim a sealed slot.
    pub(super) fn mark_drained(&self, chunk: &Chunk) {
        self.drained.store(chunk.commit.0, Relaxed);
        Step::SlotDrained.reached();
        if chunk.sealed {
            self.state.store(chunk.ticket << 2 | FREE, Release);
            Step::SlotFreed.reached();
        }
    }
}
