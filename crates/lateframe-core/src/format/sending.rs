//! Writes a `Board` block to a sink, with no buffer to put it together in.

use super::framing::BLOCK_SYNC;

const BOARD: u8 = 15;

/// The checksum of zlib, a bit at a time. A table would take a quarter of a small board's budget.
pub(super) fn checksum(sum: u32, bytes: &[u8]) -> u32 {
    let bit = |sum: u32, _| sum >> 1 ^ 0xedb8_8320 & (sum & 1).wrapping_neg();
    bytes.iter().fold(sum, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), bit))
}

/// `numbers` are the fields before the bytes, which are `pieces` one after the other.
pub fn send_board_block(numbers: [u32; 3], pieces: [&[u8]; 2], sink: &mut dyn FnMut(&[u8])) {
    let bytes_len = pieces[0].len() + pieces[1].len();
    let (mut head, mut len) = ([0; 32], 9);
    for mut number in numbers.into_iter().chain([bytes_len as u32]) {
        while let Some(place) = head.get_mut(len) {
            (*place, len) = (number as u8 & 0x7f | if number < 0x80 { 0 } else { 0x80 }, len + 1);
            number >>= 7;
            if number == 0 {
                break;
            }
        }
    }
    let Ok(payload_len) = u16::try_from(len - 9 + bytes_len) else { return };
    ([head[0], head[1]], [head[6], head[7]], head[8]) =
        (BLOCK_SYNC, payload_len.to_le_bytes(), BOARD);
    let sum = pieces.into_iter().fold(checksum(!0, head.get(6..len).unwrap_or_default()), checksum);
    [head[2], head[3], head[4], head[5]] = (!sum).to_le_bytes();
    [head.get(..len).unwrap_or_default(), pieces[0], pieces[1]]
        .into_iter()
        .filter(|it| !it.is_empty())
        .for_each(sink);
}
