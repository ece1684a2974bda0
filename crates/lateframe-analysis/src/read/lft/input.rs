//! The bytes of a trace: its file, and after that what was left in its pools.

use std::fs::File;
use std::io;

use positioned_io::ReadAt;

/// Why the end of the trace came from its pools.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Completion {
    StillRunning,
    Killed,
}

pub(in crate::read) struct Input {
    file: Option<File>,
    file_len: u64,
    leftovers: Vec<u8>,
    pub(super) completion: Option<Completion>,
    /// Why pools that are there could not be read.
    pub(super) pool_error: Option<io::Error>,
}

impl Input {
    pub(in crate::read) fn new(file: File) -> io::Result<Self> {
        #[cfg(unix)]
        let pool_error = match lateframe_pool::Leftovers::of(&file) {
            Ok(Some(found)) => {
                let completion =
                    Some(if found.running { Completion::StillRunning } else { Completion::Killed });
                return Ok(Self {
                    completion,
                    ..Self::joined(Some(file), found.trace_len, found.blocks)
                });
            }
            other => other.err(),
        };
        #[cfg(not(unix))]
        let pool_error = None;
        let file_len = file.metadata()?.len();
        Ok(Self { pool_error, ..Self::joined(Some(file), file_len, Vec::new()) })
    }

    /// The first `file_len` bytes of `file`, and then `leftovers`.
    pub(in crate::read) fn joined(file: Option<File>, file_len: u64, leftovers: Vec<u8>) -> Self {
        Self { file, file_len, leftovers, completion: None, pool_error: None }
    }

    pub(super) fn len(&self) -> u64 {
        self.file_len + self.leftovers.len() as u64
    }

    /// Appends up to `len` bytes from `position` to `out`.
    pub(super) fn read(&self, position: u64, len: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let end = self.len().min(position + len as u64);
        let from_file = end.min(self.file_len).saturating_sub(position) as usize;
        if let Some(file) = self.file.as_ref().filter(|_| from_file > 0) {
            let filled = out.len();
            out.resize(filled + from_file, 0);
            file.read_exact_at(position, &mut out[filled..])?;
        }
        let in_leftovers = |at: u64| at.min(end).saturating_sub(self.file_len) as usize;
        out.extend_from_slice(&self.leftovers[in_leftovers(position)..in_leftovers(end)]);
        Ok(())
    }
}
