//! Tells whether a block can be of the recording so far, or the board must have started again.
//!
//! A board whose buffer is cleared at a reset gives every start the same `boot`.

use lateframe_core::format::board::{FrameTotals, Header, wide};

use super::recording::{Chunk, Recording};

pub(super) fn continues_header(own: &Recording, header: &Header, names: &[u8]) -> bool {
    let newest = own.chunks.keys().next_back().map_or(0, |&sequence| sequence);
    let is_same = own.header.hertz == 0
        || own.header.check == header.check && names.starts_with(&own.name_bytes);
    // A flush sends its header twice, and a stream counts none.
    let is_later =
        header.flushes() > own.header.flushes() || header.flushes() == 0 || *header == own.header;
    is_same && is_later && header.sequence >= newest.max(own.header.sequence)
}

pub(super) fn continues_chunks(own: &Recording, chunk: &Chunk) -> bool {
    let sequence = chunk.header.sequence;
    let is_in_order = |(&other, it): (&u32, &Chunk)| match other.cmp(&sequence) {
        std::cmp::Ordering::Less => it.base() <= chunk.base(),
        std::cmp::Ordering::Equal => {
            it.base() == chunk.base() && chunk.records.starts_with(&it.records)
        }
        std::cmp::Ordering::Greater => it.base() >= chunk.base(),
    };
    let (before, from) = (own.chunks.range(..sequence), own.chunks.range(sequence..));
    before.rev().take(1).chain(from.take(1)).all(is_in_order)
}

pub(super) fn continues_statistics(earlier: &[u8], later: &[u8]) -> bool {
    let Some((old, new)) = FrameTotals::read(earlier).zip(FrameTotals::read(later)) else {
        return true;
    };
    let rising = |it: &FrameTotals| {
        let counts = [it.count, it.late, it.dropped, it.unmeasured, it.untimed, it.max];
        let times =
            [wide(it.total_low, it.total_high), wide(it.last_finish_low, it.last_finish_high)];
        counts.map(u64::from).into_iter().chain(times)
    };
    let first_finish = |it: &FrameTotals| wide(it.first_finish_low, it.first_finish_high);
    rising(&old).zip(rising(&new)).all(|(old, new)| old <= new)
        && (old.count == 0 || new.min <= old.min && first_finish(&old) == first_finish(&new))
}
