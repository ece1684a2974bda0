//! A variable shared with interrupt handlers, for every board: ARM9's target has no atomic types.

use core::cell::UnsafeCell;
use core::sync::atomic::{Ordering, fence};

/// A word that handlers and other cores may read and write. Each access is whole and in order,
/// but a read and then a write is not one step, so give each counter a single writer.
pub struct Word<T = u32>(UnsafeCell<T>);

// SAFETY: every access is one volatile load or store of an aligned word, which cannot tear.
unsafe impl<T: Copy + Send> Sync for Word<T> {}

impl<T: Copy> Word<T> {
    /// Holds `value`, whose type must have the size and alignment of a word.
    pub const fn new(value: T) -> Self {
        const { assert!(size_of::<T>() == 4 && align_of::<T>() == 4) };
        Self(UnsafeCell::new(value))
    }

    /// The value last set. What was written before it was set can be read afterwards.
    pub fn get(&self) -> T {
        // SAFETY: the cell is valid and no reference to its content exists.
        let value = unsafe { self.0.get().read_volatile() };
        barrier();
        value
    }

    /// Replaces the value.
    pub fn set(&self, value: T) {
        barrier();
        // SAFETY: the cell is valid and no reference to its content exists.
        unsafe { self.0.get().write_volatile(value) }
    }
}

fn barrier() {
    if cfg!(board = "mps2-an521") {
        fence(Ordering::SeqCst);
    } else {
        // SAFETY: there is no instruction. With one core, only the compiler needs holding back.
        unsafe { core::arch::asm!("", options(nostack, preserves_flags)) }
    }
}
