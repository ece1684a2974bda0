//! Decompresses gzip, and refuses data that expands as no real trace does.
//!
//! The limit holds for every stretch of the data, so an honest start earns no credit for padding
//! that follows it.

use std::io::{self, BufReader, Read, Take};

use flate2::bufread::MultiGzDecoder;

pub(super) const SIGNATURE: &[u8] = b"\x1f\x8b";
/// Real traces expand 5 to 35 times. Only bare repetition passes 200, and deflate ends at 1,032.
const MAX_RATIO: i64 = 200;
/// What any stretch may expand to beyond that ratio, so that a small file is never refused.
const ALLOWANCE: i64 = 64 << 20;

pub(super) struct Decoder<R> {
    /// The `Take` has no end, and only counts the bytes that were read.
    inner: MultiGzDecoder<BufReader<Take<R>>>,
    /// How many more bytes may come out before any more go in.
    credit: i64,
    allowance: i64,
}

impl<R: Read> Decoder<R> {
    pub(super) fn new(input: R) -> Self {
        Self::with_allowance(input, ALLOWANCE)
    }

    fn with_allowance(input: R, allowance: i64) -> Self {
        let buffered = BufReader::with_capacity(32 << 10, input.take(u64::MAX));
        Self { inner: MultiGzDecoder::new(buffered), credit: allowance, allowance }
    }

    fn consumed(&self) -> u64 {
        let buffered = self.inner.get_ref();
        u64::MAX - buffered.get_ref().limit() - buffered.buffer().len() as u64
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.credit < 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!(
                    "it expands past the limit of {MAX_RATIO} times its compressed size; if it is a \
                     real trace, decompress it with gunzip first"
                ),
            ));
        }
        let before = self.consumed();
        let len = self.inner.read(buffer)?;
        let earned = (self.consumed() - before) as i64 * MAX_RATIO;
        self.credit = self.allowance.min(self.credit + earned - len as i64);
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    const MIB: usize = 1 << 20;

    /// A member that expands to 1 MiB: `noise` random bytes, and then zeros.
    fn member(noise: usize) -> Vec<u8> {
        let (mut bytes, mut encoder) = (vec![0; MIB], GzEncoder::new(vec![], Compression::best()));
        fastrand::Rng::with_seed(1).fill(&mut bytes[..noise]);
        encoder.write_all(&bytes).unwrap();
        encoder.finish().unwrap()
    }

    /// How many MiB came out under an allowance of 4, and whether that was all.
    fn expand(members: &[u8]) -> (usize, bool) {
        let mut counted = Decoder::with_allowance(members, 4 << 20).take(u64::MAX);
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
