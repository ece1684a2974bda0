//! The begin and end of a span, where nothing else is needed. Any miss takes the general path.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::interrupts;
use super::state::{HOT, Recorder, in_order};
use super::word::AtomicU32;
use crate::format::board::Commit;
use crate::format::{
    LONG_END_DELTAS, SHORT_BEGIN_DELTAS, SHORT_END_DELTAS, SHORT_NAMES, long_begin, long_end,
    short_begin, short_end,
};

/// The longest record that this writes.
pub(super) const MAX_LEN: u32 = 6;

/// Runs `write` with interrupts masked and the ticks since the last record. True if it wrote.
#[inline(always)]
fn attempt(write: impl FnOnce(&mut Recorder, u32, u32) -> bool) -> bool {
    let Some(state) = NonNull::new(HOT.load(Relaxed)) else { return false };
    let key = interrupts::mask();
    let mut recorder = Recorder(state);
    let commit = recorder.header.commit;
    let is_written = Commit::offset(commit) < recorder.limit && {
        // SAFETY: `HOT` is set only where the clock is a register.
        let reading = unsafe { recorder.register.read_volatile() } ^ recorder.flip;
        let delta = reading.wrapping_sub(recorder.last) & recorder.mask;
        write(&mut recorder, commit, delta)
    };
    interrupts::restore(key);
    is_written
}

#[inline(always)]
fn put<const N: usize>(recorder: &mut Recorder, commit: u32, delta: u32, record: [u8; N]) -> bool {
    let place = recorder.at(Commit::offset(commit)).cast::<u16>();
    for (at, &unit) in record.as_chunks().0.iter().enumerate() {
        // SAFETY: below the limit there is room for `MAX_LEN` bytes, and every offset is even.
        unsafe { place.add(at).write(u16::from_ne_bytes(unit)) };
    }
    recorder.last = recorder.last.wrapping_add(delta);
    in_order();
    recorder.header.commit = commit.wrapping_add(Commit::EVENT + N as u32);
    true
}

/// True if it wrote the begin of the name that `cache` remembers.
#[inline(always)]
pub(super) fn begin(cache: &AtomicU32) -> bool {
    attempt(|recorder, commit, delta| match cache.load(Relaxed).wrapping_sub(recorder.generation) {
        id if id >= SHORT_NAMES as u32 => false,
        id if delta < SHORT_BEGIN_DELTAS as u32 => {
            put(recorder, commit, delta, short_begin(id, delta))
        }
        id => put(recorder, commit, delta, long_begin(id, delta)),
    })
}

#[inline(always)]
pub(super) fn end() -> bool {
    attempt(|recorder, commit, delta| match delta {
        _ if delta < SHORT_END_DELTAS as u32 => {
            put(recorder, commit, delta, short_end(delta as u16))
        }
        _ if delta < LONG_END_DELTAS as u32 => put(recorder, commit, delta, long_end(delta)),
        _ => false,
    })
}
