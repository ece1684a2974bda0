//! Lends CUPTI its buffers. Before CUDA 12.9 a refusal can crash it, so the bound on memory is kept
//! by pausing the capture instead.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// About 1,000 kernels. On a GPU that is never idle, a buffer comes back only when it is full.
pub(super) const LEN: usize = 256 << 10;
const MOST: usize = 256;

static LENT: AtomicUsize = AtomicUsize::new(0);
/// What is lent when no memory is to be had.
static SPARE: AtomicPtr<u8> = AtomicPtr::new(null_mut());

fn allocate() -> *mut u8 {
    // SAFETY: it takes a plain number. It aligns to the 8 that CUPTI needs.
    unsafe { libc::malloc(LEN).cast() }
}

pub(super) fn set_spare_aside() {
    SPARE.store(allocate(), Relaxed);
}

pub(super) unsafe extern "C" fn lend(buffer: *mut *mut u8, len: *mut usize, most: *mut usize) {
    let fresh = allocate();
    let lent = if fresh.is_null() { SPARE.swap(null_mut(), AcqRel) } else { fresh };
    LENT.fetch_add(usize::from(!lent.is_null()), Relaxed);
    // SAFETY: the three are CUPTI's places for the answer.
    unsafe { (*buffer, *len, *most) = (lent, if lent.is_null() { 0 } else { LEN }, 0) };
}

/// `buffer` must be one that was lent, and that CUPTI has done with.
pub(super) unsafe fn take_back(buffer: *mut u8) {
    if SPARE.compare_exchange(null_mut(), buffer, AcqRel, Relaxed).is_err() {
        // SAFETY: it came from `malloc`.
        unsafe { libc::free(buffer.cast()) };
    }
    LENT.fetch_sub(1, Relaxed);
}

pub(super) fn lent() -> usize {
    LENT.load(Relaxed)
}

/// A shortage lasts until half have come back, so that capture is not switched for each buffer.
pub(super) fn are_short(were_short: bool) -> bool {
    lent() >= if were_short { MOST / 2 } else { MOST } || SPARE.load(Relaxed).is_null()
}
