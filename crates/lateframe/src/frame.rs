//! A frame's life: begun, made ready for stages, described, and ended.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use lateframe_core::format::{
    self, FrameRef, MAX_TEXT_PIECE, NameId, Outcome, Record, RunKey, truncate,
};

use crate::name::NameRef;
use crate::run::nanoseconds;
use crate::tap::{self, Step};
use crate::{AsName, Value, thread};

/// One frame of a [`Run`](crate::Run). It is a plain value: copy it to wherever the frame goes.
///
/// To another process, send it as [bytes](Frame::to_bytes) or as text:
///
/// ```
/// let frame = lateframe::Run::new("camera").begin_frame();
/// assert_eq!(frame.to_string().parse(), Ok(frame));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Frame(pub(crate) FrameRef);

impl Frame {
    /// Its number in its run.
    #[inline]
    pub fn id(self) -> u64 {
        self.0.id
    }

    /// Begins a frame from [`Run::frame`](crate::Run::frame) now.
    #[inline]
    pub fn begin(self) -> Self {
        thread::record(|_| Record::FrameBegin { frame: self.0, at_ns: 0 });
        tap::show(|tap| tap.frame(self, Step::Begin(None)));
        self
    }

    /// Begins a frame from [`Run::frame`](crate::Run::frame) at a past time on the clock of
    /// [`now_ns`](crate::now_ns), such as a V4L2 buffer's timestamp.
    #[inline]
    pub fn begin_at(self, sensor_ns: u64) -> Self {
        thread::record(|_| Record::FrameBegin { frame: self.0, at_ns: sensor_ns.max(1) });
        tap::show(|tap| tap.frame(self, Step::Begin(Some(sensor_ns))));
        self
    }

    /// Notes that the frame is now ready for the stage named `stage`, and waits on `resource`.
    ///
    /// The wait lasts until that stage begins for this frame. Without this call, a report takes
    /// the wait to start when the frame's previous stage ended.
    #[inline]
    pub fn ready_for(self, stage: impl AsName, resource: impl AsName) {
        let (stage, resource) = (stage.as_name(), resource.as_name());
        thread::record(|namer| Record::Wait {
            frame: self.0,
            stage: stage.id(namer),
            resource: resource.id(namer),
        });
        tap::show(|tap| tap.frame(self, Step::Ready(stage.label())));
    }

    /// Notes that the frame has reached a point such as a token, as it may many times.
    ///
    /// Reports give the time to the first of each name, and the gaps between them. For a literal
    /// name, [`milestone!`](crate::milestone!) is faster.
    #[inline(always)]
    pub fn milestone(self, name: impl AsName) {
        let name = name.as_name();
        thread::record_inline(
            #[inline(always)]
            |namer| Record::Milestone { frame: self.0, name: name.id(namer) },
        );
    }

    /// Describes the frame, at any time before its end. The last value of each name stands.
    ///
    /// ```
    /// let frame = lateframe::Run::new("chat").begin_frame();
    /// frame.attribute("route", "/chat");
    /// frame.attribute("prompt_tokens", 812);
    /// ```
    #[inline]
    pub fn attribute<'a>(self, name: impl AsName, value: impl Into<Value<'a>>) {
        if crate::is_recording() {
            self.write_attribute(name.as_name(), value.into().0);
        }
    }

    #[inline(never)]
    fn write_attribute(self, name: NameRef, mut value: format::Value) {
        let mut rest = if let format::Value::Text(text) = value { text } else { "" };
        let mut offset = 0u32;
        loop {
            let piece = truncate(rest, MAX_TEXT_PIECE);
            if !rest.is_empty() {
                (value, rest) = (format::Value::Text(piece), &rest[piece.len()..]);
            }
            let (frame, goes_on) = (self.0, !rest.is_empty());
            thread::record_inline(
                #[inline(always)]
                |namer| Record::Attribute { frame, name: name.id(namer), offset, goes_on, value },
            );
            if !goes_on {
                return;
            }
            offset = offset.wrapping_add(piece.len() as u32);
        }
    }

    /// Gives the frame a deadline of its own, from its begin, in place of its run's.
    #[inline]
    pub fn set_deadline(self, deadline: Duration) {
        thread::record(|_| Record::Deadline { frame: self.0, deadline_ns: nanoseconds(deadline) });
    }

    /// Ends the frame: its result is out, and its latency is the time since it began.
    #[inline]
    pub fn finish(self) {
        thread::record(|_| Record::FrameEnd {
            frame: self.0,
            outcome: Outcome::FINISHED,
            reason: NameId::NONE,
        });
        tap::show(|tap| tap.frame(self, Step::Finish));
    }

    /// Ends the frame as dropped: it will have no result.
    #[inline]
    pub fn discard(self, reason: impl AsName) {
        let reason = reason.as_name();
        thread::record(|namer| Record::FrameEnd {
            frame: self.0,
            outcome: Outcome::DROPPED,
            reason: reason.id(namer),
        });
        tap::show(|tap| tap.frame(self, Step::Discard));
    }

    /// Ends the frame as given up by whoever asked for it. Within its deadlines that is no miss.
    #[inline]
    pub fn cancel(self) {
        thread::record(|_| Record::FrameEnd {
            frame: self.0,
            outcome: Outcome::CANCELLED,
            reason: NameId::NONE,
        });
        tap::show(|tap| tap.frame(self, Step::Discard));
    }

    /// The same on every processor and in every release.
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.0.id) << 64 | u128::from(self.0.run.0)).to_le_bytes()
    }

    /// The reverse of [`Frame::to_bytes`]. All zeros is no frame, and its stages are plain spans.
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let both = u128::from_le_bytes(bytes);
        Self(FrameRef { run: RunKey(both as u64), id: (both >> 64) as u64 })
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:x}:{}", self.0.run.0, self.0.id)
    }
}

impl FromStr for Frame {
    type Err = ParseFrameError;

    fn from_str(text: &str) -> Result<Self, ParseFrameError> {
        let parse = |(run, id): (&str, &str)| {
            let run = RunKey(u64::from_str_radix(run, 16).ok()?);
            Some(Self(FrameRef { run, id: id.parse().ok()? }))
        };
        text.trim().split_once(':').and_then(parse).ok_or(ParseFrameError)
    }
}

/// Text that no [`Frame`] was written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseFrameError;

impl fmt::Display for ParseFrameError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a frame is written as its run in hexadecimal, a colon and its id")
    }
}

impl std::error::Error for ParseFrameError {}
