//! The begin and end of a span, where nothing else is needed. Any miss takes the general path.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::interrupts;
use super::start::LONGEST_CHUNK_LEN;
use super::state::{HOT, Recorder, in_order};
use super::word::AtomicU32;
use crate::format::board::Commit;
use crate::format::{
    SHORT_BEGIN_DELTAS, SHORT_END_DELTAS, SHORT_NAMES, long_begin, long_end, short_begin, short_end,
};

/// The longest record that this writes.
pub(super) const MAX_LEN: u32 = 6;
const COUNT_BITS: u32 = u32::BITS - Commit::EVENT.ilog2();
/// This path keeps only 32 bits of the time, so the deltas of a whole chunk must add up to less.
const DELTAS: u32 = 1 << 24;
const _: () = assert!((LONGEST_CHUNK_LEN / 2) as u64 * DELTAS as u64 <= 1 << 32);

/// The place of the next record, with interrupts masked and room for `MAX_LEN` bytes.
struct Cursor {
    recorder: Recorder,
    commit: u32,
    place: *mut u16,
}

/// True if there is room and `write` wrote.
#[inline(always)]
fn attempt(write: impl FnOnce(Cursor) -> bool) -> bool {
    let Some(state) = NonNull::new(HOT.load(Relaxed)) else { return false };
    let key = interrupts::mask();
    let recorder = Recorder(state);
    let commit = recorder.header.commit;
    // ARM shifts an operand for nothing, where a mask takes two instructions.
    let shifted = opaque(commit << COUNT_BITS);
    let is_written = shifted < recorder.limit << COUNT_BITS
        && write(Cursor { place: recorder.at(shifted >> COUNT_BITS).cast(), recorder, commit });
    interrupts::restore(key);
    is_written
}

impl Cursor {
    /// The ticks since the last record.
    #[inline(always)]
    fn delta(&self) -> u32 {
        let recorder = &self.recorder;
        // SAFETY: `HOT` is set only where the clock is a register.
        let reading = opaque(unsafe { recorder.register.read_volatile() } ^ recorder.flip);
        // Or else all four fields are loaded at once, into registers that have to be saved.
        in_order();
        reading.wrapping_sub(recorder.last) & recorder.mask
    }

    #[inline(always)]
    fn put<const N: usize>(mut self, delta: u32, record: [u8; N]) -> bool {
        self.recorder.last = self.recorder.last.wrapping_add(delta);
        for (at, &unit) in record.as_chunks().0.iter().enumerate() {
            // SAFETY: there is room, and every offset is even.
            unsafe { self.place.add(at).write(u16::from_ne_bytes(unit)) };
        }
        in_order();
        self.recorder.header.commit =
            opaque(self.commit.wrapping_add(Commit::EVENT)).wrapping_add(N as u32);
        true
    }
}

/// Hides a value from the optimiser, which would fold the steps on either side into slower ones.
#[inline(always)]
fn opaque(value: u32) -> u32 {
    #[cfg(target_arch = "arm")]
    let value = {
        let mut value = value;
        // SAFETY: there is no instruction.
        unsafe {
            core::arch::asm!("/* {} */", inout(reg) value, options(nomem, nostack, preserves_flags))
        };
        value
    };
    value
}

/// Moves a branch out of the way of the other, which then needs no jump.
#[cold]
#[inline]
fn rarely() -> bool {
    true
}

/// True if it wrote the begin of the name that `cache` remembers.
#[inline(always)]
pub(super) fn begin(cache: &AtomicU32) -> bool {
    attempt(|cursor| {
        let id = cache.load(Relaxed).wrapping_sub(cursor.recorder.generation);
        id < SHORT_NAMES as u32
            && match cursor.delta() {
                delta if delta < SHORT_BEGIN_DELTAS as u32 => {
                    cursor.put(delta, short_begin(id, delta))
                }
                delta => rarely() && delta < DELTAS && cursor.put(delta, long_begin(id, delta)),
            }
    })
}

#[inline(always)]
pub(super) fn end() -> bool {
    attempt(|cursor| match cursor.delta() {
        delta if delta < SHORT_END_DELTAS as u32 => cursor.put(delta, short_end(delta as u16)),
        delta => rarely() && delta < DELTAS && cursor.put(delta, long_end(delta)),
    })
}
