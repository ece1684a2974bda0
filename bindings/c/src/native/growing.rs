//! Structs that start with their own size, so that a program may be newer than the library.
//!
//! Each still has its first layout. A field that is added must start past the old end, padding
//! included, and be read only where the size covers it.

/// The part of the struct that this release knows. `None` for null, or for a size that is too
/// small, as in a struct that was only zeroed.
///
/// # Safety
/// `T` is `repr(C)` and starts with a `usize`. `given` is null, or is to that many bytes, which
/// outlive the result.
pub(super) unsafe fn known_part<'a, T>(given: *const T) -> Option<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { (*given.cast::<usize>().as_ref()? >= size_of::<T>()).then(|| &*given) }
}
