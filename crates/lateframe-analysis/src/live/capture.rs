//! Reads what is new in a file that a board's bytes are being appended to.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::SystemTime;

use super::{BoardMonitor, Update};

/// An update reads at most this much, at the file's end.
const MOST_LEN: u64 = 4 << 20;

pub(super) struct Capture {
    pub(super) monitor: BoardMonitor,
    inode: u64,
    read_len: u64,
}

impl Capture {
    pub(super) fn new(file: &File, most_detailed: usize) -> io::Result<Self> {
        let inode = file.metadata()?.ino();
        Ok(Self { monitor: BoardMonitor::new(most_detailed), inode, read_len: 0 })
    }

    /// False once the file has been replaced or emptied.
    pub(super) fn is_of(&self, file: &File) -> io::Result<bool> {
        file.metadata().map(|found| found.ino() == self.inode && found.len() >= self.read_len)
    }

    pub(super) fn update(&mut self, file: &File) -> io::Result<Vec<Update>> {
        let found = file.metadata()?;
        let from = self.read_len.max(found.len().saturating_sub(MOST_LEN));
        let mut bytes = vec![0; found.len().saturating_sub(from) as usize];
        file.read_exact_at(&mut bytes, from)?;
        self.read_len = from + bytes.len() as u64;
        // The file may be on a machine whose clock is ahead.
        let now = SystemTime::now();
        Ok(self.monitor.update(&bytes, found.modified()?.min(now), now))
    }
}
