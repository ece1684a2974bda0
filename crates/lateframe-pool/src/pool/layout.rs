//! Where things lie in a pool. All of it follows from the length of the file.
//!
//! ```text
//! header | slots | definitions: lookup, index, text | chunks
//! ```

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::slot::Slot;

pub(crate) const MIN_LEN: usize = 256 << 10;
pub(crate) const MAX_LEN: usize = 1 << 30;

const PAGE: usize = 4096;
const TEXT_PER_DEFINITION: usize = 64;

/// Keeps a value that some threads write off the cache lines that others read.
#[repr(C, align(128))]
pub(super) struct Apart<T>(pub(super) T);

#[repr(C)]
pub(super) struct Header {
    /// How many chunks have been claimed.
    pub(super) tickets: Apart<AtomicU64>,
    /// Changes whenever a slot may have become available.
    pub(super) releases: Apart<AtomicU32>,
    /// Indexed by `Tally`.
    pub(super) tallies: Apart<[AtomicU64; 5]>,
    pub(super) streams: AtomicU32,
    /// The definitions below this id are in the trace.
    pub(super) definitions_drained: AtomicU32,
    /// The count of definitions in the high half, and their bytes in the low half.
    pub(super) definitions_used: AtomicU64,
}

const _: () = assert!(size_of::<Header>() == 512 && size_of::<Slot>() == 128);

/// Offsets and counts of a pool's parts.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) slots: usize,
    pub(super) chunk_len: usize,
    /// A power of two. The lookup table has twice as many entries.
    pub(super) definitions: usize,
    pub(super) text_len: usize,
    pub(super) slots_at: usize,
    pub(super) lookup_at: usize,
    pub(super) index_at: usize,
    pub(super) text_at: usize,
    pub(super) chunks_at: usize,
}

impl Layout {
    pub(super) fn of(len: usize) -> Option<Self> {
        if !(MIN_LEN..=MAX_LEN).contains(&len) {
            return None;
        }
        // Every live thread holds a chunk, so small pools get small chunks.
        let chunk_len = (len / 512 / 128 * 128).clamp(PAGE, 32 << 10);
        let definitions = (1 << (len / 1024).ilog2()).clamp(1024, 1 << 16);
        let text_len = definitions * TEXT_PER_DEFINITION;
        let fixed = size_of::<Header>() + 3 * 8 * definitions + text_len + PAGE;
        let slots = (len - fixed) / (chunk_len + size_of::<Slot>());

        let slots_at = size_of::<Header>();
        let lookup_at = slots_at + slots * size_of::<Slot>();
        let index_at = lookup_at + 2 * 8 * definitions;
        let text_at = index_at + 8 * definitions;
        let chunks_at = (text_at + text_len).next_multiple_of(PAGE);
        Some(Self {
            slots,
            chunk_len,
            definitions,
            text_len,
            slots_at,
            lookup_at,
            index_at,
            text_at,
            chunks_at,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_allowed_length_holds_its_parts() {
        for len in (MIN_LEN..=MAX_LEN).step_by(65_521).chain([MAX_LEN]) {
            let layout = Layout::of(len).unwrap();
            assert!(layout.slots >= if len < 2 << 20 { 32 } else { 450 }, "{len}");
            assert!(layout.chunks_at + layout.slots * layout.chunk_len <= len, "{len}");
        }
    }

    #[test]
    fn the_default_pool_has_the_documented_limits() {
        let layout = Layout::of(16 << 20).unwrap();
        assert_eq!((layout.slots, layout.chunk_len), (466, 32 << 10));
        assert_eq!((layout.definitions, layout.text_len), (16_384, 1 << 20));
        // Programs built with an earlier release write at these places.
        let places =
            [layout.slots_at, layout.lookup_at, layout.index_at, layout.text_at, layout.chunks_at];
        assert_eq!(places, [512, 60_160, 322_304, 453_376, 1_503_232]);
    }
}
