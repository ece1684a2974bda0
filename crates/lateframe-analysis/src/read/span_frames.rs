//! Frames for a trace that has none: each host span of a chosen name is one.

use crate::model::{
    Counter, FrameEvent, FrameId, FrameStep, Marker, NameId, Role, RunId, Shape, Sink, Span, Time,
    TrackId,
};

#[derive(Clone, Copy)]
struct Interval {
    track: TrackId,
    start: Time,
    end: Time,
    id: u64,
}

/// A first pass, which finds the spans.
pub(super) struct Finder {
    name: NameId,
    found: Vec<Interval>,
}

impl Finder {
    pub(super) fn new(name: NameId) -> Self {
        Self { name, found: Vec::new() }
    }

    /// Numbers the frames from 0 as they start. `None` if there are none.
    pub(super) fn finish(self, run: RunId) -> Option<SpanFrames> {
        let Self { name, mut found } = self;
        // A span of the name inside another, as in recursion, is part of the outer one's frame.
        found.sort_by_key(|span| (span.track, span.start, std::cmp::Reverse(span.end)));
        found.dedup_by(|inner, outer| inner.track == outer.track && inner.end <= outer.end);
        found.sort_by_key(|span| span.start);
        found.iter_mut().zip(0..).for_each(|(span, id)| span.id = id);
        found.sort_by_key(|span| span.track);
        (!found.is_empty()).then_some(SpanFrames { name, run, intervals: found })
    }
}

impl Sink for Finder {
    fn span(&mut self, span: &Span) {
        if span.name == self.name && span.is_finished() && span.shape != Shape::Free {
            self.found.push(Interval {
                track: span.track,
                start: span.start,
                end: span.end,
                id: 0,
            });
        }
    }
}

pub(super) struct SpanFrames {
    name: NameId,
    run: RunId,
    /// By track, then by start.
    intervals: Vec<Interval>,
}

impl SpanFrames {
    /// Announces the frames to `sink`, and returns a sink that puts spans into them.
    pub(super) fn apply<'a, S: Sink>(&'a self, sink: &'a mut S) -> Framed<'a, S> {
        for &Interval { start, end, id, .. } in &self.intervals {
            let frame = FrameId { run: self.run, id };
            sink.frame(&FrameEvent { frame, time: start, step: FrameStep::Begin { at: start } });
            sink.frame(&FrameEvent { frame, time: end, step: FrameStep::Finish });
        }
        Framed { frames: self, sink }
    }

    fn around(&self, track: TrackId, start: Time, end: Time) -> Option<FrameId> {
        let after =
            self.intervals.partition_point(|span| (span.track, span.start) <= (track, start));
        let found = self.intervals[..after].last()?;
        (found.track == track && end <= found.end)
            .then_some(FrameId { run: self.run, id: found.id })
    }
}

/// The frames that were recorded, if any, are left out.
pub(super) struct Framed<'a, S> {
    frames: &'a SpanFrames,
    sink: &'a mut S,
}

impl<S: Sink> Sink for Framed<'_, S> {
    const WANTS_ARGUMENTS: bool = S::WANTS_ARGUMENTS;
    const WANTS_PARENTS: bool = true;

    fn span(&mut self, span: &Span) {
        let frame = match span.launch {
            Some((track, time)) => self.frames.around(track, time, time),
            None => self.frames.around(span.track, span.start, span.end),
        };
        let frame_name = self.frames.name;
        let outermost = span.parents.iter().position(|&parent| parent == frame_name);
        let is_stage = frame.is_some() && outermost.is_some_and(|at| at + 1 == span.parents.len());
        let role = if is_stage { Role::Stage } else { Role::Detail };
        let stage = frame.and(outermost).map(|at| *span.parents.get(at + 1).unwrap_or(&span.name));
        self.sink.span(&Span { role, frames: frame.as_slice(), stage, ..*span });
    }

    fn marker(&mut self, marker: &Marker) {
        self.sink.marker(marker);
    }

    fn counter(&mut self, counter: &Counter) {
        self.sink.counter(counter);
    }
}
