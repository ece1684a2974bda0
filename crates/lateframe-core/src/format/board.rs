//! How a firmware recorder's buffer is laid out, which is what a dump of its RAM holds.
//!
//! ```text
//! header   names   [statistics]   chunk   chunk   ...
//! ```
//!
//! All of it is little-endian 32-bit words, at offsets from the header. It holds no address, so it
//! decodes wherever it lay.

use super::types::Mode;

/// The first two words of a header.
pub const MAGIC: [u32; 2] = [u32::from_le_bytes(*b"\x89LFB"), u32::from_le_bytes(*b"uf\x1a2")];
/// Those of the first layout, which has no [`notes`](super::notes) and no packed lengths.
pub const FIRST_MAGIC: [u32; 2] = [MAGIC[0], u32::from_le_bytes(*b"uf\x1a1")];
/// What a buffer that is too small starts with, before the length that it needs and that inverted.
pub const TOO_SMALL: [u32; 2] = [MAGIC[0], u32::from_le_bytes(*b"uf\x1a0")];
/// A name's length is one byte, with this bit set if a run's deadline follows its text.
pub const HAS_DEADLINE: u8 = 0x80;
pub const MAX_NAME_LEN: usize = 0x7f;
/// Names are numbered in their order, from this.
pub const FIRST_NAME: u32 = 2;
/// What starts a line of hexadecimal in a console's log.
pub const LINE_MARK: &str = "#LF:";

/// Declares a struct of words, which a reader can take from bytes.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: u32,)*
        }

        impl $name {
            pub const LEN: u32 = size_of::<Self>() as u32;

            /// From the start of `bytes`.
            pub fn read(bytes: &[u8]) -> Option<Self> {
                let mut words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
                Some(Self { $($field: words.next()?),* })
            }
        }
    };
}

words! {
    /// The fields up to `check` never change.
    Header {
        magic_low,
        magic_high,
        mode,
        core,
        /// One more than that of the recording that was in the buffer before, or 0.
        boot,
        hertz,
        /// Where the names end at the most, and the statistics begin.
        statistics_at,
        chunks_at,
        chunk_len,
        chunks,
        /// The name of the domain.
        domain,
        check,
        /// Where the names end so far.
        names_end,
        /// A [`Commit`], of the chunk that is being written.
        commit,
        /// The newest chunk's. They count from 1.
        sequence,
        /// Times that the count of events before a chunk has wrapped.
        event_wraps,
        dropped,
        overflowed_names,
        flags,
    }
}

impl Header {
    /// The clock did not move while the recording was starting.
    pub const STUCK: u32 = 1;
    /// More than one word is being changed, so they may not agree.
    pub const BUSY: u32 = 2;
    /// With worst frames, some frame took no tick.
    pub const STILL: u32 = 4;
    /// The flags from this one up count the times that the whole buffer has been sent.
    const FLUSH: u32 = 1 << 8;

    pub fn count_flush(&mut self) {
        self.flags = self.flags.wrapping_add(Self::FLUSH);
    }

    /// It starts again with the board, even where `boot` cannot count because RAM is cleared.
    pub fn flushes(&self) -> u32 {
        self.flags / Self::FLUSH
    }

    /// What `check` should be.
    pub fn digest(&self) -> u32 {
        let Self {
            mode,
            core,
            boot,
            hertz,
            statistics_at,
            chunks_at,
            chunk_len,
            chunks,
            domain,
            ..
        } = *self;
        let fixed = [mode, core, boot, hertz, statistics_at, chunks_at, chunk_len, chunks, domain];
        fixed
            .iter()
            .fold(MAGIC[0], |sum, word| (sum.rotate_left(7) ^ word).wrapping_mul(0x9e37_79b1))
    }

    /// The length of the whole buffer, if this is a header and not chance bytes.
    pub fn buffer_len(&self) -> Option<u32> {
        let is_sound = self.magic_low == MAGIC[0]
            && (self.magic_high == MAGIC[1] || self.is_first_layout())
            && self.check == self.digest()
            && (Self::LEN..=self.chunks_at).contains(&self.statistics_at)
            && (ChunkHeader::LEN..=Commit::MAX_CHUNK_LEN).contains(&self.chunk_len)
            && self.chunks <= Commit::MAX_BUFFER_LEN / ChunkHeader::LEN
            && self.chunks_at <= Commit::MAX_BUFFER_LEN;
        let len = self.chunks_at.wrapping_add(self.chunks.wrapping_mul(self.chunk_len));
        (is_sound && len <= Commit::MAX_BUFFER_LEN).then_some(len)
    }

    pub fn is_first_layout(&self) -> bool {
        self.magic_high == FIRST_MAGIC[1]
    }

    /// The ticks that a least, a greatest or a frame's latency stands for.
    pub fn length(&self, word: u32) -> u64 {
        match word.checked_sub(EXACT_LENGTHS).filter(|_| !self.is_first_layout()) {
            Some(float) => u64::from(float % FRACTIONS + FRACTIONS) << (float / FRACTIONS + 5),
            None => word.into(),
        }
    }

    pub fn mode(&self) -> Mode {
        Mode(self.mode)
    }
}

words! {
    /// Its records follow. The first counts its time from the base.
    ChunkHeader {
        /// 0 while the chunk is being set up or has never been used.
        sequence,
        /// A [`Commit`] once it is sealed, and 0 until then.
        commit,
        base_low,
        base_high,
        /// Events written before it, and events dropped before it.
        events_before,
        dropped,
        /// The name of the task that was running, or 0. The upper half has that of a handler.
        task,
    }
}

/// Where the next record goes, below how many its chunk has. One store commits an event.
pub struct Commit;

impl Commit {
    pub const EVENT: u32 = 1 << 22;
    pub const MAX_BUFFER_LEN: u32 = Self::EVENT - 4;
    /// Its events, of at least two bytes each, fit the count.
    pub const MAX_CHUNK_LEN: u32 = 2048;

    #[inline(always)]
    pub fn offset(commit: u32) -> u32 {
        commit % Self::EVENT
    }

    #[inline(always)]
    pub fn events(commit: u32) -> u32 {
        commit / Self::EVENT
    }
}

words! {
    /// With worst frames, the statistics start with this. The histogram's counts follow it, then a
    /// [`SpanTotals`] for each name from 1, and last the latency in each chunk or 0.
    FrameTotals {
        /// The name of the run that is followed.
        run,
        names,
        count,
        late,
        dropped,
        /// Those of other runs, those whose begin was not seen, and those that took no tick.
        unmeasured,
        total_low,
        total_high,
        min,
        max,
        first_finish_low,
        first_finish_high,
        last_finish_low,
        last_finish_high,
        /// Each power of two has 2^`bits` buckets.
        bits,
        first_bucket,
        /// Spans that began while too many were open to be timed.
        untimed,
    }
}

pub const BUCKETS: u32 = 64;

words! {
    /// Times are ticks. The least and the greatest are [packed](pack), as a frame's are.
    SpanTotals {
        count,
        total_low,
        total_high,
        self_low,
        self_high,
        min,
        max,
        /// 1 if it has been a stage.
        is_stage,
    }
}

const EXACT_LENGTHS: u32 = 1 << 31;
const FRACTIONS: u32 = 1 << 26;

/// Any length in a word, in the same order. From 2^31 ticks on it keeps the leading 27 bits.
#[inline(never)]
pub fn pack(ticks: u64) -> u32 {
    if ticks < EXACT_LENGTHS.into() {
        return ticks as u32;
    }
    let (mut word, mut leading) = (EXACT_LENGTHS - FRACTIONS, ticks >> 5);
    while leading >= (2 * FRACTIONS).into() {
        (word, leading) = (word.saturating_add(FRACTIONS), leading >> 1);
    }
    word.saturating_add(leading as u32)
}

/// The histogram's bucket for a [packed](pack) length: the exponent and `bits` leading bits of one
/// more than that. With one bit fewer, a bucket's number is halved.
pub fn bucket(length: u32, bits: u32) -> u32 {
    if let Some(float) = length.checked_sub(EXACT_LENGTHS) {
        return (31 << bits) + (float >> (FRACTIONS.ilog2() - bits));
    }
    let value = length + 1;
    let zeros = value.leading_zeros();
    (31 - zeros) << bits | (value << zeros << 1) >> 1 >> (31 - bits)
}

#[inline]
pub fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// What the bytes of a `Board` block are.
pub struct Section;

impl Section {
    /// The header and the names.
    pub const DEFINITIONS: u32 = 0;
    pub const CHUNK: u32 = 1;
    pub const STATISTICS: u32 = 2;
}
