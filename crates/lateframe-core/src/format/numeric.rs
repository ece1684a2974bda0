//! The records whose fields are all small numbers, which are all that firmware writes.
//!
//! One short encoder serves them all, where [`Record::encode`](super::Record::encode) would put a
//! copy for each kind into a microcontroller's flash.

use super::notes::{self, LONG_DELTAS, LONG_TASKS};
use super::record::{
    EXTENDED, SHORT_BEGIN_DELTAS, SHORT_END_DELTAS, long_begin, long_end, short_begin, short_end,
};

/// A record's kind and its fields, as `Record` declares them. Names are below `SHORT_NAMES`.
#[derive(Clone, Copy, Debug)]
pub struct Numeric {
    pub kind: u8,
    /// How many of the fields are written. Any others are for the recorder itself.
    count: u8,
    pub fields: [u32; 4],
}

impl Numeric {
    pub const MAX_LEN: usize = 26;
    pub const BEGIN: u8 = 16;
    pub const STAGE: u8 = 18;
    pub const FRAME_BEGIN: u8 = 23;
    pub const FRAME_END: u8 = 24;
    pub const SLEPT: u8 = 48;
    pub const END: Self = Self { kind: 17, count: 0, fields: [0; 4] };

    #[inline(always)]
    pub fn is(self, kind: u8) -> bool {
        self.kind == kind
    }

    #[inline(always)]
    pub fn begin(name: u32) -> Self {
        Self { kind: Self::BEGIN, count: 1, fields: [name, 0, 0, 0] }
    }

    /// `note` is as in [`notes`].
    #[inline(always)]
    pub fn note(note: u32) -> Self {
        Self::begin(note)
    }

    #[inline(always)]
    pub fn is_note(self) -> bool {
        self.is(Self::BEGIN) && self.fields[0] >= notes::NAMES
    }

    #[inline(always)]
    pub fn stage(name: u32, run: u32, id: u32) -> Self {
        Self { kind: Self::STAGE, count: 3, fields: [name, run, id, 0] }
    }

    #[inline(always)]
    pub fn marker(name: u32) -> Self {
        Self { kind: 21, ..Self::begin(name) }
    }

    #[inline(always)]
    pub fn counter(name: u32, value: i32) -> Self {
        const SIGNED: u32 = 1;
        Self { kind: 22, count: 3, fields: [name, SIGNED, (value << 1 ^ value >> 31) as u32, 0] }
    }

    #[inline(always)]
    pub fn frame_begin(run: u32, id: u32, deadline_us: u32) -> Self {
        Self { kind: Self::FRAME_BEGIN, count: 2, fields: [run, id, deadline_us, 0] }
    }

    /// A frame with a `reason` is dropped.
    #[inline(always)]
    pub fn frame_end(run: u32, id: u32, reason: u32) -> Self {
        Self {
            kind: Self::FRAME_END,
            count: if reason == 0 { 2 } else { 4 },
            fields: [run, id, (reason != 0).into(), reason],
        }
    }

    /// The end of a finished frame that gives its packed latency in the place of a reason.
    #[inline(always)]
    pub fn timed_frame_end(run: u32, id: u32, ticks: u32) -> Self {
        Self { kind: Self::FRAME_END, count: 4, fields: [run, id, 0, ticks] }
    }

    #[inline(always)]
    pub fn wait(run: u32, id: u32, stage: u32) -> Self {
        Self { kind: 25, count: 3, fields: [run, id, stage, 0] }
    }

    #[inline(always)]
    pub fn slept(ticks: u64, since: u32) -> Self {
        Self { kind: Self::SLEPT, count: 3, fields: [ticks as u32, (ticks >> 32) as u32, since, 0] }
    }

    #[inline(always)]
    pub fn repeats(count: u32) -> Self {
        Self { kind: 49, ..Self::begin(count) }
    }

    #[inline(always)]
    pub fn exchange(link: u32, number: u32, is_received: bool) -> Self {
        Self { kind: 28, count: 3, fields: [link, number, is_received.into(), 0] }
    }

    /// `of` is 0 for a sample, and 1 for the span that is about to end.
    #[inline(always)]
    pub fn reading(name: u32, value: u64, of: u32) -> Self {
        Self { kind: 29, count: 4, fields: [name, value as u32, (value >> 32) as u32, of] }
    }

    /// Writes the shortest form, and returns its length.
    #[inline(never)]
    pub fn encode(self, delta: u64, out: &mut [u8; Self::MAX_LEN]) -> usize {
        fn put<const N: usize>(out: &mut [u8; Numeric::MAX_LEN], bytes: [u8; N]) -> usize {
            out.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
            N
        }
        let (name, short) = (self.fields[0], u32::try_from(delta));
        let task = name.wrapping_sub(notes::SWITCH);
        match (self.kind, short) {
            (Self::BEGIN, Ok(delta)) if delta < SHORT_BEGIN_DELTAS as u32 => {
                return put(out, short_begin(name, delta));
            }
            (Self::BEGIN, Ok(delta)) if delta < LONG_DELTAS && (1..LONG_TASKS).contains(&task) => {
                return put(out, long_end(task * LONG_DELTAS + delta));
            }
            (Self::BEGIN, Ok(delta)) => return put(out, long_begin(name, delta)),
            (17, Ok(delta)) if delta < SHORT_END_DELTAS as u32 => {
                return put(out, short_end(delta as u16));
            }
            (17, Ok(delta)) if delta < LONG_DELTAS => return put(out, long_end(delta)),
            _ => {}
        }
        let mut len = 2;
        let mut push = |byte: u8| {
            out.get_mut(len).into_iter().for_each(|place| *place = byte);
            len += 1;
        };
        // Only the delta can be wide, and it seldom is.
        let mut wide = delta;
        while wide > u32::MAX.into() {
            push(wide as u8 | 0x80);
            wide >>= 7;
        }
        let (mut number, mut fields) = (wide as u32, self.fields.iter().take(self.count.into()));
        loop {
            while number >= 0x80 {
                push(number as u8 | 0x80);
                number >>= 7;
            }
            push(number as u8);
            let Some(&next) = fields.next() else { break };
            number = next;
        }
        if let Some(padding) = out.get_mut(len).filter(|_| len % 2 == 1) {
            (*padding, len) = (0, len + 1);
        }
        put(out, (EXTENDED | u16::from(self.kind) << 7 | (len / 2 - 1) as u16).to_le_bytes());
        len
    }
}
