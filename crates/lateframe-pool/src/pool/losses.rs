//! What each thread has dropped, for which track and when. It is apart from the chunks, since a
//! thread that drops events has none to write in.

use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use lateframe_core::format::{Block, NameId, Ticks};

use super::{Pool, Tally};
use crate::batch::Batch;

const TRACK_BITS: u32 = 20;
/// How many entries are tried. A drop that finds none is in the totals only.
const PROBES: usize = 32;

#[repr(C, align(64))]
pub(super) struct Loss {
    /// The thread's id above the track's, or 0 for an unused entry.
    key: AtomicU64,
    total: AtomicU64,
    /// How many of those the trace has been told of.
    drained: AtomicU64,
    /// The first and last time of the others.
    from: AtomicU64,
    to: AtomicU64,
}

/// The place, the total and the last time of each entry that a batch holds.
pub(crate) type LossMarks = Vec<(usize, u64, u64)>;

impl Pool {
    /// Counts an event that `thread` dropped: one for the device's `track`, or with none its own.
    pub fn count_drop(&self, why: Tally, thread: u64, track: NameId, now: Ticks) {
        let (losses, key) = (self.losses(), thread << TRACK_BITS | u64::from(track.0));
        let first = (thread as usize).wrapping_add(track.0 as usize * 7);
        let is_own = |loss: &&Loss| match loss.key.load(Relaxed) {
            0 => loss.key.compare_exchange(0, key, Relaxed, Relaxed).is_ok(),
            found => found == key,
        };
        let mut tried = (0..PROBES).map(|probe| &losses[first.wrapping_add(probe) % losses.len()]);
        if let Some(loss) = tried.find(is_own) {
            if loss.total.load(Relaxed) == loss.drained.load(Relaxed) {
                loss.from.store(now.0, Relaxed);
            }
            loss.to.store(now.0, Relaxed);
            loss.total.fetch_add(1, Release);
        }
        self.count(why);
    }

    /// Appends a block for each entry that has grown since it was last drained.
    pub(crate) fn copy_losses(&self, out: &mut Batch) -> LossMarks {
        let is_used = self.totals().dropped > 0;
        let mut marks = Vec::new();
        for (at, loss) in self.losses().iter().enumerate().take_while(|_| is_used) {
            let (total, key) = (loss.total.load(Acquire), loss.key.load(Relaxed));
            if let count @ 1.. = total.saturating_sub(loss.drained.load(Relaxed)) {
                let to = loss.to.load(Relaxed);
                out.push(&Block::Lost {
                    recorder: self.id,
                    thread: key >> TRACK_BITS,
                    track: NameId(key as u32 & ((1 << TRACK_BITS) - 1)),
                    count,
                    total,
                    from: Ticks(loss.from.load(Relaxed)),
                    to: Ticks(to),
                });
                marks.push((at, total, to));
            }
        }
        marks
    }

    pub(crate) fn mark_losses_drained(&self, marks: &LossMarks) {
        for &(at, total, to) in marks {
            // If the thread is still dropping, its next block starts where this one ended.
            self.losses()[at].from.store(to, Relaxed);
            self.losses()[at].drained.store(total, Relaxed);
        }
    }

    fn losses(&self) -> &[Loss] {
        // SAFETY: the layout puts this many aligned entries there, and they are made of atomics.
        unsafe { slice::from_raw_parts(self.at(self.layout.losses_at).cast(), self.layout.losses) }
    }
}
