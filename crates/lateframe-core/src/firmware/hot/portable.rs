//! The hot path for any processor.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use crate::firmware::interrupts;
use crate::firmware::names::Name;
use crate::firmware::state::{HOT, Recorder, State};
use crate::format::notes::{LONG_DELTAS, NAMES};
use crate::format::{
    SHORT_BEGIN_DELTAS, SHORT_END_DELTAS, long_begin, long_end, short_begin, short_end,
};

/// Gives `write` the ticks since the last record, if there is room. True if that wrote.
#[inline(always)]
fn attempt(write: impl FnOnce(Recorder, u32) -> bool) -> bool {
    let state: *mut State = HOT.load(Relaxed);
    let key = interrupts::mask();
    // SAFETY: `HOT` always has these first fields. With a limit it is a whole state, whose clock is
    // a register.
    let is_written = unsafe {
        (*state).place < (*state).limit && {
            let recorder = Recorder(NonNull::new_unchecked(state));
            let reading = recorder.register.read_volatile() ^ recorder.flip;
            let delta = reading.wrapping_sub(recorder.last) & recorder.mask;
            write(recorder, delta)
        }
    };
    interrupts::restore(key);
    is_written
}

/// Moves a branch out of the way of the other, which then needs no jump.
#[cold]
#[inline]
fn rarely() -> bool {
    true
}

#[inline(never)]
#[cfg_attr(feature = "c-names", unsafe(export_name = "lateframe_fw_begin"))]
pub(super) extern "C" fn begin(name: &Name) {
    let write = |mut recorder: Recorder, delta| {
        match name.cache.load(Relaxed).wrapping_sub(recorder.generation) {
            NAMES.. => return false,
            id if delta < SHORT_BEGIN_DELTAS as u32 => recorder.put(delta, short_begin(id, delta)),
            id if rarely() && delta < LONG_DELTAS => recorder.put(delta, long_begin(id, delta)),
            _ => return false,
        }
        true
    };
    if !attempt(write) {
        super::begin_slowly(name);
    }
}

#[inline(never)]
#[cfg_attr(feature = "c-names", unsafe(export_name = "lateframe_fw_end"))]
pub(super) extern "C" fn end() {
    let write = |mut recorder: Recorder, delta| {
        match delta {
            _ if delta < SHORT_END_DELTAS as u32 => recorder.put(delta, short_end(delta as u16)),
            _ if rarely() && delta < LONG_DELTAS => recorder.put(delta, long_end(delta)),
            _ => return false,
        }
        true
    };
    if !attempt(write) {
        super::end_slowly();
    }
}

#[cfg_attr(feature = "c-names", unsafe(export_name = "lateframe_fw_switch_task"))]
pub(super) extern "C" fn switch_task(task: &Name) {
    super::switch_slowly(task);
}
