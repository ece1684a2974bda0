//! The events of a trace, and what receives them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{DomainId, Helper, Measure, NameId, RunId, SourceId, Summed, Tables, TrackId};

/// Nanoseconds on the trace's timeline.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize,
)]
pub(crate) struct Time(pub(crate) i64);

impl Time {
    pub(crate) const MIN: Self = Self(i64::MIN);
    pub(crate) const MAX: Self = Self(i64::MAX);

    #[inline]
    pub(crate) fn after(self, ns: u32) -> Self {
        Self(self.0 + i64::from(ns))
    }

    /// 0 if `earlier` is not.
    #[inline]
    pub(crate) fn ns_since(self, earlier: Self) -> u64 {
        if self > earlier { self.0.abs_diff(earlier.0) } else { 0 }
    }

    /// For a time that is stored as the step from another, and must come back exactly.
    #[inline]
    pub(crate) fn wrapping_add(self, ns: i64) -> Self {
        Self(self.0.wrapping_add(ns))
    }

    /// A number that sorts as the time does.
    pub(crate) fn sort_key(self) -> u64 {
        self.0.abs_diff(i64::MIN)
    }

    pub(crate) fn from_sort_key(key: u64) -> Self {
        Self(i64::MIN.wrapping_add_unsigned(key))
    }
}

/// It saturates, as subtraction does, since a damaged trace may hold any times.
impl std::ops::Add<i64> for Time {
    type Output = Self;

    #[inline]
    fn add(self, ns: i64) -> Self {
        Self(self.0.saturating_add(ns))
    }
}

impl std::ops::Sub for Time {
    type Output = i64;

    #[inline]
    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub(crate) struct FrameId {
    pub(crate) run: RunId,
    pub(crate) id: u64,
}

#[derive(Clone, Debug, PartialEq)]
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
    /// The file says outright that the frame was still open when it was last observed, at this time.
    LastSeen,
    Finish,
    Drop {
        reason: Option<NameId>,
    },
}

/// Receives a trace track by track. A span comes when it ends, so after those inside it.
pub(crate) trait Sink {
    /// Where false, readers do not gather arguments.
    const WANTS_ARGUMENTS: bool = false;
    /// Where false, `Span::parents` may be empty, and readers may use [`Sink::plain_spans`].
    const WANTS_PARENTS: bool = false;
    /// Where true, readers may leave out what lies outside every [`Sink::wanted_period`], and the self
    /// times and counts that they give mean nothing.
    const SKIPS: bool = false;

    /// Comes before the events of each source, in order.
    fn source(&mut self, _source: SourceId) {}

    fn span(&mut self, span: &Span);

    /// The first period that it has a use for, of those that last until `time`.
    fn wanted_period(&self, _time: Time) -> (Time, Time) {
        (Time::MIN, Time::MAX)
    }

    /// `spans` are in the order in which they ended.
    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        let Place { track, domain, frames, stage } = place;
        for &PlainSpan { name, start, end, self_ns } in spans {
            let plain = Span::new(track, domain, name, origin.after(start));
            self.span(&Span {
                end: origin.after(end),
                self_ns: self_ns.into(),
                frames,
                stage,
                ..plain
            });
        }
    }

    /// With two or more, a reader may give plain spans to them, and only their sums to the sink.
    fn helpers(&mut self) -> Vec<&mut dyn Helper> {
        Vec::new()
    }

    fn summed_spans(&mut self, _place: Place, _origin: Time, _summed: &Summed) {}

    /// The helpers were given spans that the trace turned out not to have, as where it is damaged.
    fn distrust_helpers(&mut self) {}

    fn marker(&mut self, _marker: &Marker) {}
    fn counter(&mut self, _counter: &Counter) {}
    fn frame(&mut self, _event: &FrameEvent) {}
}
