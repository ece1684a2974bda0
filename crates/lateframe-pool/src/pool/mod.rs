//! The memory into which one copy of the recorder writes. It grows with use, up to its length.

mod definitions;
mod layout;
mod losses;
mod owner;
mod slot;
mod slot_table;
mod tail;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{self, AtomicU64};
use std::{io, slice};

use lateframe_core::format::{Block, Mode, RecorderId, Totals};
use rustc_hash::FxHashMap;

pub use definitions::{MAX_NAME_LEN, Priority};
pub use layout::SMALL_CHUNK_LEN;
use layout::{Header, Layout};
pub(crate) use layout::{MAX_LEN, MIN_LEN};
pub(crate) use owner::{is_orphan, is_pool_of};
pub(crate) use slot::Chunk;
pub use slot::Commit;
use slot::{Claim, Slot};
use slot_table::SlotTable;
pub use tail::Tail;

use crate::batch::Batch;
use crate::os::Mapping;
use crate::{Step, clock};

const SMALL: usize = 0;
const LARGE: usize = 1;
/// A sleeping drain is woken at one claim in this many, so that little has to wait for it.
const CLAIMS_A_WAKE: u64 = 8;

/// What a pool counts apart from committed events. `Totals` describes each.
#[derive(Clone, Copy)]
pub enum Tally {
    NoRoom,
    TooDeep,
    OverflowedName,
    UnmatchedEnd,
    Pause,
}

/// What a writer knows of its next chunk, which decides the size to try first.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// It is the stream's first.
    First,
    /// The last took long to fill. Many such threads must leave large chunks for a busy one.
    Slow,
    Fast,
    /// The list of open spans would not fit a small one.
    Large,
}

/// A mapped pool. Any contents are safe to read: offsets come from the length alone.
pub struct Pool {
    mapping: Mapping,
    layout: Layout,
    mode: Mode,
    id: RecorderId,
    /// The most bytes that names made at run time may take in the table.
    text_limit: usize,
}

/// The right to write one chunk, until it is given to [`Pool::seal`].
pub struct Lease {
    class: usize,
    slot: usize,
    /// `capacity` bytes, of which the holder alone may write those past the commit.
    pub bytes: *mut u8,
    pub capacity: usize,
    /// Where the holder [publishes](Commit::publish) its commit.
    pub commit: *const AtomicU64,
    pub empty: Commit,
    /// Enough has been claimed that the drain should not sleep on.
    pub wake_drain: bool,
}

impl Pool {
    /// How much of a new pool of `len` bytes must be ready for use.
    pub(crate) fn needed_len(len: usize, mode: Mode) -> io::Result<usize> {
        Ok(Layout::of(len, mode).ok_or(io::ErrorKind::InvalidData)?.text_at)
    }

    pub(crate) fn new(
        mapping: Mapping,
        id: RecorderId,
        mode: Mode,
        text_limit: usize,
    ) -> io::Result<Self> {
        let layout = Layout::of(mapping.len(), mode).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { mapping, layout, mode, id, text_limit })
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

    /// Comes before the first record of evidence.
    pub fn declare_evidence(&self) {
        self.header().has_evidence.store(1, Relaxed);
    }

    pub fn set_timer_samples_at(&self, address: usize) {
        self.header().timer_samples_at.store(address as u64, Relaxed);
    }

    pub fn timer_samples_at(&self) -> Option<u64> {
        Some(self.header().timer_samples_at.load(Relaxed)).filter(|&address| address != 0)
    }

    /// After a failed claim, another is worth trying only once this has changed.
    pub fn releases(&self) -> u32 {
        self.header().releases.0.load(Acquire)
    }

    /// Finds a slot for the stream's next chunk, in a few passes over them at most.
    pub fn claim(&self, need: Need, stream: u32, sequence: u32) -> Option<Lease> {
        let ticket = self.header().tickets.0.fetch_add(1, Release);
        let claim = Claim { ticket, stream, sequence };
        let classes: &[usize] = match need {
            Need::First => &[SMALL, LARGE],
            Need::Slow if self.table(LARGE).is_crowded() => &[SMALL, LARGE],
            Need::Slow | Need::Fast => &[LARGE, SMALL],
            Need::Large => &[LARGE],
        };
        let (class, (slot, empty)) = classes.iter().find_map(|&class| {
            let (table, overwritten_ns) = (self.table(class), &self.header().overwritten_ns);
            let oldest =
                || (self.mode == Mode::RING).then(|| table.overwrite(claim, overwritten_ns))?;
            Some((class, table.claim(claim, |slot| self.populate(class, slot)).or_else(oldest)?))
        })?;
        Some(Lease {
            class,
            slot,
            bytes: self.at(self.chunk_at(class, slot)),
            capacity: self.layout.classes[class].chunk_len,
            commit: &self.table(class).slots[slot].commit,
            empty,
            wake_drain: ticket == 0
                || self.mode == Mode::STREAM && ticket.is_multiple_of(CLAIMS_A_WAKE),
        })
    }

    fn populate(&self, class: usize, slot: usize) -> bool {
        let (sizes, chunk_at) = (self.layout.classes[class], self.chunk_at(class, slot));
        let slot_at = sizes.slots_at + slot * size_of::<Slot>();
        self.mapping.populate(slot_at..slot_at + size_of::<Slot>())
            && self.mapping.populate(chunk_at..chunk_at + sizes.chunk_len)
    }

    pub fn seal(&self, lease: Lease) {
        let is_ring = self.mode == Mode::RING;
        let now_ns = if is_ring { clock::now_ns() } else { 0 };
        self.table(lease.class).seal(lease.slot, self.tickets(), now_ns);
        if is_ring {
            self.announce_release();
        }
    }

    /// Gives up the shared memory. Threads that still hold a lease write to private memory from now on.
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
        let (mut committed, has_evidence) = (0u64, self.header().has_evidence.load(Relaxed) != 0);
        for class in [SMALL, LARGE] {
            for (index, slot) in self.table(class).grown().iter().enumerate() {
                let commit = match slot.chunk(class, index) {
                    Some(chunk) if chunk.ticket < tickets => {
                        chunks.push(Chunk { has_evidence, ..chunk });
                        chunk.commit
                    }
                    Some(newer) => newer.drained,
                    None => Commit(slot.commit.load(Relaxed)),
                };
                committed = committed.saturating_add(commit.events());
            }
        }
        chunks.sort_unstable_by_key(|chunk| chunk.ticket);
        if self.mode == Mode::RING {
            keep_unbroken_ends(&mut chunks);
        }
        (chunks, Totals { committed, ..self.totals() })
    }

    /// Without the events committed.
    fn totals(&self) -> Totals {
        let [no_room, too_deep, overflowed_names, unmatched_ends, pauses] =
            self.header().tallies.0.each_ref().map(|tally| tally.load(Relaxed));
        Totals {
            dropped: no_room.saturating_add(too_deep),
            too_deep,
            overflowed_names,
            unmatched_ends,
            pauses,
            ..Totals::default()
        }
    }

    /// Appends the part of `chunk` that the trace lacks. False if there is none, or a ring has
    /// overwritten it.
    pub(crate) fn copy(&self, chunk: &Chunk, out: &mut Batch) -> bool {
        let (from, to) = (chunk.drained.len(), chunk.commit.len());
        if !chunk.is_due() || from >= to || to > self.layout.classes[chunk.class].chunk_len {
            return false;
        }
        let start = self.at(self.chunk_at(chunk.class, chunk.slot) + from);
        // SAFETY: the range is inside the chunk and below its commit, so its writer is done with
        // it. A ring's next writer may race with the one copy made of it, which is then discarded.
        let records = unsafe { slice::from_raw_parts(start, to - from) };
        let (before, Chunk { stream, sequence, .. }) = (out.len(), *chunk);
        out.push(&Block::Events {
            recorder: self.id,
            stream,
            sequence,
            offset: from as u32,
            records,
        });
        let intact = self.table(chunk.class).slots[chunk.slot].still_holds(chunk);
        if !intact {
            out.truncate(before);
        }
        intact
    }

    pub(crate) fn mark_drained(&self, chunks: &[Chunk]) {
        chunks.iter().for_each(|chunk| self.table(chunk.class).mark_drained(chunk));
        self.announce_release();
    }

    fn announce_release(&self) {
        self.header().releases.0.fetch_add(1, Release);
    }

    /// How many chunks have been claimed.
    pub fn tickets(&self) -> u64 {
        self.header().tickets.0.load(Acquire)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.mapping.start().wrapping_add(offset)
    }

    fn chunk_at(&self, class: usize, slot: usize) -> usize {
        self.layout.classes[class].chunks_at + slot * self.layout.classes[class].chunk_len
    }

    fn header(&self) -> &Header {
        // SAFETY: the mapping starts with a header, which is made of atomics.
        unsafe { &*self.at(0).cast() }
    }

    fn table(&self, class: usize) -> SlotTable<'_> {
        let sizes = self.layout.classes[class];
        // SAFETY: the layout puts this many aligned slots there, and they are made of atomics.
        let slots = unsafe { slice::from_raw_parts(self.at(sizes.slots_at).cast(), sizes.count) };
        SlotTable { counts: &self.header().counts[class].0, slots }
    }
}

/// A ring overwrites each size of chunk at its own pace, so a stream's first chunk may outlast later
/// ones. What lies before such a hole counts as overwritten.
fn keep_unbroken_ends(chunks: &mut Vec<Chunk>) {
    let mut oldest_kept = FxHashMap::default();
    chunks.reverse();
    chunks.retain(|chunk| {
        let next = oldest_kept.entry(chunk.stream).or_insert(chunk.sequence.wrapping_add(1));
        let is_unbroken = chunk.sequence.wrapping_add(1) == *next;
        *next = if is_unbroken { chunk.sequence } else { *next };
        is_unbroken
    });
    chunks.reverse();
}
