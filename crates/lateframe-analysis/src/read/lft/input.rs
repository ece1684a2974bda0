//! The bytes of a trace: its file, and after that what was left in its pools.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

/// Why the end of the trace came from its pools.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Completion {
    StillRunning,
    Killed,
}

pub(super) struct Input {
    file: Mutex<File>,
    file_len: u64,
    leftovers: Vec<u8>,
    pub(super) completion: Option<Completion>,
    /// Why pools that are there could not be read.
    pub(super) pool_error: Option<io::Error>,
}

impl Input {
    pub(super) fn new(file: File) -> io::Result<Self> {
        #[cfg(unix)]
        let pool_error = match lateframe_pool::Leftovers::of(&file) {
            Ok(Some(found)) => {
                let completion =
                    if found.running { Completion::StillRunning } else { Completion::Killed };
                return Ok(Self {
                    file: file.into(),
                    file_len: found.trace_len,
                    leftovers: found.blocks,
                    completion: Some(completion),
                    pool_error: None,
                });
            }
            other => other.err(),
        };
        #[cfg(not(unix))]
        let pool_error = None;
        let file_len = file.metadata()?.len();
        Ok(Self {
            file: file.into(),
            file_len,
            leftovers: Vec::new(),
            completion: None,
            pool_error,
        })
    }

    pub(super) fn len(&self) -> u64 {
        self.file_len + self.leftovers.len() as u64
    }

    /// Appends up to `len` bytes from `position` to `out`.
    pub(super) fn read(&self, position: u64, len: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let end = self.len().min(position + len as u64);
        let from_file = end.min(self.file_len).saturating_sub(position) as usize;
        if from_file > 0 {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(position))?;
            let filled = out.len();
            out.resize(filled + from_file, 0);
            file.read_exact(&mut out[filled..])?;
        }
        let in_leftovers = |at: u64| at.min(end).saturating_sub(self.file_len) as usize;
        out.extend_from_slice(&self.leftovers[in_leftovers(position)..in_leftovers(end)]);
        Ok(())
    }
}
