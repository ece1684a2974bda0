//! Android forbids System V shared memory, and macOS allows a few megabytes of it. `segment.rs`
//! says what each item is for.

use std::io;

use super::{Mapping, Segment, Status};

fn absent<T>() -> io::Result<T> {
    Err(io::Error::from_raw_os_error(libc::ENOENT))
}

impl Segment {
    pub(crate) fn create(_key: u32, _len: usize) -> io::Result<Self> {
        absent()
    }

    pub(crate) fn with_key(_key: u32) -> Option<Self> {
        None
    }

    pub(crate) fn unused() -> Vec<Self> {
        Vec::new()
    }

    pub(crate) fn status(self) -> io::Result<Status> {
        absent()
    }

    pub(crate) fn map(self, _len: usize) -> io::Result<Mapping> {
        absent()
    }

    pub(crate) fn share_with(self, _user: u32) -> io::Result<()> {
        absent()
    }

    pub(crate) fn remove(self) -> io::Result<()> {
        absent()
    }
}
