//! Structs that start with their own size, so that a program may be newer than the library.
//!
//! No field may be added to these types, since older programs would then be refused. A new one goes
//! into a type that wraps the first, and is read only where the size covers that.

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
