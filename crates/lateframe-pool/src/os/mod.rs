//! System calls that `std` lacks. Those that an event can reach do not allocate, so a signal handler
//! may make them.

mod alone;
mod exit;
pub mod forks;
mod lineage;
mod mapping;
mod page;
#[cfg_attr(not(target_os = "linux"), path = "no_segment.rs")]
mod segment;
mod signals;
mod stack_path;

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "posix.rs")]
mod platform;

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

pub use alone::Alone;
pub use exit::{at_exit, before_exit_handlers};
pub(crate) use lineage::{family, process_age_ns};
pub(crate) use mapping::Mapping;
pub use page::Page;
pub(crate) use platform::{MEMORY_FOLDER, allocate, name_thread, wait, wake};
pub use platform::{
    image_id, is_privileged, thread_id, thread_name, thread_usage, zero_in_children,
};
pub use signals::{SignalsBlocked, catch_if_fatal, die_of, is_caught_by, may_be_in_handler};
pub(crate) use stack_path::StackPath;

/// The id of a System V segment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment(pub(crate) u32);

pub(crate) struct Status {
    pub(crate) len: usize,
    /// How many mappings of it there are, in all processes.
    pub(crate) mappings: u64,
    pub(crate) creator: u32,
    /// It has the mode that we give, which lets no other user in.
    /// The process that made it, by its id in this process's namespace.
    pub(crate) creator_pid: u32,
    pub(crate) is_private: bool,
}

/// What a thread has used since it started. The counts wrap.
#[derive(Clone, Copy)]
pub struct ThreadUsage {
    pub cpu_ns: u64,
    /// Voluntary and involuntary context switches, then minor and major page faults.
    pub counts: [u32; 4],
    /// It moves only at the scheduler's tick.
    pub kernel_us: u32,
}

/// Puts this thread's `errno` back when it is dropped, since an event may come between a call and the
/// application's look at that, or in a signal handler.
pub struct KeptErrno(libc::c_int);

impl KeptErrno {
    #[expect(clippy::new_without_default, reason = "it reads the thread's state")]
    pub fn new() -> Self {
        // SAFETY: the pointer is to this thread's `errno`.
        Self(unsafe { *platform::errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *platform::errno_location() = self.0 };
    }
}

fn check(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// `flock`, which `std` lacks on Android.
pub(crate) fn lock(file: &File, operation: libc::c_int) -> io::Result<()> {
    loop {
        // SAFETY: the descriptor is open for the length of the call.
        match check(unsafe { libc::flock(file.as_raw_fd(), operation) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(drop),
        }
    }
}

/// Growing a file past this raises `SIGXFSZ`, which would kill the application.
pub(crate) fn file_size_limit() -> u64 {
    // SAFETY: the call writes only to `limit`.
    soft_limit(|limit| unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, limit) })
}

pub fn address_space_limit() -> u64 {
    // SAFETY: the call writes only to `limit`.
    soft_limit(|limit| unsafe { libc::getrlimit(libc::RLIMIT_AS, limit) })
}

#[allow(clippy::unnecessary_cast)] // The width differs between targets.
fn soft_limit(read: impl FnOnce(&mut libc::rlimit) -> libc::c_int) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    read(&mut limit);
    if limit.rlim_cur == libc::RLIM_INFINITY { u64::MAX } else { limit.rlim_cur as u64 }
}

/// Whether any other holds a lock on `file`.
pub(crate) fn is_locked(file: &File) -> bool {
    let tried = lock(file, libc::LOCK_EX | libc::LOCK_NB);
    let _ = lock(file, libc::LOCK_UN);
    tried.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

#[allow(clippy::unnecessary_cast)] // The widths differ between targets.
pub(crate) fn free_bytes(folder: &CStr) -> io::Result<u64> {
    // SAFETY: all zeros is a valid `statvfs`, and the call writes only to it.
    let space = unsafe {
        let mut space: libc::statvfs = std::mem::zeroed();
        check(libc::statvfs(folder.as_ptr(), &mut space))?;
        space
    };
    // A file system without a size, such as ramfs, reports no blocks at all.
    Ok(if space.f_blocks == 0 { u64::MAX } else { space.f_bavail as u64 * space.f_frsize as u64 })
}

pub(crate) fn user_id() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}
