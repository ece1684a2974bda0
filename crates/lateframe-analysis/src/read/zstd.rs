//! Reads Zstandard's frames one after another, and all the whole blocks of one that is cut off.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// A block that is empty and the last of its frame, and room for a checksum.
const LAST_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

pub(super) struct Decoder<R> {
    input: R,
    frame: FrameDecoder,
    is_cut: bool,
}

impl<R: BufRead> Decoder<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, frame: FrameDecoder::new(), is_cut: false }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let result = match self.frame.is_finished() {
            true => self.frame.reset(&mut self.input),
            false => self
                .frame
                .decode_blocks(&mut self.input, BlockDecodingStrategy::UptoBlocks(1))
                .map(drop),
        };
        match result {
            Ok(()) => Ok(()),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink()).map(drop)
            }
            // The decoder holds a window of its output back until its frame ends.
            Err(_) if self.input.fill_buf()?.is_empty() => {
                self.is_cut = true;
                _ = self.frame.decode_blocks(&LAST_BLOCK[..], BlockDecodingStrategy::All);
                Ok(())
            }
            Err(cause) => {
                let problem =
                    format!("Zstandard gave \"{cause}\"; try `zstd -d --long=31` on it first");
                Err(io::Error::new(io::ErrorKind::InvalidData, problem))
            }
        }
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if self.is_cut {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if self.frame.is_finished() {
                if self
                    .frame
                    .get_checksum_from_data()
                    .is_some_and(|it| Some(it) != self.frame.get_calculated_checksum())
                {
                    return Err(io::Error::new(
                        io::ErrorKind::InvalidData,
                        "its checksum is wrong",
                    ));
                }
                if self.input.fill_buf()?.is_empty() {
                    return Ok(0);
                }
            }
            self.decode_more()?;
        }
        self.frame.read(buffer)
    }
}
