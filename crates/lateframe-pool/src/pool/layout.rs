//! Where things lie in a pool. All of it follows from its length and its recording's mode.
//!
//! ```text
//! header | losses | definitions: lookup, index, text | slots: small, large | chunks: small, large
//! ```
//!
//! Each part fills from its start, and a page takes memory only once it is touched.

use std::sync::atomic::{AtomicU32, AtomicU64};

use lateframe_core::format::Mode;

use super::losses::Loss;
use super::slot::Slot;
use super::slot_table::Counts;

pub(crate) const MIN_LEN: usize = 256 << 10;
pub(crate) const MAX_LEN: usize = 1 << 30;
/// Every live thread holds a chunk, so a thread that records little gets one of these.
pub const SMALL_CHUNK_LEN: usize = 1024;

const PAGE: usize = 4096;
const TEXT_PER_DEFINITION: usize = 64;

/// Keeps a value that some threads write off the cache lines that others read.
#[repr(C, align(128))]
pub(super) struct Apart<T>(pub(super) T);

#[repr(C)]
pub(super) struct Header {
    /// Tells a pool from other shared memory.
    pub(super) magic: AtomicU64,
    pub(super) recording: AtomicU64,
    /// One more than the segment with its recording's control block, or 0 if that is a file.
    pub(super) home: AtomicU32,
    /// Its process's id in the high half, and its image in the low half.
    pub(super) owner: AtomicU64,
    pub(super) created_ns: AtomicU64,
    /// When the drain last saw its process alive.
    pub(super) alive_ns: AtomicU64,
    /// The process of the drain that did.
    pub(super) watcher: AtomicU32,
    /// A drain found its process gone so soon after `alive_ns` that this is its end.
    pub(super) is_end_seen: AtomicU32,
    /// When its last pause ended: 0 with none, and the greatest value during one.
    pub(super) paused_until_ns: AtomicU64,
    /// A child that is forked in a pause has no pool in which to say so.
    pub(super) has_paused_child: AtomicU32,
    /// When its process began to exit, or 0.
    pub(super) exited_ns: AtomicU64,
    /// When the newest chunk that a ring has overwritten was sealed.
    pub(super) overwritten_ns: AtomicU64,
    /// The drain keeps it mapped.
    pub(super) is_watched: AtomicU32,
    /// It is in its trace, and only the right to remove it was lacking.
    pub(super) is_spent: AtomicU32,
    /// How many chunks have been claimed.
    pub(super) tickets: Apart<AtomicU64>,
    /// Changes whenever a slot may have become available.
    pub(super) releases: Apart<AtomicU32>,
    /// Indexed by `Tally`.
    pub(super) tallies: Apart<[AtomicU64; 5]>,
    /// For the small slots, and for the large.
    pub(super) counts: [Apart<Counts>; 2],
    pub(super) streams: AtomicU32,
    /// The definitions below this id are in the trace.
    pub(super) definitions_drained: AtomicU32,
    /// The count of definitions in the high half, and their bytes in the low half.
    pub(super) definitions_used: AtomicU64,
    pub(super) inline_names: AtomicU32,
    /// Its chunks may end in records that are no events, and are wanted all the same.
    pub(super) has_evidence: AtomicU32,
    /// Where in its process the stack timer leaves its samples, or 0.
    pub(super) timer_samples_at: AtomicU64,
}

const _: () = assert!(size_of::<Header>() == 896 && size_of::<Slot>() == 128);

/// The slots and chunks of one size.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub(super) count: usize,
    pub(super) chunk_len: usize,
    pub(super) slots_at: usize,
    pub(super) chunks_at: usize,
}

/// Offsets and counts of a pool's parts.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) losses: usize,
    /// A power of two. The lookup table has twice as many entries.
    pub(super) definitions: usize,
    pub(super) text_len: usize,
    pub(super) losses_at: usize,
    pub(super) lookup_at: usize,
    pub(super) index_at: usize,
    /// What lies before here is read before it is written, so a file must have room for it.
    pub(super) text_at: usize,
    /// The small, then the large.
    pub(super) classes: [Class; 2],
}

impl Layout {
    pub(super) fn of(len: usize, mode: Mode) -> Option<Self> {
        if !(MIN_LEN..=MAX_LEN).contains(&len) {
            return None;
        }
        let losses = (len >> 15).clamp(32, 1024);
        let definitions = (1 << (len / 1024).ilog2()).clamp(1024, 1 << 16);
        let text_len = definitions * TEXT_PER_DEFINITION;
        let losses_at = size_of::<Header>();
        let lookup_at = (losses_at + losses * size_of::<Loss>()).next_multiple_of(128);
        let index_at = lookup_at + 2 * 8 * definitions;
        let text_at = index_at + 8 * definitions;
        let slots_at = text_at + text_len;

        // A stream that has run out of large chunks goes on in small ones, but a ring never runs out.
        let room = len - slots_at - PAGE;
        let small_room = room / if mode == Mode::RING { 5 } else { 2 };
        let chunk_len = (len / 512 / PAGE * PAGE).clamp(PAGE, 32 << 10);
        let small = small_room / (SMALL_CHUNK_LEN + size_of::<Slot>()) / 4 * 4;
        let large = (room - small_room) / (chunk_len + size_of::<Slot>());
        let chunks_at = (slots_at + (small + large) * size_of::<Slot>()).next_multiple_of(PAGE);
        let classes = [
            Class { count: small, chunk_len: SMALL_CHUNK_LEN, slots_at, chunks_at },
            Class {
                count: large,
                chunk_len,
                slots_at: slots_at + small * size_of::<Slot>(),
                chunks_at: chunks_at + small * SMALL_CHUNK_LEN,
            },
        ];
        Some(Self {
            losses,
            definitions,
            text_len,
            losses_at,
            lookup_at,
            index_at,
            text_at,
            classes,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_allowed_length_holds_its_parts() {
        for len in (MIN_LEN..=MAX_LEN).step_by(65_521).chain([MAX_LEN]) {
            for mode in [Mode::STREAM, Mode::RING] {
                let [small, large] = Layout::of(len, mode).unwrap().classes;
                assert!(small.count >= 24 && large.count >= 16, "{len}");
                assert!(large.chunks_at + large.count * large.chunk_len <= len, "{len}");
            }
        }
    }

    #[test]
    fn the_default_pool_has_the_documented_limits() {
        let [stream, ring] = [Mode::STREAM, Mode::RING].map(|it| Layout::of(16 << 20, it).unwrap());
        assert_eq!(stream.classes.map(|class| class.count), [6_636, 232]);
        assert_eq!(ring.classes.map(|class| class.count), [2_652, 372]);
        assert_eq!((stream.definitions, stream.text_len), (16_384, 1 << 20));
    }
}
