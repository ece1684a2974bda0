//! File operations that never allocate, for a forked child that may be in a signal handler.

use std::ffi::CStr;
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::check;

/// A path that ends in a zero byte.
pub(crate) struct StackPath([u8; 512]);

impl StackPath {
    pub(crate) fn new(folder: &Path, name: fmt::Arguments) -> io::Result<Self> {
        let mut bytes = [0; 512];
        let mut free = &mut bytes[..511];
        free.write_all(folder.as_os_str().as_bytes())
            .and_then(|()| write!(free, "/{name}"))
            .map_err(|_| io::Error::from_raw_os_error(libc::ENAMETOOLONG))?;
        Ok(Self(bytes))
    }

    fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    /// Creates a file that only this user can open.
    pub(crate) fn create(&self) -> io::Result<File> {
        self.open_with(libc::O_CREAT | libc::O_EXCL)
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        self.open_with(libc::O_NOFOLLOW)
    }

    fn open_with(&self, flags: libc::c_int) -> io::Result<File> {
        let flags = flags | libc::O_RDWR | libc::O_CLOEXEC;
        // SAFETY: the path ends in a zero byte, and nothing else owns the new descriptor.
        unsafe { Ok(File::from_raw_fd(check(libc::open(self.as_c_str().as_ptr(), flags, 0o600))?)) }
    }

    pub(crate) fn remove(&self) {
        // SAFETY: the path ends in a zero byte.
        unsafe { libc::unlink(self.as_c_str().as_ptr()) };
    }
}
