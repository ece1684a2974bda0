//! A box that comes from the kernel and not from the allocator.

use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

/// Owns a `T` in a mapping of its own.
pub struct Page<T>(NonNull<T>);

// SAFETY: it owns the value as a `Box` would.
unsafe impl<T: Send> Send for Page<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Page<T> {}

impl<T> Page<T> {
    /// A forked child gets a copy.
    pub fn private(value: T) -> Option<Self> {
        Self::map(value, libc::MAP_PRIVATE)
    }

    /// A forked child gets the very same memory.
    pub fn shared_with_children(value: T) -> Option<Self> {
        Self::map(value, libc::MAP_SHARED)
    }

    fn map(value: T, sharing: libc::c_int) -> Option<Self> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 4096) };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the system picks an unused range, which is large enough and aligned for a `T`.
        unsafe {
            let start = libc::mmap(
                ptr::null_mut(),
                size_of::<T>(),
                access,
                sharing | libc::MAP_ANON,
                -1,
                0,
            );
            let place = NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?.cast();
            place.write(value);
            Some(Self(place))
        }
    }

    pub fn into_raw(self) -> *mut T {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }

    /// # Safety
    /// `raw` came from [`Page::into_raw`], and nothing else will use it.
    pub unsafe fn from_raw(raw: NonNull<T>) -> Self {
        Self(raw)
    }
}

impl<T> Deref for Page<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the value lives until this is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Page<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Page<T> {
    fn drop(&mut self) {
        // SAFETY: the value and its mapping are ours, and are not used again.
        unsafe {
            self.0.drop_in_place();
            libc::munmap(self.0.as_ptr().cast(), size_of::<T>());
        }
    }
}
