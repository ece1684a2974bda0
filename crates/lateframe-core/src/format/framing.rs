//! The file header, and the frame around each block.
//!
//! ```text
//! file header   89 'L' 'F' 'T' 0d 0a 1a 0a   version: u32   CRC-32 of those 12 bytes
//! block         b7 'l'   CRC-32 of all that follows   payload length: u16   kind: u8   payload
//! ```
//!
//! After damage a reader looks for the next sync word whose checksum holds.

use super::block::{Block, SUMMARY_LEN};
use super::field::{Field, Malformed, Output};

/// The format version that this release writes, and the newest that it reads.
pub const VERSION: u32 = 1;
pub const FILE_HEADER_LEN: usize = 16;
pub const BLOCK_HEADER_LEN: usize = 9;
pub const BLOCK_SYNC: [u8; 2] = [0xb7, b'l'];
pub const MAX_BLOCK_LEN: usize = BLOCK_HEADER_LEN + u16::MAX as usize;

/// As in PNG, the high bit and both line ends show a transfer in text mode.
const MAGIC: [u8; 8] = *b"\x89LFT\r\n\x1a\n";

/// Why a file does not start as a trace that this release reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderError {
    Foreign,
    /// The signature is there, but the file ends inside the header.
    Cut,
    /// The signature is there, but the checksum is wrong. Holds the version that it claims.
    Damaged(u32),
    Version(u32),
}

/// The first bytes of a trace of this `version`.
pub fn file_header(version: u32) -> [u8; FILE_HEADER_LEN] {
    let mut header = [0; FILE_HEADER_LEN];
    header[..8].copy_from_slice(&MAGIC);
    header[8..12].copy_from_slice(&version.to_le_bytes());
    let checksum = crc32fast::hash(&header[..12]);
    header[12..].copy_from_slice(&checksum.to_le_bytes());
    header
}

/// Checks the first bytes of a file, which may be fewer than a header.
pub fn check_file_header(start: &[u8]) -> Result<(), HeaderError> {
    if start.iter().zip(MAGIC).any(|(&found, expected)| found != expected) {
        return Err(HeaderError::Foreign);
    }
    let header: &[u8; FILE_HEADER_LEN] = start.first_chunk().ok_or(HeaderError::Cut)?;
    let version = u32::from_le_bytes([header[8], header[9], header[10], header[11]]);
    match version {
        _ if *header != file_header(version) => Err(HeaderError::Damaged(version)),
        VERSION => Ok(()),
        _ => Err(HeaderError::Version(version)),
    }
}

/// The whole length that the block at the start of `bytes` claims, if a block may start there.
pub fn block_len(bytes: &[u8]) -> Option<usize> {
    let &[first, second, _, _, _, _, low, high, _] = bytes.first_chunk::<BLOCK_HEADER_LEN>()?;
    ([first, second] == BLOCK_SYNC)
        .then(|| BLOCK_HEADER_LEN + usize::from(u16::from_le_bytes([low, high])))
}

impl<'a> Block<'a> {
    /// Writes the framed block at the start of `buffer` and returns its length, if it fits.
    pub fn encode(&self, buffer: &mut [u8]) -> Option<usize> {
        let len = self.encoded_len();
        let payload_len = u16::try_from(len - BLOCK_HEADER_LEN).ok()?;
        let (head, checked) = buffer.get_mut(..len)?.split_first_chunk_mut::<6>()?;
        let mut out = Output::new(checked);
        out.bytes(&payload_len.to_le_bytes());
        out.byte(self.kind());
        self.put_fields(&mut out);
        while out.len() + head.len() < len {
            out.byte(0);
        }
        head[..2].copy_from_slice(&BLOCK_SYNC);
        head[2..].copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
        Some(len)
    }

    /// How many bytes [`Block::encode`] writes.
    pub fn encoded_len(&self) -> usize {
        let mut counter = Output::new(&mut []);
        self.put_fields(&mut counter);
        let least = if matches!(self, Self::Summary { .. }) { SUMMARY_LEN } else { 0 };
        least.max(BLOCK_HEADER_LEN + counter.len())
    }

    /// Blocks are few and of many kinds, so their code is kept small.
    #[inline(never)]
    pub(super) fn put_field(field: &impl Field<'a>, out: &mut Output) {
        field.put(out);
    }

    /// Checks and decodes the block at the start of `bytes`, and gives its length.
    pub fn decode(bytes: &'a [u8]) -> Result<(Self, usize), Malformed> {
        let block = block_len(bytes).and_then(|len| bytes.get(..len)).ok_or(Malformed)?;
        let (head, checked) = block.split_first_chunk::<6>().ok_or(Malformed)?;
        let ([_, _, kind], payload) = checked.split_first_chunk().ok_or(Malformed)?;
        if head[2..] != crc32fast::hash(checked).to_le_bytes() {
            return Err(Malformed);
        }
        Ok((Self::take_fields(*kind, payload)?, block.len()))
    }
}
