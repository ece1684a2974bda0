//! Blocks gathered for one write.

use std::ops::Deref;

use lateframe_core::format::{Block, Totals};

/// Unlike a `Vec`, it does not zero again the memory that it reuses.
#[derive(Default)]
pub(crate) struct Batch {
    bytes: Vec<u8>,
    len: usize,
}

impl Batch {
    pub(crate) fn push(&mut self, block: &Block) {
        block.encode(self.extend(block.encoded_len()));
    }

    pub(crate) fn push_summary(&mut self, offset: u64, closed: bool, totals: Totals) {
        self.push(&Block::Summary { offset, closed, totals });
    }

    pub(crate) fn push_encoded(&mut self, bytes: &[u8]) {
        self.extend(bytes.len()).copy_from_slice(bytes);
    }

    pub(crate) fn push_all_but_events(&mut self, mut blocks: &[u8]) {
        while let Ok((block, len)) = Block::decode(blocks) {
            (!matches!(block, Block::Events { .. })).then(|| self.push_encoded(&blocks[..len]));
            blocks = &blocks[len..];
        }
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub(crate) fn into_vec(mut self) -> Vec<u8> {
        self.bytes.truncate(self.len);
        self.bytes
    }

    fn extend(&mut self, by: usize) -> &mut [u8] {
        let start = self.len;
        self.len += by;
        self.bytes.resize(self.bytes.len().max(self.len), 0);
        &mut self.bytes[start..self.len]
    }
}

impl Deref for Batch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
