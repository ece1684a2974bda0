//! Frames for a trace that has none: each host span of a chosen name is one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::intervals::{Interval, Intervals};
use super::name_pattern::NamePattern;
use crate::model::{
    Attribute, Collection, Counter, FrameEvent, FrameId, FrameStep, Marker, NameId, Role, RunId,
    Shape, Sink, SourceId, Span, Tables, Time, Value,
};

/// The end of a frame whose span is still open where its track ends.
const NEVER: Time = Time::MAX;
/// The attribute that says which span a frame is, where they have several names.
const SPAN_ATTRIBUTE: &str = "span";

/// A first pass, which finds the spans.
pub(super) struct Finder<'a> {
    tables: &'a Tables,
    found: Found,
}

pub(super) struct Found {
    run_name: String,
    has_wildcards: bool,
    /// Each with how many more of its spans are inside one of another of these names than are not.
    names: FxHashMap<NameId, i64>,
    intervals: Vec<(Interval, NameId)>,
}

impl<'a> Finder<'a> {
    /// `None` if no name matches. One that matches without wildcards rules the others out.
    pub(super) fn new(name: &str, tables: &'a Tables) -> Option<Self> {
        let pattern = NamePattern::new(name);
        let has_wildcards = !tables.names().any(|it| pattern.matches_exactly(it.1));
        let matches = |text| {
            if has_wildcards { pattern.matches(text) } else { pattern.matches_exactly(text) }
        };
        let names = tables.names().filter(|it| matches(it.1)).map(|(id, _)| (id, 0)).collect();
        let run_name = if has_wildcards { pattern.stem() } else { name }.into();
        let found = Found { run_name, has_wildcards, names, intervals: Vec::new() };
        (!found.names.is_empty()).then_some(Self { tables, found })
    }

    pub(super) fn found(self) -> Found {
        self.found
    }
}

impl Sink for Finder<'_> {
    const WANTS_DEVICES: bool = false;
    const WANTS_PARENTS: bool = true;

    fn span(&mut self, span: &Span) {
        let (Span { track, start, end, name, .. }, found) = (*span, &mut self.found);
        if found.names.contains_key(&name)
            && span.shape != Shape::EndLost
            && self.tables[track].thread.is_some()
        {
            let is_other = |it: &NameId| *it != name && found.names.contains_key(it);
            let is_inner = found.has_wildcards && span.parents.iter().any(is_other);
            *found.names.entry(name).or_default() += if is_inner { 1 } else { -1 };
            let end = if span.is_finished() { end } else { NEVER };
            let frame = FrameId { run: RunId(0), id: 0 };
            found.intervals.push((Interval { track, start, end, frame }, name));
        }
    }
}

impl Found {
    /// Makes them a run, numbered from 0 as they start. `None` if there are none.
    pub(super) fn finish(self, source: SourceId, tables: &mut Tables) -> Option<SpanFrames> {
        // With `step*`, a `step_inner` is a stage of its `step`.
        let outer = self.intervals.into_iter().filter(|(_, name)| self.names[name] <= 0);
        let (mut intervals, names): (Vec<_>, FxHashSet<_>) = outer.unzip();
        intervals.first()?;
        let (run, shared_name) =
            (tables.add_run(source, &self.run_name, None), tables.name(&self.run_name));
        tables.frame_names.extend(names.iter().map(|&name| (name, shared_name)));
        intervals.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        intervals.iter_mut().zip(0..).for_each(|(span, id)| span.frame = FrameId { run, id });
        let span_attribute =
            (self.has_wildcards && names.len() > 1).then(|| tables.name(SPAN_ATTRIBUTE));
        let is_function = |name: &str| {
            name.starts_with("<built-in ") || name.contains(".py(") && name.contains("): ")
        };
        let is_named = names.iter().all(|&it| !is_function(&tables[it]));
        let functions =
            tables.names().filter(|it| is_named && is_function(it.1)).map(|it| it.0).collect();
        Some(SpanFrames {
            shared_name,
            functions,
            lookup: Intervals::new(&intervals, tables),
            intervals,
            names,
            span_attribute,
        })
    }
}

pub(super) struct SpanFrames {
    names: FxHashSet<NameId>,
    intervals: Vec<Interval>,
    lookup: Intervals,
    span_attribute: Option<NameId>,
    shared_name: NameId,
    /// The Python functions that PyTorch traced, which are no stages of a frame that the program named.
    functions: FxHashSet<NameId>,
}

impl SpanFrames {
    /// Announces the frames to `sink`, and returns a sink that puts spans into them.
    pub(super) fn apply<'a, S: Sink>(
        &'a self,
        tables: &'a Tables,
        sink: &'a mut S,
    ) -> Framed<'a, S> {
        for &Interval { track, start, end, frame } in &self.intervals {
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
    const WANTS_ARGUMENTS: bool = true;
    const WANTS_COPIES: bool = S::WANTS_COPIES;
    const WANTS_PARENTS: bool = true;

    fn wants_arguments_of(&self, name: NameId) -> bool {
        S::WANTS_ARGUMENTS && self.sink.wants_arguments_of(name)
            || self.frames.names.contains(&name)
    }

    fn span(&mut self, span: &Span) {
        let SpanFrames { names, lookup, span_attribute, shared_name, functions, .. } = self.frames;
        let around = || lookup.on_track(span.track, span.start, span.end).map(|it| it.frame);
        let frame = match span.launch {
            Some((track, time)) => lookup.launching(track, time, self.tables),
            // A runtime may run its layers on a pool of threads.
            None if span.operator.is_some() => {
                lookup.launching(span.track, span.start, self.tables)
            }
            None => around(),
        };
        let is_frame = names.contains(&span.name);
        if let Some(frame) = is_frame.then(around).flatten() {
            let own_name = span_attribute.map(|name| (name, Value::Name(span.name)));
            let arguments = span.arguments.iter().filter_map(|(key, value)| match *key {
                Value::Name(name) => Some((name, value.clone())),
                _ => None,
            });
            for (name, value) in own_name.into_iter().chain(arguments) {
                self.sink.attribute(&Attribute { frame, time: span.start, name, value });
            }
        }
        let parent = frame
            .filter(|_| !is_frame)
            .and_then(|_| span.parents.iter().rposition(|parent| names.contains(parent)));
        let is_own = |name: &NameId| !functions.contains(name);
        let outer = parent.map(|at| span.parents[at + 1..].iter().copied().find(is_own));
        let is_stage = outer == Some(None) && is_own(&span.name);
        let role = if is_stage { Role::Stage } else { Role::Detail };
        let stage = outer.map(|it| it.unwrap_or(if is_stage { span.name } else { *shared_name }));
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
