//! A file mapped for sharing between processes.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;

use super::platform;

/// It also keeps the file's lock, if any, until it is dropped or the process ends. On Linux that
/// takes no descriptor, so an application that closes all of its descriptors does no harm.
pub(crate) struct Mapping {
    start: *mut libc::c_void,
    len: usize,
    _file: Option<File>,
}

// SAFETY: the type hands out only a raw pointer, and unmaps once.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

impl Mapping {
    pub(crate) fn new(file: File, len: usize) -> io::Result<Self> {
        if file.metadata()?.len() < len as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // SAFETY: the system picks an unused range.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, READ_WRITE, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start, len, _file: (!platform::MAPPING_KEEPS_LOCK).then_some(file) })
    }

    /// Aligned to a page, and valid for the length given until the mapping is dropped.
    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start.cast()
    }

    /// Takes the page faults now, and not in the middle of a span.
    ///
    /// # Safety
    /// The mapping is all zeros, and nothing else uses it yet.
    pub(crate) unsafe fn prefault(&self) {
        // SAFETY: every write is in range, and stores the zero that is already there.
        unsafe {
            if !platform::populate(self.start, self.len) {
                (0..self.len).step_by(4096).for_each(|at| self.start().add(at).write_volatile(0));
            }
        }
    }

    /// Keeps forked children from pinning the file and its lock.
    ///
    /// # Safety
    /// No forked child uses or drops this mapping.
    pub(crate) unsafe fn hide_from_children(&self) {
        // SAFETY: the caller's promise.
        unsafe { platform::hide_from_children(self.start, self.len) }
    }

    /// Lets go of the file, and leaves private zeros for any thread that is still writing here.
    ///
    /// # Safety
    /// Everything in the mapping is valid as zeros.
    pub(crate) unsafe fn detach(&self) {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED | libc::MAP_NORESERVE;
        // SAFETY: the range is ours, and stays readable and writable throughout.
        unsafe { libc::mmap(self.start, self.len, READ_WRITE, flags, -1, 0) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and what borrowed from it has ended.
        unsafe { libc::munmap(self.start, self.len) };
    }
}
