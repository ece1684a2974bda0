//! A file or a segment, mapped for sharing between processes.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr;

use super::platform;

/// It also keeps the file's lock, if any, until it is dropped or the process ends. On Linux that
/// takes no descriptor, so an application that closes all of its descriptors does no harm.
pub(crate) struct Mapping {
    start: *mut libc::c_void,
    len: usize,
    is_segment: bool,
    _file: Option<File>,
}

// SAFETY: the type hands out only a raw pointer, and unmaps once.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

fn page_len() -> usize {
    // SAFETY: the call touches no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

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
        let _file = (!platform::MAPPING_KEEPS_LOCK).then_some(file);
        Ok(Self { start, len, is_segment: false, _file })
    }

    /// # Safety
    /// The range is one that `shmat` has just given.
    #[cfg(target_os = "linux")]
    pub(super) unsafe fn of_segment(start: *mut libc::c_void, len: usize) -> Self {
        Self { start, len, is_segment: true, _file: None }
    }

    /// Aligned to a page, and valid for the length given until the mapping is dropped.
    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start.cast()
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Readies `range` for use, and takes its page faults now and not in the middle of a span.
    /// False where a file has no room for it.
    pub(crate) fn populate(&self, range: Range<usize>) -> bool {
        // A segment's page cannot fail, and one fault costs less than the call.
        if self.is_segment && range.len() <= 4096 {
            return true;
        }
        let (_errno, start) = (super::KeptErrno::new(), range.start / page_len() * page_len());
        let len = range.end.min(self.len).saturating_sub(start);
        // SAFETY: the range is ours, and starts at a page.
        let is_done = unsafe { platform::populate(self.start().wrapping_add(start), len) };
        is_done || self.is_segment
    }

    /// Gives back all but its first page, in every process.
    ///
    /// # Safety
    /// Everything in the mapping is valid as zeros.
    pub(crate) unsafe fn release(&self) {
        let kept = page_len().min(self.len);
        // SAFETY: the caller's promise.
        unsafe { platform::release(self.start().add(kept), self.len - kept) }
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
