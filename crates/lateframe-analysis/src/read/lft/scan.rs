//! Checks every block of a file, and steps over damage.

use std::io;
use std::ops::Range;

use lateframe_core::format::{BLOCK_SYNC, Block, FILE_HEADER_LEN, MAX_BLOCK_LEN, block_len};

use super::input::Input;
use crate::read::progress::Task;

const WINDOW_LEN: usize = 256 << 10;
/// Noise has a false sync word every 64 KiB or so. A file made of them would take hours to
/// checksum, so the scan ends after checking this many times the file's length in vain.
const WASTE_FACTOR: u64 = 8;

/// An intact block.
pub(super) struct Found<'a> {
    pub(super) block: Block<'a>,
    pub(super) bytes: &'a [u8],
    position: u64,
}

impl Found<'_> {
    pub(super) fn range(&self) -> Range<u64> {
        self.position..self.position + self.bytes.len() as u64
    }

    /// Where in the file one of the block's fields lies.
    pub(super) fn position_of(&self, field: &[u8]) -> u64 {
        self.position + (field.as_ptr().addr() - self.bytes.as_ptr().addr()) as u64
    }
}

/// Calls `visit` with each intact block, and returns the ranges in between.
pub(super) fn scan(
    input: &Input,
    task: &Task,
    mut visit: impl FnMut(&Found),
) -> io::Result<Vec<Range<u64>>> {
    let mut damage: Vec<Range<u64>> = Vec::new();
    let mut waste_left = input.len().saturating_mul(WASTE_FACTOR).max(64 << 20);
    let mut window = Vec::new();
    let mut position = FILE_HEADER_LEN as u64;
    let mut window_start = position;
    while position < input.len() {
        let window_end = window_start + window.len() as u64;
        if window_end - position < MAX_BLOCK_LEN as u64 && window_end < input.len() {
            window.drain(..(position - window_start) as usize);
            window_start = position;
            input.read(window_end, WINDOW_LEN, &mut window)?;
            task.advance(WINDOW_LEN);
        }
        let rest = &window[(position - window_start) as usize..];
        if let Ok((block, len)) = Block::decode(rest) {
            visit(&Found { block, bytes: &rest[..len], position });
            position += len as u64;
            continue;
        }
        waste_left = waste_left.saturating_sub(block_len(rest).unwrap_or(0).min(rest.len()) as u64);
        // The window's last byte may be the first of a sync word.
        let next =
            memchr::memmem::find(&rest[1..], &BLOCK_SYNC).map_or(rest.len() - 1, |at| at + 1);
        let end = if waste_left == 0 { input.len() } else { position + next.max(1) as u64 };
        match damage.last_mut() {
            Some(range) if range.end == position => range.end = end,
            _ => damage.push(position..end),
        }
        position = end;
    }
    Ok(damage)
}
