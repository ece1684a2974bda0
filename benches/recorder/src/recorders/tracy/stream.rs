//! Counts the zones in what a Tracy client sent.
//!
//! The stream is a series of LZ4 blocks, each after its 32-bit length, and each free to refer to
//! the 64 KiB of output before it. A block holds whole items: a type byte and a payload, whose size
//! is fixed except for strings. Types and sizes are those of `TracyQueue.hpp` in
//! tracy-client-sys; only those that this benchmark's client sends are listed.

use anyhow::{Context, Result, bail};

/// Tracy renumbers its items between releases, and the handshake holds it to this one.
pub const PROTOCOL_VERSION: u32 = 83;

const BLOCK_BYTES: usize = 256 * 1024;
const WINDOW_BYTES: usize = 64 * 1024;
const ZONE_ENDS: [u8; 3] = [25, 26, 27];

pub fn count_zones(mut stream: &[u8]) -> Result<u64> {
    let mut block = vec![0; BLOCK_BYTES];
    let mut window = Vec::new();
    let mut zones = 0;
    while let Some((length, rest)) = stream.split_first_chunk() {
        let (compressed, rest) = rest
            .split_at_checked(u32::from_le_bytes(*length) as usize)
            .context("Tracy's stream stops inside a block")?;
        let size = lz4_flex::block::decompress_into_with_dict(compressed, &mut block, &window)?;
        zones += count_zone_ends(&block[..size])?;
        window.extend_from_slice(&block[..size]);
        window.drain(..window.len().saturating_sub(WINDOW_BYTES));
        stream = rest;
    }
    Ok(zones)
}

fn count_zone_ends(mut items: &[u8]) -> Result<u64> {
    let mut ends = 0;
    while let Some(&kind) = items.first() {
        let byte = |index: usize| usize::from(items.get(index).copied().unwrap_or(0));
        let size = match kind {
            2 => 10,                                  // Message
            3 => 13,                                  // MessageColor
            19 => 17,                                 // ZoneBegin
            20 => 13,                                 // ZoneBegin32
            21 => 11,                                 // ZoneBegin16
            25 => 9,                                  // ZoneEnd
            26 => 5,                                  // ZoneEnd32
            27 => 3,                                  // ZoneEnd16
            74 => 1,                                  // KeepAlive
            75 => 5,                                  // ThreadContext
            91 => 17,                                 // MessageLiteral
            92 => 20,                                 // MessageLiteralColor
            97 => 13,                                 // SysTimeReport
            98 => 25,                                 // SysPowerReport
            111 => 17,                                // CpuTopology
            112 => 3 + 256 + byte(1) + 256 * byte(2), // SingleStringData
            114 => 2 + byte(1),                       // SingleStringData8
            117 => 9,                                 // ThreadGroupHint
            _ => bail!("Tracy sent an item of type {kind}, whose size the consumer does not know"),
        };
        ends += u64::from(ZONE_ENDS.contains(&kind));
        items = items.get(size..).context("a Tracy block stops inside an item")?;
    }
    Ok(ends)
}
