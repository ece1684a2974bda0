//! Words that interrupts and cores share. They are only ever loaded and stored.

pub(super) use platform::{AtomicPtr, AtomicU32};

/// Keeps the stores before it from being moved after those that follow, as a dump would see them.
#[inline(always)]
pub(super) fn in_order() {
    #[cfg(not(lateframe_no_atomics))]
    platform::compiler_fence(platform::Ordering::SeqCst);
    // SAFETY: there is no instruction. A fence would here be a call to a function that is nowhere.
    #[cfg(lateframe_no_atomics)]
    unsafe {
        core::arch::asm!("", options(nostack, preserves_flags))
    };
}

#[cfg(not(lateframe_no_atomics))]
use core::sync::atomic as platform;

/// Rust has no atomics for the ARM7 and ARM9. Those have one core, on which an aligned word is
/// read and written whole.
#[cfg(lateframe_no_atomics)]
mod platform {
    use core::cell::UnsafeCell;
    use core::sync::atomic::Ordering;

    pub(crate) type AtomicU32 = Word<u32>;
    pub(crate) type AtomicPtr<T> = Word<*mut T>;

    #[derive(Debug)]
    #[repr(transparent)]
    pub(crate) struct Word<T>(UnsafeCell<T>);

    // SAFETY: see the module.
    unsafe impl<T> Sync for Word<T> {}

    impl<T: Copy> Word<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(UnsafeCell::new(value))
        }

        #[inline(always)]
        pub(crate) fn load(&self, _: Ordering) -> T {
            // SAFETY: see the module.
            unsafe { self.0.get().read_volatile() }
        }

        #[inline(always)]
        pub(crate) fn store(&self, value: T, _: Ordering) {
            super::in_order();
            // SAFETY: see the module.
            unsafe { self.0.get().write_volatile(value) }
        }
    }
}
