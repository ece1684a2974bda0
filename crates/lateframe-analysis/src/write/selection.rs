//! Cuts an export to a window of time or to chosen frames, and counts its times from 0.
//!
//! Viewers read times as doubles, which keep nanoseconds only if the times are small.

use rustc_hash::FxHashSet;

use super::Exporter;
use crate::analyse::{Extents, Frame, FrameLog, Windows, unavailable_counters};
use crate::model::{
    Counter, FrameEvent, FrameId, FrameStep, Marker, Selection, Sink, SourceId, Span, Time,
};
use crate::{Error, Trace};

impl Selection {
    pub(super) fn plan<'a>(&self, trace: &'a Trace) -> Result<Plan<'a>, Error> {
        let window = self.window()?;
        let (mut survey, tables) = (Survey::default(), &trace.tables);
        trace.replay(&mut survey)?;
        let Survey(extents, mut log) = survey;
        if log.has_sampled() {
            // It finds the frames that sampling held up, which replays then mark.
            trace.survey()?;
        }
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
                "no frame matches; `--format csv --table frames` lists them".into(),
            ));
        }
        let moments = Windows::new(moments, tables);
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
    moments: Option<Windows>,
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
        let mut health = self.trace.replay(&mut selected)?;
        health.warnings.extend(unavailable_counters(&self.trace.tables));
        selected.sink.warnings(&health.warnings);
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
        let in_a_frame =
            self.plan.moments.as_ref().is_none_or(|it| it.on(timeline).touches(time, time));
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
        if let Some(time) = self.instant(counter.time).filter(|_| counter.coverage > 0.0) {
            self.sink.counter(&Counter { time, value: counter.value.clone(), ..*counter });
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        let step = match event.step {
            FrameStep::Begin { at, track } => FrameStep::Begin { at: self.shifted(at), track },
            other => other,
        };
        if self.plan.has(&event.frame) {
            self.sink.frame(&FrameEvent { time: self.shifted(event.time), step, ..*event });
        }
    }
}
