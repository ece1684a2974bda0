//! What a host and a remote domain say to each other, which `docs/remote.md` gives byte for byte.
//!
//! A message is framed as a block of a file is, so the domain's log travels between messages as the
//! `Board` blocks that any firmware sends.

use super::field::{Field, Malformed, Numbers, Output, payloads};
use super::framing::{BLOCK_HEADER_LEN, BLOCK_SYNC, block_len};
use super::sending::checksum;

/// Both sides must have the same.
pub const PROTOCOL: u64 = 1;
/// The longest message, with its frame.
pub const MAX_MESSAGE_LEN: usize = 512;
/// The most bytes of a message's text.
pub const MAX_TEXT_LEN: usize = 100;

payloads! {
    /// The host sends one request at a time, and the reply has its `number`.
    pub enum Message<'a> {
        128 => Request { number: u32, operation: u32, arguments: &'a [u8], text: &'a [u8] },
        129 => Reply { number: u32, status: u32, results: &'a [u8], text: &'a [u8] },
    }
}

impl<'a> Message<'a> {
    #[inline(always)]
    fn put_field(field: &impl Field<'a>, out: &mut Output) {
        field.put(out);
    }

    /// Writes the framed message at the start of `buffer` and returns it, if it fits.
    pub fn encode<'b>(&self, buffer: &'b mut [u8; MAX_MESSAGE_LEN]) -> Option<&'b [u8]> {
        let mut out = Output::new(buffer);
        out.bytes(&[0; BLOCK_HEADER_LEN - 1]);
        out.byte(self.kind());
        self.put_fields(&mut out);
        let framed = out.finish()?;
        let payload_len = framed.len().checked_sub(BLOCK_HEADER_LEN)? as u16;
        let (head, checked) = framed.split_first_chunk_mut::<6>()?;
        *checked.first_chunk_mut()? = payload_len.to_le_bytes();
        let ([a, b], [c, d, e, f]) = (BLOCK_SYNC, (!checksum(!0, checked)).to_le_bytes());
        *head = [a, b, c, d, e, f];
        Some(framed)
    }

    /// Checks and decodes the message at the start of `bytes`.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let framed = block_len(bytes).and_then(|len| bytes.get(..len)).ok_or(Malformed)?;
        let (&[_, _, a, b, c, d], checked) = framed.split_first_chunk().ok_or(Malformed)?;
        let (&[_, _, kind], payload) = checked.split_first_chunk().ok_or(Malformed)?;
        if u32::from_le_bytes([a, b, c, d]) != !checksum(!0, checked) {
            return Err(Malformed);
        }
        Self::take_fields(kind, payload)
    }
}

/// Writes as many of `numbers` as fit `buffer`, for a message's arguments or results.
pub fn pack(numbers: impl IntoIterator<Item = u64>, buffer: &mut [u8]) -> &[u8] {
    let bytes = numbers.into_iter().flat_map(Numbers::encode);
    let len = buffer.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count();
    buffer.get(..len).unwrap_or_default()
}

/// What a request asks for. Each says what its arguments are, and then what its results are.
pub struct Operation;

impl Operation {
    /// Protocol, domain, bytes of log or 0. Protocol, itrace's version, bytes of log, PMU counters;
    /// the text is the processor's version.
    pub const OPEN: u32 = 1;
    /// None. None, after the last of the log.
    pub const CLOSE: u32 = 2;
    /// None. The recorder's time in ticks.
    pub const TIME: u32 = 3;
    /// None. None, after what is new in the log.
    pub const FLUSH: u32 = 4;
    /// The fewest counters, the most, microseconds to wait. None.
    pub const POLICY: u32 = 5;
    /// None. How many PMU events a registration can take.
    pub const CAPACITY: u32 = 6;
    /// How many PMU events will follow. None. It deregisters all events.
    pub const RESERVE: u32 = 7;
    /// Id, whether it is the processor's cycles, opcode, mode, STID; the text is its name. Its status.
    pub const REGISTER: u32 = 8;
    /// The STID asked for. The one in force.
    pub const STID: u32 = 9;
    /// None; the text is its name. Nanoseconds, then the id and value of each event.
    pub const START_SECTION: u32 = 10;
    /// None. As for a start.
    pub const END_SECTION: u32 = 11;
    /// None. As for a start.
    pub const READ: u32 = 12;
    /// None; the text is its name. None.
    pub const MARK: u32 = 13;
    /// None; the text is a name for the track of the host's requests. None.
    pub const NAME_THREAD: u32 = 14;
    /// The period in microseconds. None.
    pub const START_READER: u32 = 15;
    /// None. None.
    pub const END_READER: u32 = 16;
}

/// Why a call on a domain did not simply succeed. The numbers are those of `itrace_return_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Partial = 1,
    Overflow = 2,
    BadParameter = 3,
    NotOpen = 4,
    BadState = 5,
    Unsupported = 7,
    Failure = 10,
}

/// The numbers are those of `itrace_registration_status_t`.
pub struct EventStatus;

impl EventStatus {
    pub const WAITING: u32 = 0;
    pub const REGISTERED: u32 = 1;
    pub const INVALID: u32 = 2;
    pub const FAILED: u32 = 3;
}

/// As the fewest counters of a policy: take them from whoever has them.
pub const BYPASS: u32 = u32::MAX;
/// In a board's log, the name of readings that are not deltas ends in their mode.
pub const MODE_SUFFIXES: [(u32, &str); 2] = [(1, ":raw"), (3, ":normalised")];

/// The ids of events, as the headers have them.
pub const FIRST_NAMED: u32 = 0x8000;
pub const CUSTOM: u32 = 0x1_0000;
pub const CYCLES: u32 = 0x1_0001;
/// The id, opcode on V79 and name of each event in `itrace_dsp_events_pmu.h`.
pub const NAMED: [(u32, u32, &str); 5] = [
    (0x8002, 0x03, "COMMITTED_PKT_ANY"),
    (0x8037, 0x3f, "AXI_LINE128_READ_REQUEST"),
    (0x803a, 0x42, "AXI_WRITE_REQUEST"),
    (0x8046, 0x50, "COMMITTED_FPS"),
    (0x80cc, 0x100, "HVX_ACTIVE"),
];
