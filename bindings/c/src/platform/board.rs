//! What the vendors' interfaces stand on in firmware.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_int};

use lateframe_core::firmware::{mask_interrupts, restore_interrupts, with_lock};
pub(crate) use lateframe_core::inference::Board as DefaultPort;

/// Layers that `syn_prof` times. Each takes 8 bytes of RAM.
pub(crate) const LAYERS: usize = 128;
/// As newlib, picolibc and Zephyr have them, until a port gives the target's own.
pub(crate) const EINVAL: c_int = 22;
pub(crate) const ENOENT: c_int = 2;

pub(crate) struct Shared<T>(UnsafeCell<T>);

// SAFETY: it is reached only under the lock, and the header keeps its callers to one core.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the lock is held, and the header forbids a port's functions to call back.
        with_lock(|| work(unsafe { &mut *self.0.get() }))
    }
}

/// Only a port has a log.
pub(crate) fn log(_line: &CStr) {}

#[unsafe(no_mangle)]
extern "C" fn lateframe_spinnaker_lock() -> u32 {
    mask_interrupts()
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_spinnaker_unlock(key: u32) {
    restore_interrupts(key);
}

/// Nothing here can panic. The tests check that by looking for this symbol in the linked programs.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn lateframe_panicked() -> ! {
    loop {
        core::hint::spin_loop();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    lateframe_panicked()
}
