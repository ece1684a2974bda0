//! Bytes that are appended, and read back in any order. The first few megabytes need no file.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;

use positioned_io::ReadAt;

const MEMORY_LEN: usize = 4 << 20;

#[derive(Default)]
pub(super) struct SpillFile {
    /// It has no name, so nothing is left of it however the process ends.
    file: Option<File>,
    file_len: u64,
    /// The bytes that come after those in the file.
    tail: Vec<u8>,
}

impl SpillFile {
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        if self.tail.len() + bytes.len() > MEMORY_LEN {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
            self.file.insert(file).write_all(&self.tail)?;
            self.file_len += self.tail.len() as u64;
            self.tail.clear();
        }
        let start = self.file_len + self.tail.len() as u64;
        self.tail.extend_from_slice(bytes);
        Ok(start..start + bytes.len() as u64)
    }

    /// Replaces `out` with the bytes of one earlier `append`.
    pub(super) fn read(&self, place: &Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        out.resize((place.end - place.start) as usize, 0);
        match self.file.as_ref().filter(|_| place.start < self.file_len) {
            Some(file) => file.read_exact_at(place.start, out),
            None => self.tail.read_exact_at(place.start - self.file_len, out),
        }
    }
}
