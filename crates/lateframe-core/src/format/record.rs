//! The records inside a chunk: little-endian 16-bit units, told apart by the first unit's top bits.
//!
//! ```text
//! 0ddddddd dddddddd                    short end     15-bit delta
//! 100nnnnn nnnnnnnn  + 1 unit          short begin   13-bit name, 16-bit delta
//! 101nnnnn nnnnnnnn  + 2 units         long begin    13-bit name, 32-bit delta
//! 110ddddd dddddddd  + 1 unit          long end      29-bit delta, high bits first
//! 111kkkkk klllllll  + l units         extended      6-bit kind; the delta, then its fields
//! ```
//!
//! A delta is the ticks since the record before, and a chunk's time starts at 0. Every extended
//! record has a length and a delta, so skipping an unknown one keeps the place and the time.

use super::field::{Field, Malformed, Output, payloads};
use super::types::{
    Activity, FrameRef, NameId, Obstacle, Outcome, RecorderId, RunKey, Slowdown, Value,
};

/// Names below this fit the short and long begins.
pub const SHORT_NAMES: u64 = 1 << 13;
/// Deltas below this fit [`short_begin`].
pub const SHORT_BEGIN_DELTAS: u64 = 1 << 16;
/// Deltas below this fit [`short_end`].
pub const SHORT_END_DELTAS: u64 = 1 << 15;
/// Deltas below this fit [`long_begin`].
pub const LONG_BEGIN_DELTAS: u64 = 1 << 32;
/// Deltas below this fit [`long_end`].
pub const LONG_END_DELTAS: u64 = 1 << 29;
/// The most bytes of a text value that are sure to fit a record.
pub const MAX_TEXT_VALUE: usize = 224;
/// The same for one piece of a name or of an attribute, whose records have more fields.
pub const MAX_TEXT_PIECE: usize = 208;
/// An event refers to a `Name` or `Run` record only while that is among its stream's last this many,
/// not counting those that the event itself needed.
pub const INLINE_WINDOW: usize = 16;
/// The most bytes that any record takes.
pub const MAX_RECORD_LEN: usize = 256;

pub(crate) const SHORT_BEGIN: u16 = 0x8000;
pub(crate) const LONG_BEGIN: u16 = 0xa000;
pub(crate) const LONG_END: u16 = 0xc000;
pub(super) const EXTENDED: u16 = 0xe000;
const LOW_BITS: u16 = 0x1fff;
const MAX_UNITS: u16 = 0x7f;
const FIRST_EVENT_KIND: u8 = 16;
/// A reader tries to pass again one span deeper, so this bounds how often it looks at a record.
const PASSED_DEPTH: u32 = 16;

// The kinds that can be passed over, as `Record` numbers them.
const USAGE: u8 = 2;
const BEGIN: u8 = 16;
const END: u8 = 17;
const STAGE: u8 = 18;
const SERVES: u8 = 19;
const ARGUMENT: u8 = 20;
const MARKER: u8 = 21;
const FRAME_BEGIN: u8 = 23;
const FRAME_END: u8 = 24;
const WAIT: u8 = 25;
const HELD: u8 = 33;
const MILESTONE: u8 = 34;
const ATTRIBUTE: u8 = 35;
const DEADLINE: u8 = 36;

payloads! {
    /// What happened on a track. Kinds below 16 give context; the others count as events.
    pub enum Record<'a> {
        /// Opens every chunk. Its delta is therefore the chunk's base time.
        0 => Start {
            thread: u64,
            /// Events that this stream has dropped so far.
            dropped: u64,
            thread_name: &'a str,
            /// The program gave lateframe this name, so it beats the system's.
            name_is_chosen: bool,
        },
        /// Follows `Start`, once for each span that is still open, outermost first.
        1 => Open { name: NameId, age_ticks: u64, frame: FrameRef },
        /// What the thread used during the stage that has `under` open spans inside it.
        2 => Usage {
            under: u32,
            cpu_ns: u64,
            /// Times that it gave up its core to wait.
            blocks: u32,
            /// Times that its core was taken from it.
            preemptions: u32,
            minor_faults: u32,
            major_faults: u32,
            /// Context switches that may have been of either kind.
            switches: u32,
            /// The part of its CPU time that was in the kernel, plus one, or 0 where that is not known.
            kernel_us: u32,
        },
        /// A name that is not in the pool's table: the part of its text from byte `offset` on.
        3 => Name { id: NameId, offset: u32, text: &'a str },
        /// A run that is not in the pool's table, with the fields of that block.
        4 => Run {
            key: RunKey,
            started_ns: u64,
            deadline_ns: u64,
            joins: bool,
            name: NameId,
            milestones: NameId,
pid: u32,
        },
        /// A garbage collection on this thread has just ended.
        5 => Collection { generation: u32, duration_ns: u64 },
        /// In evidence: one function of a stack. Ids count from 1 in each chunk, and 0 is no caller.
        6 => Call { id: u32, caller: u32, function: NameId, file: NameId, line: u32, is_library: bool },
        /// In evidence: what a thread was doing for the `ns` before `at_ns` on the reference clock.
        7 => Sample {
            at_ns: u64,
            ns: u64,
            cpu_ns: u64,
            recorder: RecorderId,
            thread: u64,
            stage: NameId,
            /// Its stage ran past its usual time.
            is_slow: bool,
            /// It was taken on a schedule, whatever the thread was doing.
            is_routine: bool,
            activity: Activity,
            /// The system call that it was blocked in, and the kind of thing that that was on.
            call: NameId,
            /// The innermost `Call`, or 0 and why there is none.
            stack: u32,
            obstacle: Obstacle,
            /// Who had the lock or the core. The process has no name if it is the thread's own.
            other_thread: NameId,
            other_process: NameId,
            other_span: NameId,
            other_stack: u32,
            /// How many threads of that process wanted a core.
            other_runnable: u32,
            /// How long a thread that shares its work had waited for a core since the last sample.
            helper_ns: u64,
        },
        /// In evidence: since the last look, a CPU quota had stopped this thread's group for `ns`.
        8 => Throttled {
            at_ns: u64,
            ns: u64,
            recorder: RecorderId,
            thread: u64,
            quota_us: u64,
            period_us: u64,
        },
        /// In evidence: the clock of the core that a thread was running a stage on.
        9 => Clock {
            at_ns: u64,
            /// The time of on-time frames that it stands for, or 0 where its frame may be late.
            on_time_ns: u64,
            recorder: RecorderId,
            thread: u64,
            stage: NameId,
            /// This, the core's top clock and the processor's temperature are 0 where not known.
            kilohertz: u32,
            top_kilohertz: u32,
            millidegrees: u32,
            slowdown: Slowdown,
        },
        /// Begins a span.
        16 => Begin { name: NameId },
        /// Ends the span that has `under` open spans inside it.
        17 => End { under: u32 },
        /// Begins a span that puts a frame on this track.
        18 => Stage { name: NameId, frame: FrameRef },
        /// Adds a frame to the batch of the innermost stage.
        19 => Serves { frame: FrameRef },
        /// Describes the span that has `under` open spans inside it.
        20 => Argument { under: u32, name: NameId, value: Value<'a> },
        21 => Marker { name: NameId },
        22 => Counter { name: NameId, value: Value<'a> },
        23 => FrameBegin {
            frame: FrameRef,
            /// On the reference clock, or 0 for the record's own time.
            at_ns: u64,
        },
        24 => FrameEnd { frame: FrameRef, outcome: Outcome, reason: NameId },
        /// The frame is ready for `stage`, and waits on `resource` until that stage begins.
        25 => Wait { frame: FrameRef, stage: NameId, resource: NameId },
        /// Work on a device track, timed on the reference clock. With no `frame` it belongs to
        /// the innermost stage's.
        26 => Kernel {
            track: NameId,
            name: NameId,
            start_ns: u64,
            duration_ns: i64,
            frame: FrameRef,
            bytes: u64,
            request: u64,
            /// One more than the index, or 0 for none.
            input: u64,
            /// One more than the slot, or 0 for none.
            output: u64,
            phase: NameId,
            stage: NameId,
            in_segment: NameId,
            out_segment: NameId,
        },
        /// In the first layout of a board: this task or interrupt runs from now on. 0 is the one that ran at the start.
        27 => Switch { task: NameId, is_interrupt: bool },
        /// On a board: message `number` on `link` is about to be sent, or has just been received.
        28 => Exchange { link: NameId, number: u32, is_received: bool },
        /// A counter's value in its mode: an `i64` in two halves, which a board can write.
        29 => Reading {
            name: NameId,
            low: u32,
            high: u32,
            /// 0 for a sample. Else it is of a span that is about to end, with one fewer open inside it.
            of: u32,
            /// The share of the time that it was not counting, in millionths. All of it is no value.
            missed_ppm: u32,
        },
        /// The bytes from `offset` on of the blocks that came over a link to a remote domain.
        30 => Relayed { link: u32, offset: u64, bytes: &'a [u8] },
        /// The frame's pipeline has stopped, so it stays unfinished and ages no further.
        31 => Abandoned { frame: FrameRef },
        /// A profiler slowed the frame on purpose, in the stage that is open or else in all.
        40 => Sampled {
            frame: FrameRef,
            /// Instead, it was late only for waiting behind such a frame. Sifting writes this.
            is_held_up: bool,
        },
        /// The recorder's `Layer` records with this ticket lie in the innermost span.
        41 => LayersFollow { ticket: u64 },
        42 => Layer {
            ticket: u64,
            /// These two are those of its span.
            frame: FrameRef,
            stage: NameId,
            name: NameId,
            operator: NameId,
            /// A track, whose domain it takes.
            provider: NameId,
            /// From its `LayersFollow`.
            offset_ns: u64,
            duration_ns: u64,
        },
        /// The recorder's `Launched` records with this ticket were set going here.
        43 => Launch { ticket: u64 },
        /// Work on a device track, timed on the reference clock.
        44 => Launched {
            ticket: u64,
            track: NameId,
            name: NameId,
            start_ns: u64,
            duration_ns: u64,
            bytes: u64,
        },
        /// A span that ends here. It is no work of this thread's, and may overlap anything.
        45 => Interval { name: NameId, duration_ns: u64 },
        /// How many events `source` has dropped so far, before they reached this recorder.
        46 => Missed { source: NameId, total: u64 },
        /// The frame finished at this earlier time on the reference clock.
        47 => FinishedAt { frame: FrameRef, at_ns: u64 },
        /// On a board: the core slept for these ticks, which its clock missed, `since` ticks before
        /// this record. The records in between are that much too early, and later ones are right.
        48 => Slept { low: u32, high: u32, since: u32 },
        /// On a board: the next note stands for this many, and the time after it is their sum.
        49 => Repeats { count: u32 },
        /// What follows is of this task of the thread, or with 0 of the thread itself. An `Open`
        /// follows for each of its spans. A chunk starts on the thread, unless this comes first.
        32 => Task { id: u32 },
        /// The span that has `under` inside it, and is about to end, let no other task run.
        33 => Held { under: u32 },
        /// The frame has reached a point that has this name, as it may many times.
        34 => Milestone { frame: FrameRef, name: NameId },
        /// Describes the frame. Long text comes in pieces, one after another.
        35 => Attribute {
            frame: FrameRef,
            name: NameId,
            /// How many bytes of the text came before this piece, and whether more follow.
            offset: u32,
            goes_on: bool,
            value: Value<'a>,
        },
        /// The frame has this deadline in place of its run's.
        36 => Deadline { frame: FrameRef, deadline_ns: u64 },
        /// The frame was to be shown at this time on the reference clock, from which its latency counts.
        37 => Due { frame: FrameRef, at_ns: u64 },
    }
}

/// A begin with `name` below [`SHORT_NAMES`] and `delta` below [`SHORT_BEGIN_DELTAS`].
#[inline(always)]
pub fn short_begin(name: u32, delta: u32) -> [u8; 4] {
    (delta << 16 | u32::from(SHORT_BEGIN) | name).to_le_bytes()
}

/// An end with `delta` below [`SHORT_END_DELTAS`].
#[inline(always)]
pub fn short_end(delta: u16) -> [u8; 2] {
    delta.to_le_bytes()
}

/// A begin with `name` below [`SHORT_NAMES`].
#[inline(always)]
pub fn long_begin(name: u32, delta: u32) -> [u8; 6] {
    let ([a, b], [c, d, e, f]) = ((LONG_BEGIN | name as u16).to_le_bytes(), delta.to_le_bytes());
    [a, b, c, d, e, f]
}

/// An end with `delta` below [`LONG_END_DELTAS`].
#[inline(always)]
pub fn long_end(delta: u32) -> [u8; 4] {
    (delta.rotate_left(16) | u32::from(LONG_END)).to_le_bytes()
}

impl Record<'_> {
    #[inline(always)]
    pub fn reading(name: NameId, value: i64, missed_ppm: u32, of: u32) -> Self {
        Self::Reading { name, low: value as u32, high: (value >> 32) as u32, of, missed_ppm }
    }

    /// Whether this record is among the events that the recorder accounts for.
    #[inline]
    pub fn is_event(&self) -> bool {
        self.kind() >= FIRST_EVENT_KIND
    }

    #[inline(always)]
    fn put_field<'a>(field: &impl Field<'a>, out: &mut Output) {
        field.put(out);
    }

    /// Writes the shortest form at the start of `buffer` and returns its length, if it fits.
    #[inline(always)]
    pub fn encode(&self, delta: u64, buffer: &mut [u8]) -> Option<usize> {
        let mut out = Output::new(buffer);
        match *self {
            Self::Begin { name }
                if u64::from(name.0) < SHORT_NAMES && delta < LONG_BEGIN_DELTAS =>
            {
                if delta < SHORT_BEGIN_DELTAS {
                    out.bytes(&short_begin(name.0, delta as u32));
                } else {
                    out.bytes(&long_begin(name.0, delta as u32));
                }
            }
            Self::End { under: 0 } if delta < SHORT_END_DELTAS => {
                out.bytes(&short_end(delta as u16));
            }
            Self::End { under: 0 } if delta < LONG_END_DELTAS => {
                out.bytes(&long_end(delta as u32));
            }
            _ => {
                out.bytes(&[0; 2]);
                delta.put(&mut out);
                self.put_fields(&mut out);
                if out.len() % 2 == 1 {
                    out.byte(0);
                }
                let units = u16::try_from(out.len() / 2 - 1).ok().filter(|&n| n <= MAX_UNITS)?;
                let written = out.finish()?;
                *written.first_chunk_mut()? =
                    (EXTENDED | u16::from(self.kind()) << 7 | units).to_le_bytes();
                return Some(written.len());
            }
        }
        out.finish().map(|written| written.len())
    }
}

/// Decodes a chunk into each record and its delta. It ends after the first malformed one.
#[derive(Clone, Debug)]
pub struct Records<'a>(&'a [u8]);

impl<'a> Records<'a> {
    pub fn new(chunk: &'a [u8]) -> Self {
        Self(chunk)
    }

    /// The bytes not yet decoded.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// The next record if it is a short or long begin, with its name, or such an end, with `None`.
    ///
    /// Nearly all records are, and a loop over these alone keeps them in registers.
    #[inline(always)]
    pub fn next_compact(&mut self) -> Option<(u64, Option<NameId>)> {
        let (&first, rest) = self.0.split_first_chunk()?;
        let first = u16::from_le_bytes(first);
        let (low, unit) =
            (first & LOW_BITS, |bytes: &[u8; 2]| u64::from(u16::from_le_bytes(*bytes)));
        let begins = Some(NameId(low.into()));
        let (record, rest) = if first < SHORT_BEGIN {
            ((first.into(), None), rest)
        } else if first < LONG_BEGIN {
            rest.split_first_chunk().map(|(delta, rest)| ((unit(delta), begins), rest))?
        } else if first < LONG_END {
            let (&delta, rest) = rest.split_first_chunk()?;
            ((u32::from_le_bytes(delta).into(), begins), rest)
        } else if first < EXTENDED {
            let (delta, rest) = rest.split_first_chunk()?;
            ((u64::from(low) << 16 | unit(delta), None), rest)
        } else {
            return None;
        };
        self.0 = rest;
        Some(record)
    }

    /// Passes over whole spans, and the frames' events and markers between them, up to the first
    /// that `is_wanted` by the sum of the deltas to its end. Returns the sum for what was passed.
    #[inline]
    pub fn pass_spans(&mut self, mut is_wanted: impl FnMut(u64) -> bool) -> u64 {
        let (mut ahead, mut depth, mut ticks, mut passed) = (self.clone(), 0, 0u64, 0);
        loop {
            let (delta, kind) = match ahead.next_compact() {
                Some((delta, begins)) => (delta, begins.map_or(END, |_| BEGIN)),
                None => match ahead.next_extended() {
                    Ok((delta, kind, fields)) if kind != END || fields.first() == Some(&0) => {
                        (delta, kind)
                    }
                    _ => return passed,
                },
            };
            match kind {
                BEGIN | STAGE if depth < PASSED_DEPTH => depth += 1,
                END if depth > 0 => depth -= 1,
                USAGE | SERVES | ARGUMENT | HELD if depth > 0 => {}
                MARKER | FRAME_BEGIN | FRAME_END | WAIT | MILESTONE | ATTRIBUTE | DEADLINE => {}
                _ => return passed,
            }
            ticks = ticks.saturating_add(delta);
            if depth == 0 {
                if is_wanted(ticks) {
                    return passed;
                }
                (self.0, passed) = (ahead.0, ticks);
            }
        }
    }

    /// Its delta, its kind and its fields.
    #[inline(always)]
    fn next_extended(&mut self) -> Result<(u64, u8, &'a [u8]), Malformed> {
        let (&first, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        let header = u16::from_le_bytes(first).checked_sub(EXTENDED).ok_or(Malformed)?;
        let mut payload;
        (payload, self.0) =
            rest.split_at_checked(usize::from(header & MAX_UNITS) * 2).ok_or(Malformed)?;
        Ok((u64::take(&mut payload)?, (header >> 7) as u8, payload))
    }

    /// For a loop that keeps the record in registers. After an error the rest means nothing.
    #[inline(always)]
    pub fn decode(&mut self) -> Result<(u64, Record<'a>), Malformed> {
        if let Some((delta, begins)) = self.next_compact() {
            return Ok((
                delta,
                begins.map_or(Record::End { under: 0 }, |name| Record::Begin { name }),
            ));
        }
        let (delta, kind, fields) = self.next_extended()?;
        Ok((delta, Record::take_fields(kind, fields)?))
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<(u64, Record<'a>), Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        Some(self.decode().inspect_err(|_| self.0 = &[]))
    }
}
