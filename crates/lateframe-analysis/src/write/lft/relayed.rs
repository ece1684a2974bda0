//! Chooses how much of the remote domains' logs a sifted trace keeps.
//!
//! A log arrives long after the frames that it is about, so it is kept by age alone. Its own counts
//! tell a reader how many events came before what is left.

use std::io;

use lateframe_core::format::{Block, Record};

use crate::model::Time;
use crate::read::Raw;

/// What a record takes besides the bytes that it carries.
const OVERHEAD: u64 = 10;

/// The time from which all that was relayed takes at most `len` bytes.
pub(super) fn kept_from(raw: Raw, len: u64) -> io::Result<Time> {
    let (mut has_links, mut pieces) = (false, Vec::new());
    raw.blocks(|block, _| has_links |= matches!(block, Block::Remote { .. }))?;
    for stream in raw.streams().filter(|_| has_links) {
        stream.records(|_, time, record, _| {
            if let Record::Relayed { bytes, .. } = record {
                pieces.push((time, bytes.len() as u64 + OVERHEAD));
            }
        })?;
    }
    pieces.sort_unstable();
    let mut total = 0;
    let kept = pieces.iter().rev().take_while(|(_, own)| {
        total += own;
        total <= len
    });
    Ok(kept.last().map_or(Time::MAX, |&(time, _)| time))
}
