//! The yardstick: SpiNNaker's writer, which stores the timer and a tag and stops when it is full.

use lateframe_core::firmware::{mask_interrupts, restore_interrupts};

use crate::CLOCK;

pub(crate) const ENTER: u32 = 1 << 31;

struct Log {
    remaining: u32,
    next: *mut u32,
}

// Or else the optimiser splits it in two, and the yardstick pays for a second address.
#[used]
static mut LOG: Log = Log { remaining: 0, next: core::ptr::null_mut() };

/// # Safety
/// `words` is left alone for as long as [`write`] is called.
pub(crate) unsafe fn start(words: *mut [u32]) {
    // SAFETY: no interrupt is enabled.
    unsafe { LOG = Log { remaining: words.len() as u32 / 2, next: words.cast() } };
}

#[inline(never)]
pub(crate) fn write(tag: u32) {
    let key = mask_interrupts();
    // SAFETY: interrupts are masked, and two words remain for each that is counted.
    unsafe {
        let Log { remaining, next } = LOG;
        if remaining > 0 {
            next.write(CLOCK.read_volatile());
            next.add(1).write(tag);
            LOG = Log { remaining: remaining - 1, next: next.add(2) };
        }
    }
    restore_interrupts(key);
}
