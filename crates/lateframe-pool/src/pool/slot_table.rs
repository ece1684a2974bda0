//! Finds a slot among those of one size, and puts a further one to use only when none is free.
//!
//! So a pool takes as much memory as has waited for the drain at one time. A ring frees nothing, and
//! overwrites its oldest chunk once every slot is in use.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// Through the parent, so that `tests/slot_protocol.rs` can put loom's in their place.
use super::Step;
use super::atomic::{AtomicU32, AtomicU64};
use super::slot::{Chunk, Claim, Commit, Slot};

#[derive(Default)]
#[repr(C)]
pub(super) struct Counts {
    /// How many slots, from the first, have their memory.
    grown: AtomicU32,
    /// Where the next search starts.
    cursor: AtomicU32,
    /// Slots that are being written or are sealed. It only saves a search that would fail.
    taken: AtomicU32,
    writing: AtomicU32,
}

#[derive(Clone, Copy)]
pub(super) struct SlotTable<'a> {
    pub(super) counts: &'a Counts,
    pub(super) slots: &'a [Slot],
}

impl<'a> SlotTable<'a> {
    /// Those that may be read.
    pub(super) fn grown(self) -> &'a [Slot] {
        &self.slots[..self.slots.len().min(self.counts.grown.load(Acquire) as usize)]
    }

    /// Whether threads hold half of the slots.
    pub(super) fn is_crowded(self) -> bool {
        self.counts.writing.load(Relaxed) as usize >= self.slots.len() / 2
    }

    /// Takes a free slot. `populate` readies the memory of one that was never used, if it can.
    pub(super) fn claim(
        self,
        claim: Claim,
        populate: impl Fn(usize) -> bool,
    ) -> Option<(usize, Commit)> {
        let take = |at: usize| Some((at, self.slots[at].claim(claim, None)?));
        let has_free = (self.counts.taken.load(Relaxed) as usize) < self.grown().len();
        let mut found = has_free.then(|| self.search(take)).flatten();
        // Each turn but the last is one in which another thread got a slot.
        while found.is_none() {
            let next = self.grown().len();
            if next == self.slots.len() || !populate(next) {
                return None;
            }
            self.counts.grown.fetch_max(next as u32 + 1, Release);
            Step::TableGrown.reached();
            found = take(next);
        }
        self.counts.taken.fetch_add(1, Relaxed);
        self.counts.writing.fetch_add(1, Relaxed);
        found
    }

    /// Takes the oldest sealed slot of a ring, and notes in `overwritten_ns` when that was sealed.
    pub(super) fn overwrite(
        self,
        claim: Claim,
        overwritten_ns: &AtomicU64,
    ) -> Option<(usize, Commit)> {
        let sealed_before = |ticket| {
            self.search(|at| {
                Some((at, self.slots[at].claim(claim, Some((ticket, overwritten_ns)))?))
            })
        };
        // A slow thread's chunk is old by its place in the ring, yet may have just been sealed.
        let long_ago = claim.ticket.saturating_sub(self.grown().len() as u64 / 2);
        let found = sealed_before(long_ago).or_else(|| sealed_before(u64::MAX))?;
        self.counts.writing.fetch_add(1, Relaxed);
        Some(found)
    }

    fn search(self, take: impl Fn(usize) -> Option<(usize, Commit)>) -> Option<(usize, Commit)> {
        let count = self.grown().len();
        let first = (self.counts.cursor.load(Relaxed) as usize).min(count);
        let found = (first..count).chain(0..first).find_map(take)?;
        self.counts.cursor.store(found.0 as u32 + 1, Relaxed);
        Some(found)
    }

    pub(super) fn seal(self, at: usize, tickets: u64, now_ns: u64) {
        self.counts.writing.fetch_sub(1, Relaxed);
        self.slots[at].seal(tickets, now_ns);
    }

    /// Only the drain calls this.
    pub(super) fn mark_drained(self, chunk: &Chunk) {
        // If the drain dies after this, the count is too low, which at worst costs a search.
        let one_fewer = |taken: u32| taken.checked_sub(chunk.sealed.into());
        let _ = self.counts.taken.fetch_update(Relaxed, Relaxed, one_fewer);
        self.slots[chunk.slot].mark_drained(chunk);
    }
}
