//! Reads a stream's newest records while it is being written, without a word to its writer or the drain.

use std::slice;
use std::sync::atomic::Ordering::Acquire;

use super::{Chunk, Commit, LARGE, Pool, SMALL};

/// A place in one chunk.
pub struct Tail {
    chunk: Chunk,
    position: usize,
}

impl Tail {
    pub fn stream(&self) -> u32 {
        self.chunk.stream
    }

    pub fn sequence(&self) -> u32 {
        self.chunk.sequence
    }
}

impl Pool {
    /// The start of each chunk that is being written.
    pub fn tails(&self) -> impl Iterator<Item = Tail> {
        let chunks = [SMALL, LARGE].into_iter().flat_map(|class| {
            let slots = self.table(class).grown().iter().enumerate();
            slots.filter_map(move |(at, slot)| slot.chunk(class, at))
        });
        chunks.filter(|chunk| !chunk.sealed).map(|chunk| Tail { chunk, position: 0 })
    }

    /// Replaces `records` with those that have come since. False if the chunk's slot has been used again.
    pub fn read_on(&self, tail: &mut Tail, records: &mut Vec<u8>) -> bool {
        let Chunk { class, slot: at, .. } = tail.chunk;
        let slot = &self.table(class).slots[at];
        let end = Commit(slot.commit.load(Acquire)).len().min(self.layout.classes[class].chunk_len);
        let (start, len) =
            (self.at(self.chunk_at(class, at) + tail.position), end.saturating_sub(tail.position));
        records.clear();
        // SAFETY: the range is inside the chunk and below its commit. The slot's next writer may race
        // with this one copy, which is then discarded.
        records.extend_from_slice(unsafe { slice::from_raw_parts(start, len) });
        tail.position += len;
        slot.still_holds(&tail.chunk)
    }
}
