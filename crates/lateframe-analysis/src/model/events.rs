//! The events of a trace.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{DomainId, FrameId, Measure, NameId, Tables, Time, TrackId};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Bool(bool),
    Text(String),
    /// Text that is in the table of names.
    Name(NameId),
    /// An array, an object or null.
    Json(serde_json::Value),
}

impl Value {
    /// `None` for what is not a finite number.
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Signed(value) => Some(value as f64),
            Self::Unsigned(value) => Some(value as f64),
            Self::Float(value) => value.is_finite().then_some(value),
            _ => None,
        }
    }

    /// With every digit of a number.
    pub(crate) fn written<'a>(&'a self, tables: &'a Tables) -> Cow<'a, str> {
        match self {
            Self::Signed(value) => value.to_string().into(),
            Self::Unsigned(value) => value.to_string().into(),
            Self::Float(value) => value.to_string().into(),
            Self::Bool(value) => value.to_string().into(),
            text => text.text(tables),
        }
    }

    /// Empty for a number or a flag.
    pub(crate) fn text<'a>(&'a self, tables: &'a Tables) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Name(name) => tables[*name].into(),
            Self::Json(value) => value.to_string().into(),
            _ => "".into(),
        }
    }
}

/// A named value on a frame.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Attribute {
    pub(crate) frame: FrameId,
    pub(crate) time: Time,
    pub(crate) name: NameId,
    pub(crate) value: Value,
}

/// A key, which is text, and its value.
pub(crate) type Argument = (Value, Value);

/// One end of an arrow between two spans that a file drew itself.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) id: u64,
    pub(crate) is_start: bool,
}

/// How a span lies on its track.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) enum Shape {
    /// Wholly inside or outside each other nested span of the track.
    Nested,
    /// It ended while a span that began inside it was open.
    Crossing,
    /// A kernel invocation, which may overlap anything.
    Free,
    /// It describes time that other spans account for, as an async span does. It is not work.
    Overlay,
    /// Still open where its track ends. `end` is the track's last event.
    Unfinished,
    /// Its end was lost, and the track goes on. `end` is when that was noticed.
    EndLost,
}

/// What a span is to its frames.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) enum Role {
    /// It brings them to the track.
    Stage,
    /// A stage inside another stage of the same frame, so there was no wait before it.
    InnerStage,
    /// It is inside a stage, or has no frame.
    Detail,
}

/// What a thread used during a stage.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Usage {
    pub(crate) cpu_ns: u64,
    /// Times that it gave up its core to wait.
    pub(crate) blocks: u32,
    /// Times that its core was taken from it.
    pub(crate) preemptions: u32,
    pub(crate) minor_faults: u32,
    pub(crate) major_faults: u32,
    /// Context switches that may have been of either kind.
    pub(crate) switches: u32,
    /// The part of its CPU time that was in the kernel, as the scheduler's ticks found it.
    pub(crate) kernel_us: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(crate) track: TrackId,
    /// Its track's, unless a runtime says that the thread was driving another processor.
    pub(crate) domain: DomainId,
    pub(crate) name: NameId,
    pub(crate) start: Time,
    pub(crate) end: Time,
    /// The time for which it was the innermost open span.
    pub(crate) self_ns: u64,
    pub(crate) shape: Shape,
    pub(crate) role: Role,
    pub(crate) frames: &'a [FrameId],
    /// The innermost stage that it is or is inside.
    pub(crate) stage: Option<NameId>,
    /// The spans around it, outermost first.
    pub(crate) parents: &'a [NameId],
    pub(crate) starts_with_parent: bool,
    /// It was in an event loop, and let no other task run.
    pub(crate) holds_thread: bool,
    /// For a network's layer, the kind of operation.
    pub(crate) operator: Option<NameId>,
    pub(crate) links: &'a [Link],
    /// For device work, where and when the host recorded or launched it.
    pub(crate) launch: Option<(TrackId, Time)>,
    pub(crate) arguments: &'a [Argument],
    pub(crate) usage: Option<&'a Usage>,
    pub(crate) measures: &'a [Measure],
}

impl Span<'_> {
    /// A nested span of no length with nothing else to it, to fill in from.
    #[inline(always)]
    pub(crate) fn new(track: TrackId, domain: DomainId, name: NameId, start: Time) -> Self {
        Self {
            track,
            domain,
            name,
            start,
            end: start,
            self_ns: 0,
            shape: Shape::Nested,
            role: Role::Detail,
            frames: &[],
            stage: None,
            parents: &[],
            starts_with_parent: false,
            holds_thread: false,
            operator: None,
            links: &[],
            launch: None,
            arguments: &[],
            usage: None,
            measures: &[],
        }
    }

    #[inline]
    pub(crate) fn duration_ns(&self) -> u64 {
        self.end.ns_since(self.start)
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        !matches!(self.shape, Shape::Unfinished | Shape::EndLost)
    }
}

/// A short, finished, nested span that is no stage and has no arguments, as nearly all are.
/// Its times are nanoseconds from its batch's origin.
#[derive(Clone, Copy)]
pub(crate) struct PlainSpan {
    pub(crate) name: NameId,
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) self_ns: u32,
}

/// What a batch of plain spans has in common.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) track: TrackId,
    pub(crate) domain: DomainId,
    pub(crate) frames: &'a [FrameId],
    pub(crate) stage: Option<NameId>,
}

pub(crate) struct Marker {
    pub(crate) track: TrackId,
    pub(crate) name: NameId,
    pub(crate) time: Time,
}

pub(crate) struct Counter {
    pub(crate) track: TrackId,
    pub(crate) name: NameId,
    pub(crate) time: Time,
    pub(crate) value: Value,
    /// As for a [`Measure`].
    pub(crate) coverage: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct FrameEvent {
    pub(crate) frame: FrameId,
    /// When it was recorded.
    pub(crate) time: Time,
    pub(crate) step: FrameStep,
}

/// How a profiler that was switched on for some frames bore on one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum Sampling {
    /// It was slowed on purpose, and is late by more than that.
    SampledLate,
    /// It was slowed on purpose.
    Sampled,
    /// It was late only for waiting behind such a frame.
    HeldUp,
}

impl Sampling {
    pub(crate) fn is_sampled(self) -> bool {
        self != Self::HeldUp
    }

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Sampled | Self::SampledLate => "sampled",
            Self::HeldUp => "held_up",
        }
    }
}

/// In the order that holds at one instant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum FrameStep {
    Begin {
        at: Time,
        /// The one that recorded it, where the format says.
        track: Option<TrackId>,
    },
    Ready {
        stage: NameId,
        resource: Option<NameId>,
        /// The one that said so.
        track: TrackId,
    },
    Sampling(Sampling),
    /// Its own, in nanoseconds, or 0 for none.
    Deadline(u64),
    /// It was to be shown at this time, which stands for its begin.
    Due(Time),
    Milestone {
        name: NameId,
        track: TrackId,
    },
    /// The file says outright that the frame was still open when it was last observed, at this time.
    LastSeen,
    Finish,
    Drop {
        reason: Option<NameId>,
    },
    Cancel,
}
