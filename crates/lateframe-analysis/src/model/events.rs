//! The events of a trace, and what receives them.

use super::{NameId, RunId, TrackId};

/// Nanoseconds on the trace's timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
}

impl Value {
    /// `None` for what is not a finite number.
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Signed(value) => Some(value as f64),
            Self::Unsigned(value) => Some(value as f64),
            Self::Float(value) => value.is_finite().then_some(value),
            Self::Bool(_) | Self::Text(_) | Self::Name(_) => None,
        }
    }
}

pub(crate) type Argument = (NameId, Value);

/// How a span lies on its track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    /// Wholly inside or outside each other nested span of the track.
    Nested,
    /// It ended while a span that began inside it was open.
    Crossing,
    /// A kernel invocation, which may overlap anything.
    Free,
    /// Still open where its track ends. `end` is the track's last event.
    Unfinished,
    /// Its end was lost, and the track goes on. `end` is when that was noticed.
    EndLost,
}

/// What a span is to its frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// It brings them to the track.
    Stage,
    /// A stage inside another stage of the same frame, so there was no wait before it.
    InnerStage,
    /// It is inside a stage, or has no frame.
    Detail,
}

#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(crate) track: TrackId,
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
    /// For device work, where and when the host recorded or launched it.
    pub(crate) launch: Option<(TrackId, Time)>,
    pub(crate) arguments: &'a [Argument],
}

impl Span<'_> {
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
}

#[derive(Clone, Copy)]
pub(crate) struct FrameEvent {
    pub(crate) frame: FrameId,
    /// When it was recorded.
    pub(crate) time: Time,
    pub(crate) step: FrameStep,
}

/// In the order that holds at one instant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FrameStep {
    Begin { at: Time },
    Ready { stage: NameId, resource: Option<NameId> },
    Finish,
    Drop { reason: Option<NameId> },
}

/// Receives a trace track by track. A span comes when it ends, so after those inside it.
pub(crate) trait Sink {
    /// Where false, readers do not gather arguments.
    const WANTS_ARGUMENTS: bool = false;
    /// Where false, `Span::parents` may be empty, and readers may use [`Sink::plain_spans`].
    const WANTS_PARENTS: bool = false;

    fn span(&mut self, span: &Span);

    /// `spans` are in the order in which they ended.
    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        let Place { track, frames, stage } = place;
        for &PlainSpan { name, start, end, self_ns } in spans {
            let (start, end, self_ns) = (origin.after(start), origin.after(end), self_ns.into());
            let (shape, role, launch) = (Shape::Nested, Role::Detail, None);
            let (parents, arguments) = (&[], &[]);
            self.span(&Span {
                track,
                name,
                start,
                end,
                self_ns,
                shape,
                role,
                frames,
                stage,
                parents,
                launch,
                arguments,
            });
        }
    }

    fn marker(&mut self, _marker: &Marker) {}
    fn counter(&mut self, _counter: &Counter) {}
    fn frame(&mut self, _event: &FrameEvent) {}
}
