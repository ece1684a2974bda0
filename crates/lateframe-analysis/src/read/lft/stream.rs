//! Puts one stream's chunks back together from their pieces, one at a time.

use std::io;

use lateframe_core::format::{Record, Records, Ticks};

use super::clock::Segment;
use super::index::Piece;
use super::input::Input;

/// Pieces never make a chunk longer than this.
const MAX_CHUNK_LEN: usize = 1 << 16;

/// A place in a stream.
pub(super) struct Stream<'a> {
    pieces: &'a [Piece],
    sequence: Option<u32>,
    pub(super) chunk: Vec<u8>,
    /// How much of `chunk` has been decoded.
    pub(super) position: usize,
    /// The time of the last record decoded.
    pub(super) ticks: Ticks,
    pub(super) segment: Segment,
    /// Chunks are missing before this one.
    pub(super) after_gap: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(pieces: &'a [Piece]) -> Self {
        Self {
            pieces,
            sequence: None,
            chunk: Vec::new(),
            position: 0,
            ticks: Ticks(0),
            segment: Segment::default(),
            after_gap: false,
        }
    }

    /// Loads the next chunk that has its start. False at the end of the stream.
    pub(super) fn next_chunk(&mut self, input: &Input) -> io::Result<bool> {
        (self.position, self.ticks) = (0, Ticks(0));
        while let Some(pieces) = self.pieces.chunk_by(|a, b| a.sequence == b.sequence).next() {
            self.pieces = &self.pieces[pieces.len()..];
            self.chunk.clear();
            // Pieces overlap where a drain was killed, or a pool was read while it was running.
            for piece in pieces {
                let (start, end) =
                    (piece.offset as usize, piece.offset as usize + piece.len as usize);
                let have = self.chunk.len();
                if start <= have && have < end && end <= MAX_CHUNK_LEN {
                    input.read(
                        piece.position + (have - start) as u64,
                        end - have,
                        &mut self.chunk,
                    )?;
                }
            }
            if matches!(Records::new(&self.chunk).next(), Some(Ok((_, Record::Start { .. })))) {
                let sequence = pieces[0].sequence;
                self.after_gap = sequence != self.sequence.map_or(0, |last| last + 1);
                self.sequence = Some(sequence);
                return Ok(true);
            }
        }
        self.chunk = Vec::new();
        Ok(false)
    }
}
