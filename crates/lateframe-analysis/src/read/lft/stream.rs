//! Puts one stream's chunks back together from their pieces, one at a time.

use std::io;

use lateframe_core::format::{Record, Records, Ticks};

use super::clock::Segment;
use super::index::{Piece, Pieces};
use super::input::Input;

/// Pieces never make a chunk longer than this.
const MAX_CHUNK_LEN: usize = 1 << 16;

/// A place in a stream.
#[derive(Default)]
pub(super) struct Stream<'a> {
    abridged: &'a [Piece],
    abridged_to: Option<(u32, u32)>,
    pieces: &'a [Piece],
    sequence: Option<u32>,
    /// The last recorded chunk that has been loaded or stood for, and its length.
    pub(super) reached: (u32, u32),
    pub(super) chunk: Vec<u8>,
    /// How much of `chunk` has been decoded.
    pub(super) position: usize,
    /// The time of the last record decoded.
    pub(super) ticks: Ticks,
    pub(super) segment: Segment,
    /// The id of the task that its records are of, or 0 for the thread itself.
    pub(super) task: u32,
    /// Chunks are missing before this one.
    pub(super) after_gap: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(pieces: &'a Pieces) -> Self {
        let first = pieces.abridged_to.map_or(0, |(sequence, _)| sequence);
        let rest = &pieces.recorded[pieces.recorded.partition_point(|it| it.sequence < first)..];
        Self {
            abridged: &pieces.abridged,
            abridged_to: pieces.abridged_to,
            sequence: pieces.abridged_to.map(|(sequence, _)| sequence),
            reached: pieces.abridged_to.unwrap_or_default(),
            ..Self::of_chunks(rest)
        }
    }

    pub(super) fn of_chunks(pieces: &'a [Piece]) -> Self {
        Self { pieces, ..Self::default() }
    }

    /// The pieces of each chunk to come. None where the stream was sifted.
    pub(super) fn chunks_ahead(&self) -> impl Iterator<Item = &'a [Piece]> + use<'a> {
        let is_whole = self.abridged.is_empty() && self.abridged_to.is_none();
        self.pieces.chunk_by(|a, b| a.sequence == b.sequence).take_while(move |_| is_whole)
    }

    /// Loads the next chunk that has its start. False at the end of the stream.
    pub(super) fn next_chunk(&mut self, input: &Input) -> io::Result<bool> {
        let last_ticks = std::mem::take(&mut self.ticks);
        (self.position, self.after_gap) = (0, false);
        if let Some(same) = self.abridged.chunk_by(|a, b| a.sequence == b.sequence).next() {
            self.abridged = &self.abridged[same.len()..];
            self.chunk.clear();
            return input
                .read(same[0].position, same[0].len as usize, &mut self.chunk)
                .map(|()| true);
        }
        while let Some(pieces) = self.pieces.chunk_by(|a, b| a.sequence == b.sequence).next() {
            self.pieces = &self.pieces[pieces.len()..];
            self.chunk.clear();
            let sequence = pieces[0].sequence;
            let skipped =
                self.abridged_to.filter(|to| to.0 == sequence).map_or(0, |to| to.1 as usize);
            // Pieces overlap where a drain was killed, or a pool was read while it was running.
            for piece in pieces {
                let (start, end) =
                    (piece.offset as usize, piece.offset as usize + piece.len as usize);
                let have = skipped + self.chunk.len();
                if start <= have && have < end && end <= MAX_CHUNK_LEN {
                    input.read(
                        piece.position + (have - start) as u64,
                        end - have,
                        &mut self.chunk,
                    )?;
                }
            }
            let goes_on = skipped > 0 && !self.chunk.is_empty();
            if goes_on
                || matches!(Records::new(&self.chunk).next(), Some(Ok((_, Record::Start { .. }))))
            {
                self.ticks = if goes_on { last_ticks } else { Ticks(0) };
                self.after_gap = sequence > self.sequence.map_or(0, |last| last.saturating_add(1));
                (self.sequence, self.reached) =
                    (Some(sequence), (sequence, (skipped + self.chunk.len()) as u32));
                return Ok(true);
            }
        }
        self.chunk = Vec::new();
        Ok(false)
    }
}
