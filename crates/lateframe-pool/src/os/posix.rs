//! macOS, with nothing that needs Linux. `linux.rs` says what each item is for.

use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub(super) use libc::__error as errno_location;

pub(crate) const MEMORY_FOLDER: Option<&str> = None;
pub(super) const SINCE_BOOT: libc::clockid_t = libc::CLOCK_MONOTONIC;
pub(super) const MAPPING_KEEPS_LOCK: bool = false;

pub(crate) fn allocate(mut file: &File, _needed: usize, len: usize) -> io::Result<()> {
    io::copy(&mut io::repeat(0).take(len as u64), &mut file).map(drop)
}

pub(super) unsafe fn populate(_start: *mut u8, _len: usize) -> bool {
    true
}

pub(super) unsafe fn release(_start: *mut u8, _len: usize) {}

pub(super) unsafe fn hide_from_children(_start: *mut libc::c_void, _len: usize) {}

/// # Safety
/// None is needed: the system cannot do this, and only `fork`'s handlers protect a child.
pub unsafe fn zero_in_children<T>(_alone: &'static super::Alone<T>) {}

/// Nothing can wake another process, so the sleep is short.
pub(crate) fn wait(_word: &AtomicU32, _expected: u32, timeout: Duration) {
    std::thread::sleep(timeout.min(Duration::from_millis(10)));
}

pub(crate) fn wake(_word: &AtomicU32) {}

pub fn thread_id() -> u64 {
    let mut id = 0;
    // SAFETY: the call writes only to `id`.
    unsafe { libc::pthread_threadid_np(libc::pthread_self(), &mut id) };
    id
}

pub fn thread_name(name: &mut [u8; 64]) {
    // SAFETY: the call writes at most `name.len()` bytes.
    unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len()) };
}

pub(crate) fn name_thread(_thread: libc::pthread_t, _name: &str) {}

/// The system counts context switches only for a whole process.
pub fn thread_usage() -> Option<super::ThreadUsage> {
    None
}

pub fn image_id() -> u32 {
    0
}

pub fn is_privileged() -> bool {
    // SAFETY: the calls have no arguments and cannot fail.
    unsafe { libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid() }
}
