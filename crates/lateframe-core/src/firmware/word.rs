//! Words that interrupts and cores share. They are only ever loaded and stored.

pub(super) use platform::{AtomicPtr, AtomicU32};

#[cfg(not(lateframe_no_atomics))]
use core::sync::atomic as platform;

/// Rust has no atomics for the ARM7 and ARM9. Those have one core, on which an aligned word is
/// read and written whole.
#[cfg(lateframe_no_atomics)]
mod platform {
    use core::cell::UnsafeCell;
    use core::sync::atomic::Ordering::{self, SeqCst};
    use core::sync::atomic::compiler_fence;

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
            compiler_fence(SeqCst);
            // SAFETY: see the module.
            unsafe { self.0.get().write_volatile(value) }
        }
    }
}
