//! Linux and Android.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

#[cfg(target_os = "android")]
pub(super) use libc::__errno as errno_location;
#[cfg(target_os = "linux")]
pub(super) use libc::__errno_location as errno_location;

pub(crate) const MEMORY_FOLDER: Option<&str> = Some("/dev/shm");

pub(super) const SINCE_BOOT: libc::clockid_t = libc::CLOCK_BOOTTIME;

/// A mapping holds its open file, and so that file's lock, with no descriptor.
pub(super) const MAPPING_KEEPS_LOCK: bool = true;

/// Makes the empty `file` `len` bytes long. The first `needed` get real blocks, so that a full disk
/// fails here and not as `SIGBUS` later. The rest must be [populated](populate) before use.
pub(crate) fn allocate(file: &File, needed: usize, len: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open for the length of the call.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, needed as libc::off_t) } {
        0 => file.set_len(len as u64),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Makes the pages writable ahead of use. False where a write would have raised `SIGBUS`.
///
/// # Safety
/// The range is in a mapping that the caller owns, and starts at a page.
pub(super) unsafe fn populate(start: *mut u8, len: usize) -> bool {
    const MADV_POPULATE_WRITE: libc::c_int = 23;
    /// `FUTEX_OP_ADD` of 0.
    const ADD_NOTHING: libc::c_int = 1 << 28;
    // Before Linux 5.14, the kernel is asked to add 0 to a word of each page.
    let touch = |at| {
        let (word, call) = (start.wrapping_add(at), libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG);
        // SAFETY: the addition is atomic, and changes nothing.
        unsafe { libc::syscall(libc::SYS_futex, word, call, 0, 0usize, word, ADD_NOTHING) >= 0 }
    };
    // SAFETY: the advice changes no contents.
    let is_done = unsafe { libc::madvise(start.cast(), len, MADV_POPULATE_WRITE) == 0 };
    is_done || (0..len).step_by(4096).all(touch)
}

/// Gives the pages back to the system, for every process.
///
/// # Safety
/// The range is in a shared mapping that the caller owns, starts at a page, and is valid as zeros.
pub(super) unsafe fn release(start: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(start.cast(), len, libc::MADV_REMOVE) };
}

/// # Safety
/// The range is a mapping that the caller owns, and no forked child touches it.
pub(super) unsafe fn hide_from_children(start: *mut libc::c_void, len: usize) {
    // SAFETY: the advice changes nothing in this process.
    unsafe { libc::madvise(start, len, libc::MADV_DONTFORK) };
}

/// Has a forked child find the value zeroed. It must have started as zeros, which puts it in anonymous
/// memory.
///
/// # Safety
/// All zeros is a valid `T`.
pub unsafe fn zero_in_children<T>(alone: &'static super::Alone<T>) {
    // SAFETY: the advice covers only the value and its padding, and changes nothing in this process.
    unsafe {
        let len = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        if let Some(start) = alone.page(len) {
            libc::madvise(start.cast_mut().cast(), len, libc::MADV_WIPEONFORK);
        }
    }
}

/// Sleeps while `word` holds `expected`, until [`wake`] in any process or the timeout.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Duration) {
    // SAFETY: all zeros is a valid `timespec`, and both pointers outlive the call.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (time.tv_sec, time.tv_nsec) = (timeout.as_secs() as _, timeout.subsec_nanos() as _);
        libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, &raw const time);
    }
}

pub(crate) fn wake(word: &AtomicU32) {
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

pub fn thread_id() -> u64 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

/// Writes the calling thread's name, ended by a zero byte.
pub fn thread_name(name: &mut [u8; 64]) {
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
}

/// A new thread has its parent's name until it first runs, and would be counted as the application's.
pub(crate) fn name_thread(thread: libc::pthread_t, name: &str) {
    // SAFETY: the thread has not been joined, and the name is a string.
    let _ =
        CString::new(name).map(|name| unsafe { libc::pthread_setname_np(thread, name.as_ptr()) });
}

/// Two system calls. `getrusage` has a CPU time too, but one that moves only at the scheduler's tick.
///
/// The clock comes first: reading it can end the thread's time slice, and the counts then show that.
pub fn thread_usage() -> Option<super::ThreadUsage> {
    /// The C libraries of some targets have no name for it.
    const RUSAGE_THREAD: libc::c_int = 1;
    let cpu_ns = crate::clock::thread_cpu_ns();
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it.
    let used = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        (libc::getrusage(RUSAGE_THREAD, &mut used) == 0 && cpu_ns > 0).then_some(used)?
    };
    let counts = [used.ru_nvcsw, used.ru_nivcsw, used.ru_minflt, used.ru_majflt];
    let kernel_us = (used.ru_stime.tv_sec as u32)
        .wrapping_mul(1_000_000)
        .wrapping_add(used.ru_stime.tv_usec as u32);
    Some(super::ThreadUsage { cpu_ns, counts: counts.map(|count| count as u32), kernel_us })
}

/// A number that all copies of the recorder in a program agree on, and that `exec` changes.
pub fn image_id() -> u32 {
    // SAFETY: where `AT_RANDOM` is present it points to 16 bytes that live as long as the process.
    let random = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]).as_ref() };
    // The same bytes seed the stack protector, so only a short digest of them leaves the process.
    random.map_or(0, |random| crc32fast::hash(random) & 0xf_ffff)
}

/// Whether the program has more rights than the user who chose its environment.
pub fn is_privileged() -> bool {
    // SAFETY: the call reads only the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}
