//! Reads another process's memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// It stays with the program that it was opened for, whatever later gets that process's id.
pub(in crate::linux) struct Memory(File);

impl Memory {
    pub(super) fn open(pid: u32) -> Option<Self> {
        File::open(format!("/proc/{pid}/mem")).ok().map(Self)
    }

    /// As many of the bytes as can be read.
    pub(super) fn bytes(&self, address: u64, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        let len = self.0.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(len);
        bytes
    }

    pub(in crate::linux) fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_ne_bytes(bytes))
    }
}

pub(super) fn word_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}
