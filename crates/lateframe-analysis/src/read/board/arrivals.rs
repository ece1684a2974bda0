//! Takes whole blocks from bytes that arrive in pieces, as they are or as hex lines in a log.

use lateframe_core::format::{Block, MAX_BLOCK_LEN};

use super::stream::hex_bytes;
use crate::read::lft;

/// Only this much at the end of a longer line is read.
const LONGEST_LINE: usize = 1 << 16;

/// A `Board` block.
pub(super) struct Arrival {
    pub(super) core: u32,
    pub(super) boot: u32,
    pub(super) section: u32,
    pub(super) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Arrivals {
    /// The first block decides.
    is_text: Option<bool>,
    /// What has come since the last whole block, by each of the two readings.
    binary: Vec<u8>,
    decoded: Vec<u8>,
    /// The line that has yet to end, and how many bytes have been decoded from it.
    line: Vec<u8>,
    line_bytes: usize,
}

impl Arrivals {
    pub(super) fn has_had_block(&self) -> bool {
        self.is_text.is_some()
    }

    /// The blocks that `bytes` complete.
    pub(super) fn add(&mut self, bytes: &[u8]) -> Vec<Arrival> {
        let mut found = Vec::new();
        if self.is_text != Some(false) {
            self.decode(bytes);
            found = take_blocks(&mut self.decoded);
            self.is_text = self.is_text.or((!found.is_empty()).then_some(true));
        }
        if self.is_text != Some(true) {
            self.binary.extend_from_slice(bytes);
            found = take_blocks(&mut self.binary);
            self.is_text = self.is_text.or((!found.is_empty()).then_some(false));
        }
        found
    }

    fn decode(&mut self, bytes: &[u8]) {
        // Without its zeros, a log in UTF-16 has the same hex lines as one in ASCII.
        self.line.extend(bytes.iter().filter(|&&byte| byte != 0));
        let ended =
            self.line.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |at| at + 1);
        let start = ended.max(self.line.len().saturating_sub(LONGEST_LINE));
        let line = self.line[start..].to_vec();
        let all = hex_bytes(std::mem::replace(&mut self.line, line.clone()));
        self.decoded.extend(all.iter().skip(self.line_bytes));
        self.line_bytes = hex_bytes(line).len();
    }
}

/// Leaves only what may be the start of a further block.
fn take_blocks(pending: &mut Vec<u8>) -> Vec<Arrival> {
    let (mut found, mut used) = (Vec::new(), 0);
    lft::for_each_block(pending, |block, range| {
        used = range.end as usize;
        if let Block::Board { core, boot, section, bytes } = block {
            found.push(Arrival { core, boot, section, bytes: bytes.into() });
        }
    });
    pending.drain(..used.max(pending.len().saturating_sub(MAX_BLOCK_LEN)));
    found
}
