//! Decompresses gzip and Zstandard, and refuses data that expands as no real trace does.
//!
//! The limit holds for every stretch of the data, so an honest start earns no credit for padding
//! that follows it.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use flate2::bufread::MultiGzDecoder;

use super::zstd;

/// Real traces expand 5 to 35 times. Only bare repetition passes 200, and deflate ends at 1,032.
const GZIP_RATIO: i64 = 200;
/// Zstandard finds repeats that lie much further apart.
const ZSTD_RATIO: i64 = 1000;
/// What any stretch may expand to beyond that ratio, so that a small file is never refused.
const ALLOWANCE: i64 = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a frame to skip, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Counts the bytes that a decoder has used.
struct Counted<R>(BufReader<R>, Rc<Cell<i64>>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| self.1.update(|used| used + len as i64))
    }
}

impl<R: Read> BufRead for Counted<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        self.1.update(|used| used + len as i64);
        self.0.consume(len);
    }
}

pub(super) struct Decoder<'a> {
    inner: Box<dyn Read + 'a>,
    /// The bytes that have gone in since the last read.
    used: Rc<Cell<i64>>,
    ratio: i64,
    /// The command that decompresses it.
    tool: &'static str,
    /// How many more bytes may come out before any more go in.
    credit: i64,
    allowance: i64,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(compression: Compression, input: impl Read + 'a) -> Self {
        Self::with_allowance(compression, input, ALLOWANCE)
    }

    fn with_allowance(compression: Compression, input: impl Read + 'a, allowance: i64) -> Self {
        let used = Rc::default();
        let input = Counted(BufReader::with_capacity(32 << 10, input), Rc::clone(&used));
        let (inner, ratio, tool): (Box<dyn Read>, _, _) = match compression {
            Compression::Gzip => (Box::new(MultiGzDecoder::new(input)), GZIP_RATIO, "gunzip"),
            Compression::Zstd => (Box::new(zstd::Decoder::new(input)), ZSTD_RATIO, "unzstd"),
        };
        Self { inner, used, ratio, tool, credit: allowance, allowance }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { ratio, tool, .. } = *self;
        if self.credit < 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!(
                    "it expands past the limit of {ratio} times its compressed size; if it is a \
                     real trace, decompress it with {tool} first"
                ),
            ));
        }
        let len = self.inner.read(buffer)?;
        self.credit = self.allowance.min(self.credit + self.used.take() * ratio - len as i64);
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;

    use super::*;

    const MIB: usize = 1 << 20;

    /// A member that expands to 1 MiB: `noise` random bytes, and then zeros.
    fn member(noise: usize) -> Vec<u8> {
        let (mut bytes, mut encoder) =
            (vec![0; MIB], GzEncoder::new(vec![], flate2::Compression::best()));
        fastrand::Rng::with_seed(1).fill(&mut bytes[..noise]);
        encoder.write_all(&bytes).unwrap();
        encoder.finish().unwrap()
    }

    /// How many MiB came out under an allowance of 4, and whether that was all.
    fn expand(members: &[u8]) -> (usize, bool) {
        let mut counted =
            Decoder::with_allowance(Compression::Gzip, members, 4 << 20).take(u64::MAX);
        let is_whole = io::copy(&mut counted, &mut io::sink()).is_ok();
        ((u64::MAX - counted.limit()) as usize / MIB, is_whole)
    }

    #[test]
    fn any_amount_within_the_ratio_is_read() {
        let dense = member(4500);
        assert!((170..200).contains(&(MIB / dense.len())));
        assert_eq!(expand(&dense.repeat(10)), (10, true));
    }

    #[test]
    fn a_small_file_may_have_any_ratio() {
        assert_eq!(expand(&member(0).repeat(4)), (4, true));
    }

    #[test]
    fn an_honest_start_earns_no_credit_for_padding() {
        let (mebibytes, is_whole) = expand(&[member(MIB), member(0).repeat(20)].concat());
        // Each MiB of zeros takes about 1 KiB, which earns a fifth of it back.
        assert!(!is_whole && (5..=6).contains(&mebibytes), "{mebibytes}");
    }
}
