//! Cuts an export to a window of time or to chosen frames, and counts its times from 0.
//!
//! Viewers read times as doubles, which keep nanoseconds only if the times are small.

use std::ops::RangeInclusive;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::Exporter;
use crate::analyse::{Extents, Frame, FrameLog};
use crate::model::{
    Counter, FrameEvent, FrameId, FrameStep, Marker, Sink, SourceId, Span, Tables, Time,
};
use crate::{Error, Trace};

/// The part of a trace to export. A span or frame that reaches into it is kept whole.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection {
    start: Option<Duration>,
    end: Option<Duration>,
    ids: Vec<RangeInclusive<u64>>,
    run: Option<String>,
}

impl Selection {
    /// All of it.
    pub fn all() -> Self {
        Self::default()
    }

    /// Leaves out what is over by this long after the first event.
    pub fn start(self, start: Duration) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Leaves out what begins later than this long after the first event.
    pub fn end(self, end: Duration) -> Self {
        Self { end: Some(end), ..self }
    }

    /// Keeps only the frames with these ids, and with any that further calls add: their spans, and
    /// the markers and counters from their time.
    pub fn frames(mut self, ids: RangeInclusive<u64>) -> Self {
        self.ids.push(ids);
        self
    }

    /// Keeps only the frames of runs with this name.
    pub fn run(self, name: impl Into<String>) -> Self {
        Self { run: Some(name.into()), ..self }
    }

    fn is_by_frame(&self) -> bool {
        !self.ids.is_empty() || self.run.is_some()
    }

    fn names(&self, frame: FrameId, tables: &Tables) -> bool {
        (self.ids.is_empty() || self.ids.iter().any(|ids| ids.contains(&frame.id)))
            && self.run.as_ref().is_none_or(|name| *name == tables[frame.run].name)
    }

    pub(super) fn plan<'a>(&self, trace: &'a Trace) -> Result<Plan<'a>, Error> {
        let time = |time: Duration| Time(time.as_nanos().try_into().unwrap_or(i64::MAX));
        let window = (self.start.map_or(Time::MIN, time), self.end.map_or(Time::MAX, time));
        if window.0 > window.1 {
            return Err(Error::request("the window's start is after its end".into()));
        }
        let (mut survey, tables) = (Survey::default(), &trace.tables);
        trace.replay(&mut survey)?;
        let Survey(extents, mut log) = survey;
        let (origins, mut warm_from) = (extents.origins(tables), log.first_warm_frames(tables));
        for ((time, _), run) in warm_from.iter_mut().zip(&tables.runs) {
            time.0 = time.0.saturating_sub(origins[run.source.index()].0);
        }
        let mut plan = Plan { trace, origins, warm_from, window, frames: None, moments: None };
        if window == (Time::MIN, Time::MAX) && !self.is_by_frame() {
            return Ok(plan);
        }

        let (mut frames, mut moments) = (FxHashSet::default(), Vec::new());
        log.for_each_frame(tables, |frame: &Frame| {
            let source = tables[frame.id.run].source;
            let [first, last] = frame.extent().map(|time| plan.shifted(source, time));
            if self.names(frame.id, tables) && plan.reaches(first, last) {
                frames.insert(frame.id);
                moments.push((tables[source].timeline, first, last));
            }
        });
        if self.is_by_frame() && frames.is_empty() {
            return Err(Error::request(
                "no frame matches; a report lists the runs, and frames by id".into(),
            ));
        }
        moments.sort_unstable();
        moments.dedup_by(|next, merged| {
            let touches = next.0 == merged.0 && next.1 <= merged.2;
            merged.2 = if touches { merged.2.max(next.2) } else { merged.2 };
            touches
        });
        (plan.frames, plan.moments) = (Some(frames), self.is_by_frame().then_some(moments));
        Ok(plan)
    }
}

/// A first pass over the whole trace.
#[derive(Default)]
struct Survey(Extents, FrameLog);

impl Sink for Survey {
    fn source(&mut self, source: SourceId) {
        self.0.source(source);
    }

    fn span(&mut self, span: &Span) {
        self.0.span(span);
        self.1.span(span);
    }

    fn marker(&mut self, marker: &Marker) {
        self.0.marker(marker);
    }

    fn counter(&mut self, counter: &Counter) {
        self.0.counter(counter);
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.0.frame(event);
        self.1.frame(event);
    }
}

pub(super) struct Plan<'a> {
    trace: &'a Trace,
    /// By source.
    origins: Vec<Time>,
    /// By run.
    warm_from: Vec<(Time, u64)>,
    window: (Time, Time),
    /// `None` for all.
    frames: Option<FxHashSet<FrameId>>,
    /// When the frames were on each timeline, if they were chosen by name or id.
    moments: Option<Vec<(SourceId, Time, Time)>>,
}

impl Plan<'_> {
    /// What time 0 is on the first trace's own clock.
    pub(super) fn origin(&self) -> Time {
        self.origins.first().copied().unwrap_or_default()
    }

    /// An empty log that knows the warm-up, which depends on what the export leaves out.
    pub(super) fn frame_log(&self) -> FrameLog {
        FrameLog::with_first_warm_frames(self.warm_from.clone())
    }

    pub(super) fn export(&self, exporter: impl Exporter) -> Result<Vec<String>, Error> {
        let mut selected = Selected { plan: self, source: SourceId(0), sink: exporter };
        let health = self.trace.replay(&mut selected)?;
        selected.sink.finish().map_err(Error::write)?;
        Ok(health.warnings)
    }

    fn shifted(&self, source: SourceId, time: Time) -> Time {
        Time(time.0.saturating_sub(self.origins[source.index()].0))
    }

    fn reaches(&self, first: Time, last: Time) -> bool {
        first <= self.window.1 && self.window.0 <= last
    }

    fn has(&self, frame: &FrameId) -> bool {
        self.frames.as_ref().is_none_or(|frames| frames.contains(frame))
    }
}

struct Selected<'a, S> {
    plan: &'a Plan<'a>,
    source: SourceId,
    sink: S,
}

impl<S> Selected<'_, S> {
    fn shifted(&self, time: Time) -> Time {
        self.plan.shifted(self.source, time)
    }

    /// The time of an instant that is kept.
    fn instant(&self, time: Time) -> Option<Time> {
        let (time, timeline) = (self.shifted(time), self.plan.trace.tables[self.source].timeline);
        let in_a_frame = self.plan.moments.as_ref().is_none_or(|moments| {
            let after = moments.partition_point(|moment| (moment.0, moment.1) <= (timeline, time));
            moments[..after].last().is_some_and(|moment| moment.0 == timeline && time <= moment.2)
        });
        (in_a_frame && self.plan.reaches(time, time)).then_some(time)
    }
}

impl<S: Sink> Sink for Selected<'_, S> {
    const WANTS_ARGUMENTS: bool = S::WANTS_ARGUMENTS;
    const WANTS_PARENTS: bool = S::WANTS_PARENTS;

    fn source(&mut self, source: SourceId) {
        self.source = source;
        self.sink.source(source);
    }

    fn span(&mut self, span: &Span) {
        let (plan, start, end) = (self.plan, self.shifted(span.start), self.shifted(span.end));
        let chosen: Vec<_>;
        let mut frames = span.frames;
        if plan.moments.is_some() {
            chosen = frames.iter().copied().filter(|frame| plan.has(frame)).collect();
            frames = &chosen;
        }
        if plan.reaches(start, end) && (plan.moments.is_none() || !frames.is_empty()) {
            let launch = span.launch.map(|(track, time)| (track, self.shifted(time)));
            self.sink.span(&Span { start, end, frames, launch, ..*span });
        }
    }

    fn marker(&mut self, marker: &Marker) {
        self.instant(marker.time).inspect(|&time| self.sink.marker(&Marker { time, ..*marker }));
    }

    fn counter(&mut self, counter: &Counter) {
        if let Some(time) = self.instant(counter.time) {
            self.sink.counter(&Counter { time, value: counter.value.clone(), ..*counter });
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        let step = match event.step {
            FrameStep::Begin { at } => FrameStep::Begin { at: self.shifted(at) },
            other => other,
        };
        if self.plan.has(&event.frame) {
            self.sink.frame(&FrameEvent { time: self.shifted(event.time), step, ..*event });
        }
    }
}
