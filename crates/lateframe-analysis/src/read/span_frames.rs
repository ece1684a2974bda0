//! Frames for a trace that has none: each host span of a chosen name is one.

use rustc_hash::FxHashSet;

use super::intervals::{Interval, Intervals};
use crate::model::{
    Collection, Counter, FrameEvent, FrameId, FrameStep, Marker, NameId, Role, RunId, Shape, Sink,
    SourceId, Span, Tables, Time,
};

/// The end of a frame whose span is still open where its track ends.
const NEVER: Time = Time::MAX;

/// A first pass, which finds the spans.
pub(super) struct Finder<'a> {
    tables: &'a Tables,
    found: Found,
}

pub(super) struct Found {
    names: FxHashSet<NameId>,
    intervals: Vec<Interval>,
}

impl<'a> Finder<'a> {
    /// Looks for `name`, and for `name#N` as PyTorch numbers its steps. `None` if there is no such name.
    pub(super) fn new(name: &str, tables: &'a Tables) -> Option<Self> {
        let is_number =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let matches = |rest: &str| rest.is_empty() || rest.strip_prefix('#').is_some_and(is_number);
        let names = tables.names().filter(|(_, text)| text.strip_prefix(name).is_some_and(matches));
        let found = Found { names: names.map(|(id, _)| id).collect(), intervals: Vec::new() };
        (!found.names.is_empty()).then_some(Self { tables, found })
    }

    pub(super) fn found(self) -> Found {
        self.found
    }
}

impl Sink for Finder<'_> {
    fn span(&mut self, span: &Span) {
        let Span { track, start, end, name, .. } = *span;
        if self.found.names.contains(&name)
            && span.shape != Shape::EndLost
            && self.tables[track].thread.is_some()
        {
            self.found.intervals.push(Interval {
                track,
                start,
                end: if span.is_finished() { end } else { NEVER },
                frame: FrameId { run: RunId(0), id: 0 },
            });
        }
    }
}

impl Found {
    /// Makes them a run, numbered from 0 as they start. `None` if there are none.
    pub(super) fn finish(
        mut self,
        name: &str,
        source: SourceId,
        tables: &mut Tables,
    ) -> Option<SpanFrames> {
        self.intervals.first()?;
        let (run, shared_name) = (tables.add_run(source, name, None), tables.name(name));
        tables.frame_names.extend(self.names.iter().map(|&numbered| (numbered, shared_name)));
        self.intervals.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        self.intervals.iter_mut().zip(0..).for_each(|(span, id)| span.frame = FrameId { run, id });
        Some(SpanFrames { lookup: Intervals::new(&self.intervals, tables), found: self })
    }
}

pub(super) struct SpanFrames {
    found: Found,
    lookup: Intervals,
}

impl SpanFrames {
    /// Announces the frames to `sink`, and returns a sink that puts spans into them.
    pub(super) fn apply<'a, S: Sink>(
        &'a self,
        tables: &'a Tables,
        sink: &'a mut S,
    ) -> Framed<'a, S> {
        for &Interval { track, start, end, frame } in &self.found.intervals {
            sink.frame(&FrameEvent {
                frame,
                time: start,
                step: FrameStep::Begin { at: start, track: Some(track) },
            });
            if end != NEVER {
                sink.frame(&FrameEvent { frame, time: end, step: FrameStep::Finish });
            }
        }
        Framed { frames: self, tables, sink }
    }
}

/// The frames that were recorded, if any, are left out.
pub(super) struct Framed<'a, S> {
    frames: &'a SpanFrames,
    tables: &'a Tables,
    sink: &'a mut S,
}

impl<S: Sink> Sink for Framed<'_, S> {
    const WANTS_ARGUMENTS: bool = S::WANTS_ARGUMENTS;
    const WANTS_COPIES: bool = S::WANTS_COPIES;
    const WANTS_PARENTS: bool = true;

    fn span(&mut self, span: &Span) {
        let SpanFrames { found, lookup } = self.frames;
        let around = lookup.on_track(span.track, span.start, span.end).map(|it| it.frame);
        let frame = match span.launch {
            Some((track, time)) => lookup.launching(track, time, self.tables),
            // A runtime may run its layers on a pool of threads.
            None if span.operator.is_some() => {
                lookup.launching(span.track, span.start, self.tables)
            }
            None => around,
        };
        let is_frame = found.names.contains(&span.name);
        let parent = frame
            .filter(|_| !is_frame)
            .and_then(|_| span.parents.iter().rposition(|parent| found.names.contains(parent)));
        let is_stage = parent.is_some_and(|at| at + 1 == span.parents.len());
        let role = if is_stage { Role::Stage } else { Role::Detail };
        let stage = parent.map(|at| *span.parents.get(at + 1).unwrap_or(&span.name));
        self.sink.span(&Span { role, frames: frame.as_slice(), stage, ..*span });
    }

    fn collection(&mut self, collection: &Collection) {
        self.sink.collection(collection);
    }

    fn marker(&mut self, marker: &Marker) {
        self.sink.marker(marker);
    }

    fn counter(&mut self, counter: &Counter) {
        self.sink.counter(counter);
    }
}
