//! The general path for an event, and the change from one chunk to the next.
//!
//! A chunk does not list the spans that are open at its start, since keeping that list would cost a
//! third more for each event. A reader follows them from chunk to chunk, and gives them up where
//! events are missing. So every drop ends its chunk.

use super::hot;
use super::state::{Recorder, in_order};
use crate::format::board::{ChunkHeader, Commit, Header};
use crate::format::{Mode, Numeric};

impl Recorder {
    /// Writes one event, or counts it as dropped.
    #[inline(never)]
    pub(super) fn record(&mut self, event: Numeric) {
        self.advance();
        self.write(event);
    }

    /// The same, with the time as it stands.
    #[inline(never)]
    pub(super) fn write(&mut self, event: Numeric) {
        match self.observer {
            _ if self.is_frozen => self.drop_event(),
            Some(observer) => (observer.record)(self, event),
            None => {
                if !self.has_room(Numeric::MAX_LEN) && !self.next_chunk() {
                    return self.drop_event();
                }
                self.append(event, self.now);
                if self.scale.is_unset() {
                    self.place = self.at(Commit::offset(self.header.commit)).cast();
                    self.limit = self.at(self.chunk_end - (hot::MAX_LEN - 2)).cast();
                }
            }
        }
    }

    fn drop_event(&mut self) {
        self.header.dropped = self.header.dropped.saturating_add(1);
    }

    pub(super) fn has_room(&self, len: usize) -> bool {
        Commit::offset(self.header.commit) + len as u32 <= self.chunk_end
    }

    /// There is room for any record.
    pub(super) fn append(&mut self, event: Numeric, time: u64) {
        let (commit, delta) = (self.header.commit, time.wrapping_sub(self.written));
        // SAFETY: the caller's promise. `start` zeroed the bytes.
        let len = event.encode(delta, unsafe { &mut *self.at(Commit::offset(commit)).cast() });
        self.written = time;
        in_order();
        self.header.commit = commit.wrapping_add(Commit::EVENT + len as u32);
    }

    #[inline(never)]
    pub(super) fn seal(&mut self) {
        if self.chunk_end != 0 {
            // SAFETY: the open chunk is there.
            unsafe { self.chunk(self.chunk_at) }.commit = self.header.commit;
            self.count_events(Commit::events(self.header.commit));
            self.chunk_end = 0;
        }
    }

    pub(super) fn count_events(&mut self, count: u32) {
        let (events, wraps) = self.events.overflowing_add(count);
        self.header.event_wraps = self.header.event_wraps.wrapping_add(wraps.into());
        self.events = events;
    }

    /// The chunk after the one at `offset`, going round.
    pub(super) fn after(&self, offset: u32) -> u32 {
        let Header { chunks_at, chunk_len, chunks, .. } = self.header;
        let next = offset + chunk_len;
        if next < chunks_at + chunks * chunk_len { next } else { chunks_at }
    }

    fn next_chunk(&mut self) -> bool {
        self.seal();
        let is_full = self.header.sequence.wrapping_sub(self.sent) >= self.header.chunks;
        let has_room = !is_full || self.header.mode() == Mode::RING;
        if has_room {
            self.open(self.after(self.chunk_at));
        }
        has_room
    }

    /// In an order that leaves the chunk either unused or whole, wherever a dump or a reset falls.
    #[inline(never)]
    pub(super) fn open(&mut self, offset: u32) {
        // SAFETY: every caller names a chunk.
        let chunk = unsafe { self.chunk(offset) };
        let (flags, sequence) = (self.header.flags, self.header.sequence.wrapping_add(1).max(1));
        (self.header.flags, chunk.sequence) = (flags | Header::BUSY, 0);
        in_order();
        (chunk.commit, chunk.dropped) = (0, self.header.dropped);
        chunk.task = self.handler << 16 | self.task();
        (chunk.base_low, chunk.base_high) = (self.now as u32, (self.now >> 32) as u32);
        chunk.events_before = self.events;
        (self.header.commit, self.header.sequence) = (offset + ChunkHeader::LEN, sequence);
        in_order();
        chunk.sequence = sequence;
        in_order();
        self.header.flags = flags;
        (self.chunk_at, self.chunk_end, self.written) =
            (offset, offset + self.header.chunk_len, self.now);
    }

    /// Sees to it that the next event starts a chunk, which says that some were dropped.
    pub(super) fn interrupt_chunk(&mut self) {
        match self.observer {
            Some(observer) => (observer.interrupt)(self),
            None => self.seal(),
        }
    }
}
