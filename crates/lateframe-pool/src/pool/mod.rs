//! The fixed memory into which one copy of the recorder writes.

mod definitions;
mod layout;
mod slot;

use std::fs::File;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{self, AtomicU64};
use std::{io, slice};

use lateframe_core::format::{Block, Mode, RecorderId, Totals};

pub use definitions::{MAX_NAME_LEN, Priority};
use layout::{Header, Layout};
pub(crate) use layout::{MAX_LEN, MIN_LEN};
pub(crate) use slot::Chunk;
pub use slot::Commit;
use slot::Slot;

use crate::Step;
use crate::batch::Batch;
use crate::os::{self, Mapping};

/// What a pool counts apart from committed events. `Totals` describes each.
#[derive(Clone, Copy)]
pub enum Tally {
    NoRoom,
    TooDeep,
    OverflowedName,
    UnmatchedEnd,
    Pause,
}

/// A mapped pool file. Any contents are safe to read: offsets come from the length alone.
pub struct Pool {
    mapping: Mapping,
    layout: Layout,
    id: RecorderId,
}

/// The right to write one chunk, until it is given to [`Pool::seal`].
pub struct Lease {
    slot: usize,
    /// `capacity` bytes, of which the holder alone may write those past the commit.
    pub bytes: *mut u8,
    pub capacity: usize,
    /// Where the holder [publishes](Commit::publish) its commit.
    pub commit: *const AtomicU64,
    pub empty: Commit,
    /// Another eighth of the pool has been claimed, so the drain should not sleep on.
    pub wake_drain: bool,
}

impl Pool {
    /// Makes the empty `file` a pool, with every page present.
    pub(crate) fn create(file: File, id: RecorderId, len: usize) -> io::Result<Self> {
        os::allocate(&file, len)?;
        let pool = Self::open(file, id)?;
        // SAFETY: the file is new, and has not been given the name that the drain looks for.
        unsafe { pool.mapping.prefault() };
        Ok(pool)
    }

    pub(crate) fn open(file: File, id: RecorderId) -> io::Result<Self> {
        let len = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
        let layout = Layout::of(len).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { mapping: Mapping::new(file, len)?, layout, id })
    }

    pub fn id(&self) -> RecorderId {
        self.id
    }

    pub fn new_stream(&self) -> u32 {
        self.header().streams.fetch_add(1, Relaxed)
    }

    pub fn count(&self, tally: Tally) {
        self.header().tallies.0[tally as usize].fetch_add(1, Relaxed);
    }

    /// After a failed claim, another is worth trying only once this has changed.
    pub fn releases(&self) -> u32 {
        self.header().releases.0.load(Acquire)
    }

    /// Finds a slot for the stream's next chunk, in at most two passes over them.
    pub fn claim(&self, mode: Mode, stream: u32, sequence: u32) -> Option<Lease> {
        let ticket = self.header().tickets.0.fetch_add(1, Release);
        let count = self.layout.slots;
        let first = (ticket % count as u64) as usize;
        let search = |overwrite_before| {
            (first..count).chain(0..first).find_map(|slot| {
                Some((slot, self.slots()[slot].claim(ticket, overwrite_before, stream, sequence)?))
            })
        };
        let (slot, empty) = match mode {
            // A slow thread's chunk is old by its place in the ring, yet may have just been sealed.
            Mode::RING => {
                search(ticket.saturating_sub(count as u64 / 2)).or_else(|| search(u64::MAX))
            }
            _ => search(0),
        }?;
        Some(Lease {
            slot,
            bytes: self.chunk_bytes(slot),
            capacity: self.layout.chunk_len,
            commit: &self.slots()[slot].commit,
            empty,
            wake_drain: ticket == 0 || mode == Mode::STREAM && first.is_multiple_of(count / 8),
        })
    }

    pub fn seal(&self, mode: Mode, lease: Lease) {
        self.slots()[lease.slot].seal(self.tickets());
        if mode == Mode::RING {
            self.announce_release();
        }
    }

    /// Gives up the file. Threads that still hold a lease write to private memory from now on.
    pub fn detach(&self) {
        // SAFETY: zeros are an empty pool.
        unsafe { self.mapping.detach() }
    }

    /// # Safety
    /// No forked child uses or drops this pool.
    pub(crate) unsafe fn hide_from_children(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.mapping.hide_from_children() }
    }

    /// The chunks at this moment, oldest first, and the accounts that go with them.
    ///
    /// Chunks claimed during the call are left out, so no stream has a hole in its middle.
    pub(crate) fn survey(&self) -> (Vec<Chunk>, Totals) {
        let tickets = self.tickets();
        let mut chunks = Vec::new();
        let mut committed = 0u64;
        for (index, slot) in self.slots().iter().enumerate() {
            let commit = match slot.chunk(index) {
                Some(chunk) if chunk.ticket < tickets => {
                    chunks.push(chunk);
                    chunk.commit
                }
                Some(newer) => newer.drained,
                None => Commit(slot.commit.load(Relaxed)),
            };
            committed = committed.saturating_add(commit.events());
        }
        chunks.sort_unstable_by_key(|chunk| chunk.ticket);
        let [no_room, too_deep, overflowed_names, unmatched_ends, pauses] =
            self.header().tallies.0.each_ref().map(|tally| tally.load(Relaxed));
        let totals = Totals {
            committed,
            dropped: no_room.saturating_add(too_deep),
            too_deep,
            overflowed_names,
            unmatched_ends,
            pauses,
            ..Totals::default()
        };
        (chunks, totals)
    }

    /// Appends the part of `chunk` that the trace lacks. False if there is none, or a ring has
    /// overwritten it.
    pub(crate) fn copy(&self, chunk: &Chunk, out: &mut Batch) -> bool {
        let (from, to) = (chunk.drained.len(), chunk.commit.len());
        if chunk.undrained_events() == 0 || from >= to || to > self.layout.chunk_len {
            return false;
        }
        // SAFETY: the range is inside the chunk and below its commit, so its writer is done with
        // it. A ring's next writer may race with the one copy made of it, which is then discarded.
        let records =
            unsafe { slice::from_raw_parts(self.chunk_bytes(chunk.slot).add(from), to - from) };
        let (before, Chunk { stream, sequence, .. }) = (out.len(), *chunk);
        out.push(&Block::Events {
            recorder: self.id,
            stream,
            sequence,
            offset: from as u32,
            records,
        });
        let intact = self.slots()[chunk.slot].still_holds(chunk);
        if !intact {
            out.truncate(before);
        }
        intact
    }

    pub(crate) fn mark_drained(&self, chunks: &[Chunk]) {
        chunks.iter().for_each(|chunk| self.slots()[chunk.slot].mark_drained(chunk));
        self.announce_release();
    }

    fn announce_release(&self) {
        self.header().releases.0.fetch_add(1, Release);
    }

    fn tickets(&self) -> u64 {
        self.header().tickets.0.load(Acquire)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.mapping.start().wrapping_add(offset)
    }

    fn chunk_bytes(&self, slot: usize) -> *mut u8 {
        self.at(self.layout.chunks_at + slot * self.layout.chunk_len)
    }

    fn header(&self) -> &Header {
        // SAFETY: the mapping starts with a header, which is made of atomics.
        unsafe { &*self.at(0).cast() }
    }

    fn slots(&self) -> &[Slot] {
        // SAFETY: the layout puts this many aligned slots there, and they are made of atomics.
        unsafe { slice::from_raw_parts(self.at(self.layout.slots_at).cast(), self.layout.slots) }
    }
}
