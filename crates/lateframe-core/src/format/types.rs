//! The ids, times and values that blocks and records share.

use super::field::{Field, Malformed, Output};

macro_rules! integers {
    ($($(#[$meta:meta])* $name:ident($type:ty);)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $type);

        impl Field<'_> for $name {
            #[inline]
            fn put(&self, out: &mut Output) {
                self.0.put(out);
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
                Field::take(input).map(Self)
            }
        }
    )*};
}

integers! {
    /// What a thread was doing when it was sampled.
    Activity(u32);
    /// Why a sample has no stack.
    Obstacle(u32);
    /// What held a core's clock down.
    Slowdown(u32);
    /// A reading of a recorder's own clock.
    Ticks(u64);
    /// One copy of the recorder in one process, numbered within the recording.
    RecorderId(u32);
    /// A name or device track, numbered within its recorder.
    NameId(u32);
    /// One instance of a run. It is the same in every process, and 0 is no run.
    RunKey(u64);
    /// What a clock counts.
    ClockSource(u32);
    /// What happens to sealed chunks.
    Mode(u32);
    /// What a statistic is of.
    Subject(u32);
    /// How a frame ended.
    Outcome(u32);
}

impl Activity {
    /// It was blocked, and what on could not be read.
    pub const BLOCKED: Self = Self(0);
    /// It was on a core, or waiting for one.
    pub const RUNNABLE: Self = Self(1);
    pub const LOCK: Self = Self(2);
    pub const GIL: Self = Self(3);
    pub const IO: Self = Self(4);
    pub const SLEEP: Self = Self(5);
    pub const DEVICE: Self = Self(6);
    /// It was taking a page fault, or waiting for the page.
    pub const PAGE_FAULT: Self = Self(7);
}

impl Obstacle {
    pub const NONE: Self = Self(0);
    /// The recording was made with `--no-stacks`.
    pub const SWITCHED_OFF: Self = Self(1);
    pub const PERF_REFUSED: Self = Self(2);
    pub const MEMORY_REFUSED: Self = Self(3);
    pub const UNKNOWN_PYTHON: Self = Self(4);
}

impl Slowdown {
    /// Nothing was seen to. A reader takes any number that it does not know for this.
    pub const NONE: Self = Self(0);
    /// The core was at a limit of cpufreq's that is below its top clock.
    pub const LIMIT: Self = Self(1);
    pub const HEAT: Self = Self(2);
    pub const UNDER_VOLTAGE: Self = Self(3);
    pub const OVER_CURRENT: Self = Self(4);
}

impl Outcome {
    pub const FINISHED: Self = Self(0);
    /// A reader takes any number that it does not know for this.
    pub const DROPPED: Self = Self(1);
    pub const CANCELLED: Self = Self(2);
}

impl NameId {
    /// An optional name that was not given.
    pub const NONE: Self = Self(0);
    /// Stands for every name that the recorder had no room for.
    pub const OVERFLOW: Self = Self(1);
    /// Ids from here up are defined by `Name` records, among the events that use them.
    pub const FIRST_INLINE: Self = Self(1 << 17);
}

impl ClockSource {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub const MONOTONIC: Self = Self(1);
    /// The x86 time-stamp counter.
    pub const TSC: Self = Self(2);
    /// AArch64's `CNTVCT_EL0`.
    pub const CNTVCT: Self = Self(3);
}

impl Mode {
    /// They are appended to the file, and a full pool drops the newest events.
    pub const STREAM: Self = Self(0);
    /// They stay in the pool, where the oldest are overwritten.
    pub const RING: Self = Self(1);
    /// On a board: they stay in the buffer, which then drops the newest events.
    pub const STOP: Self = Self(2);
    /// On a board: each holds a frame, and those of the slowest stay.
    pub const WORST: Self = Self(3);
}

impl Subject {
    pub const SPAN: Self = Self(1);
    pub const STAGE: Self = Self(2);
    pub const WAIT: Self = Self(3);
    pub const TRACK: Self = Self(4);
    pub const MARKER: Self = Self(5);
    pub const COUNTER: Self = Self(6);
    pub const FINISHED: Self = Self(7);
    pub const FINISHES: Self = Self(8);
    pub const OVERHANG: Self = Self(9);
    pub const WARMUP: Self = Self(10);
    pub const WARMUP_DROPPED: Self = Self(11);
    pub const DROPPED: Self = Self(12);
    pub const UNFINISHED: Self = Self(13);
    pub const UNMEASURED: Self = Self(14);
    pub const SPAN_COUNTER: Self = Self(15);
    pub const FRAME_COUNTER: Self = Self(16);
    pub const SAMPLED: Self = Self(17);
    pub const SAMPLED_DROPPED: Self = Self(18);
    pub const HELD_UP: Self = Self(19);
    pub const DEVICE: Self = Self(20);
    pub const CAUSE: Self = Self(21);
    pub const CANCELLED: Self = Self(22);
    pub const FIRST_MILESTONE: Self = Self(23);
    pub const MILESTONE_GAP: Self = Self(24);
    pub const BATCH_SIZE: Self = Self(25);
    pub const BATCH_FILL: Self = Self(26);
    pub const UNREACHED_FIRST: Self = Self(27);
    pub const UNREACHED_GAP: Self = Self(28);
    pub const INTERVALS: Self = Self(29);
    pub const LAST_BEGIN: Self = Self(30);
}

/// A frame, or no frame where `run` is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameRef {
    pub run: RunKey,
    pub id: u64,
}

impl FrameRef {
    pub const NONE: Self = Self { run: RunKey(0), id: 0 };
}

impl Field<'_> for FrameRef {
    #[inline]
    fn put(&self, out: &mut Output) {
        self.run.put(out);
        self.id.put(out);
    }

    #[inline(always)]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(Self { run: Field::take(input)?, id: Field::take(input)? })
    }
}

/// The value of a counter or an argument: a type number, then the value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Bool(bool),
    Text(&'a str),
    /// A type from a later release. Nothing after it in the record can be read.
    Unknown,
}

impl<'a> Field<'a> for Value<'a> {
    #[inline]
    fn put(&self, out: &mut Output) {
        fn tagged<'a>(out: &mut Output, tag: u8, value: &impl Field<'a>) {
            out.byte(tag);
            value.put(out);
        }
        match self {
            Self::Signed(value) => tagged(out, 1, value),
            Self::Unsigned(value) => tagged(out, 2, value),
            // Swapped, the zero bits at the end of a round number make a short varint.
            Self::Float(value) => tagged(out, 3, &value.to_bits().swap_bytes()),
            Self::Bool(value) => tagged(out, 4, value),
            Self::Text(value) => tagged(out, 5, value),
            Self::Unknown => out.byte(0),
        }
    }

    fn take(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        Ok(match u64::take(input)? {
            1 => Self::Signed(Field::take(input)?),
            2 => Self::Unsigned(Field::take(input)?),
            3 => Self::Float(f64::from_bits(u64::take(input)?.swap_bytes())),
            4 => Self::Bool(Field::take(input)?),
            5 => Self::Text(Field::take(input)?),
            _ => {
                *input = &[];
                Self::Unknown
            }
        })
    }
}
