//! Cuts an export to a window of time or to chosen frames, and counts its times from 0.
//!
//! Viewers read times as doubles, which keep nanoseconds only if the times are small.

use rustc_hash::FxHashSet;

use super::exporter::Exporter;
use crate::baseline::Limits;
use crate::figures::{LossDetail, loss_rows, unavailable_counters};
use crate::frames::{Frame, FrameLog, Observation, OpenSpan, TimeRanges};
use crate::model::Sample;
use crate::model::{
    Attribute, Counter, FrameEvent, FrameId, FrameStep, LossRow, Marker, Periods, Place, PlainSpan,
    Selection, Sink, SourceId, Span, Time,
};
use crate::{Error, Trace};

impl Selection {
    pub(super) fn plan<'a>(&self, trace: &'a Trace) -> Result<Plan<'a>, Error> {
        let window = self.window()?;
        let tables = &trace.tables;
        let is_by_frame = self.is_by_frame() || self.is_late || tables.has_conditions();
        let is_all = window == (Time::MIN, Time::MAX) && !is_by_frame && tables.chosen.is_none();
        let late = self.is_late.then(|| late_frames(trace)).transpose()?;
        let mut overview = Overview {
            ranges: TimeRanges::default(),
            log: FrameLog::new(tables),
            is_all,
            has_sampled: false,
        };
        let health = trace.replay(&mut overview)?;
        let Overview { ranges, log, has_sampled, .. } = overview;
        let verdicts = if has_sampled { trace.first_pass()?.verdicts } else { Vec::new() };
        let (first_times, mut warm_from) = (ranges.first_times(tables), log.first_warm_frames());
        for ((time, _), run) in warm_from.iter_mut().zip(&tables.runs) {
            time.0 = time.0.saturating_sub(first_times[run.source.index()].0);
        }
        let observation = Observation::new(&health, &ranges, tables);
        let mut plan = Plan {
            trace,
            observation: observation.clone().counted_from(&first_times, tables),
            losses: loss_rows(&health, &ranges, LossDetail::TIMELINE, tables),
            lasts: tables.source_ids().map(|it| ranges.of(it, tables).1).collect(),
            first_times,
            warm_from,
            verdicts,
            window,
            frames: None,
            moments: None,
        };
        if is_all {
            return Ok(plan);
        }

        let (mut frames, mut moments) =
            (FxHashSet::default(), vec![Vec::new(); tables.sources.len()]);
        log.for_each_frame(&observation, |frame: &Frame| {
            let source = tables[frame.id.run].source;
            let [first, last] = frame.time_range();
            let first = frame.begin.map_or(first, |begin| begin.min(first));
            let [first, last] =
                [first, frame.open_until.unwrap_or(last)].map(|time| plan.shifted(source, time));
            let is_late =
                || late.as_ref().is_none_or(|it| it.contains(&(frame.id, frame.time_range()[0])));
            if self.names(frame.id, tables)
                && frame.is_chosen(tables)
                && is_late()
                && plan.reaches(source, first, last)
            {
                frames.insert(frame.id);
                moments[tables[source].timeline.index()].push((first, last));
            }
        })?;
        if is_by_frame && frames.is_empty() && !self.is_late {
            return Err(Error::request(
                "no frame matches; `--format csv --table frames` lists them".into(),
            ));
        }
        let moments = moments.into_iter().map(Periods::from_iter).collect();
        (plan.frames, plan.moments) = (Some(frames), is_by_frame.then_some(moments));
        Ok(plan)
    }
}

/// Each with the time of its first event, since an id may be used again.
fn late_frames(trace: &Trace) -> Result<FxHashSet<(FrameId, Time)>, Error> {
    let (pass, mut late) = (trace.first_pass()?, FxHashSet::default());
    let limits = Limits::new(&pass, trace);
    pass.summaries.for_each(|frame| {
        let is_late = limits.is_late(&frame) && frame.is_chosen(&trace.tables);
        late.extend(is_late.then_some((frame.id, frame.first)))
    })?;
    Ok(late)
}

/// A first look at the whole trace.
struct Overview<'a> {
    ranges: TimeRanges,
    log: FrameLog<'a>,
    /// No frame is left out, so only the begins that a warm-up counts are logged.
    is_all: bool,
    has_sampled: bool,
}

impl Sink for Overview<'_> {
    fn source(&mut self, source: SourceId) {
        self.ranges.source(source);
    }

    fn span(&mut self, span: &Span) {
        self.ranges.span(span);
        (!self.is_all).then(|| self.log.span(span));
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        self.ranges.plain_spans(place, origin, spans);
    }

    fn marker(&mut self, marker: &Marker) {
        self.ranges.marker(marker);
    }

    fn counter(&mut self, counter: &Counter) {
        self.ranges.counter(counter);
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.ranges.frame(event);
        self.has_sampled |= matches!(event.step, FrameStep::Sampling(_));
        if self.is_all { self.log.count_for_warmup(event) } else { self.log.frame(event) }
    }
}

pub(super) struct Plan<'a> {
    trace: &'a Trace,
    /// By source.
    first_times: Vec<Time>,
    /// By source, on its own clock.
    lasts: Vec<Time>,
    /// Its times count from those.
    observation: Observation,
    losses: Vec<LossRow>,
    /// By run.
    warm_from: Vec<(Time, u64)>,
    /// Which frames a profiler made late, and which it did not.
    verdicts: Vec<FrameEvent>,
    window: (Time, Time),
    /// `None` for all.
    frames: Option<FxHashSet<FrameId>>,
    /// When the frames were on each timeline, if they were chosen by name or id.
    moments: Option<Vec<Periods>>,
}

impl<'a> Plan<'a> {
    /// What time 0 is on the first trace's own clock.
    pub(super) fn origin(&self) -> Time {
        self.first_times.first().copied().unwrap_or_default()
    }

    /// For each source, time 0 in Unix nanoseconds.
    pub(super) fn unix_origins(&self) -> Vec<Option<u64>> {
        self.trace
            .tables
            .sources
            .iter()
            .zip(&self.first_times)
            .map(|(source, &first)| source.unix_ns(first))
            .collect()
    }

    /// An empty log that knows the warm-up, which depends on what the export leaves out.
    pub(super) fn frame_log(&self) -> FrameLog<'a> {
        let mut log = FrameLog::new(&self.trace.tables);
        log.warm_from = Some(self.warm_from.clone());
        log
    }

    pub(super) fn export(&self, exporter: impl Exporter) -> Result<Vec<String>, Error> {
        let mut selected = Selected { plan: self, source: SourceId(0), sink: exporter };
        let mut health = self.trace.replay(&mut selected)?;
        for verdict in &self.verdicts {
            selected.source = self.trace.tables[verdict.frame.run].source;
            selected.frame(verdict);
        }
        for sample in &self.trace.tables.evidence.samples {
            selected.source = self.trace.tables[sample.track].source;
            selected
                .instant(sample.time)
                .inspect(|&time| selected.sink.sample(&Sample { time, ..*sample }));
        }
        health.warnings.extend(unavailable_counters(&self.trace.tables));
        let has_no_frame =
            self.moments.is_some() && self.frames.as_ref().is_some_and(|it| it.is_empty());
        health
            .warnings
            .extend(has_no_frame.then(|| "no frame was late, so the export is empty".into()));
        selected.sink.warnings(&health.warnings);
        for loss in &self.losses {
            // A loss whose time is not known lies over the whole of its trace.
            let last = self.shifted(loss.source, self.lasts[loss.source.index()]);
            let time = |ns: u64| Time(ns.try_into().unwrap_or(i64::MAX));
            let from = loss.from_ns.map_or(Time(0), time);
            let to = loss.to_ns.map_or(last, time).max(from);
            if self.reaches(loss.source, from, to) {
                selected.sink.loss(loss, from, to);
            }
        }
        selected.sink.finish(&self.observation)?;
        Ok(health.warnings)
    }

    fn shifted(&self, source: SourceId, time: Time) -> Time {
        Time(time.0.saturating_sub(self.first_times[source.index()].0))
    }

    fn reaches(&self, source: SourceId, first: Time, last: Time) -> bool {
        let since = self.shifted(source, self.trace.tables[source].since);
        first <= self.window.1 && self.window.0.max(since) <= last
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
            self.plan.moments.as_ref().is_none_or(|it| it[timeline.index()].touches(time, time));
        (in_a_frame && self.plan.reaches(self.source, time, time)).then_some(time)
    }
}

impl<S: Sink> Sink for Selected<'_, S> {
    const WANTS_ARGUMENTS: bool = S::WANTS_ARGUMENTS;
    const WANTS_COPIES: bool = S::WANTS_COPIES;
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
        let launch = span.launch.map(|(track, time)| (track, self.shifted(time)));
        let span = Span { start, end, frames, launch, ..*span };
        let open = OpenSpan::of(&span);
        let until = open.and_then(|it| plan.observation.span_open_until(&it, &plan.trace.tables));
        if plan.reaches(self.source, start, until.unwrap_or(end))
            && (plan.moments.is_none() || !frames.is_empty())
        {
            self.sink.span(&span);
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

    fn attribute(&mut self, attribute: &Attribute) {
        if self.plan.has(&attribute.frame) {
            self.sink
                .attribute(&Attribute { time: self.shifted(attribute.time), ..attribute.clone() });
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        let step = match event.step {
            FrameStep::Begin { at, track } => FrameStep::Begin { at: self.shifted(at), track },
            FrameStep::Due(at) => FrameStep::Due(self.shifted(at)),
            other => other,
        };
        if self.plan.has(&event.frame) {
            self.sink.frame(&FrameEvent { time: self.shifted(event.time), step, ..*event });
        }
    }
}
