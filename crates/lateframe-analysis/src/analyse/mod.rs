//! Turns a trace's events into a report, in one pass.

mod distribution;
mod extent;
mod frames;
mod instants;
mod latency;
mod spans;
mod stages;
mod utilisation;
mod worst;

use serde::Serialize;

pub(crate) use distribution::Summary;
pub(crate) use extent::Extent;
pub(crate) use frames::{Frame, FrameLog, Outcome};
use instants::{CounterRow, Instants, MarkerRow};
use latency::Latencies;
pub(crate) use latency::{Frames, RunFrames};
pub(crate) use spans::SpanRow;
use spans::Spans;
use stages::{StageRow, Stages};
use utilisation::{DomainRow, Utilisation};
use worst::Worst;
pub(crate) use worst::WorstFrame;

use crate::model::units::count;
use crate::model::{
    Counter, FrameEvent, Health, Marker, Place, PlainSpan, Sink, Span, Tables, Time,
};
use crate::{Error, Trace};

/// The figures of a trace. [`Report::write`] renders them.
#[derive(Debug)]
pub struct Report {
    pub(crate) figures: Figures,
    /// How many of the warnings, from the first, came from reading.
    recording_warnings: usize,
}

/// The report's JSON, which `docs/report.md` describes. Fields may be added, and never changed.
#[derive(Debug, Serialize)]
pub(crate) struct Figures {
    schema: u32,
    pub(crate) traces: Vec<String>,
    pub(crate) duration_ns: u64,
    pub(crate) frames: Frames,
    pub(crate) runs: Vec<RunFrames>,
    pub(crate) worst_frames: Vec<WorstFrame>,
    pub(crate) stages: Vec<StageRow>,
    pub(crate) spans: Vec<SpanRow>,
    pub(crate) domains: Vec<DomainRow>,
    pub(crate) counters: Vec<CounterRow>,
    pub(crate) markers: Vec<MarkerRow>,
    pub(crate) health: Health,
}

impl Report {
    /// What makes the figures doubtful or absent, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.figures.health.warnings
    }

    /// Those of the warnings that are about the recording and its file, and not about frames.
    pub fn recording_warnings(&self) -> &[String] {
        &self.warnings()[..self.recording_warnings]
    }
}

struct Collector<'a> {
    tables: &'a Tables,
    extent: Extent,
    spans: Spans,
    utilisation: Utilisation,
    instants: Instants,
    frames: FrameLog,
}

impl Sink for Collector<'_> {
    fn span(&mut self, span: &Span) {
        self.extent.span(span);
        if span.is_finished() {
            self.spans.add(span, self.tables[span.track].domain);
            self.utilisation.add(span);
            self.frames.span(span);
        }
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        self.extent.plain_spans(place, origin, spans);
        self.spans.add_plain(spans, self.tables[place.track].domain, place.stage);
        self.utilisation.add_plain(place.track, spans);
    }

    fn marker(&mut self, marker: &Marker) {
        self.extent.marker(marker);
        self.instants.add_marker(marker);
    }

    fn counter(&mut self, counter: &Counter) {
        self.extent.counter(counter);
        self.instants.add_counter(counter, self.tables);
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.extent.frame(event);
        self.frames.frame(event);
    }
}

impl Trace {
    /// Reads every event and works out the figures.
    pub fn report(&self) -> Result<Report, Error> {
        let tables = &self.tables;
        let mut found = Collector {
            tables,
            extent: Extent::default(),
            spans: Spans::new(tables),
            utilisation: Utilisation::new(tables),
            instants: Instants::default(),
            frames: FrameLog::default(),
        };
        let health = self.replay(&mut found)?;

        let (mut latencies, mut stages, mut worst) = <(Latencies, Stages, Worst)>::default();
        found.frames.for_each_frame(tables, |frame| {
            latencies.add(frame, tables);
            stages.add(frame, tables);
            worst.add(frame, tables);
        });
        let (repeats, backward) = (latencies.repeats, latencies.backward);
        let stray_waits = stages.stray_waits(tables);
        let (frames, runs) = latencies.finish(tables);
        let (counters, markers) = found.instants.finish(tables);
        let duration_ns = found.extent.duration_ns();
        let mut figures = Figures {
            schema: 1,
            traces: vec![self.label.clone()],
            duration_ns,
            frames,
            runs,
            worst_frames: worst.finish(found.extent.origin()),
            stages: stages.finish(tables),
            spans: found.spans.finish(tables),
            domains: found.utilisation.finish(duration_ns, tables),
            counters,
            markers,
            health,
        };
        let recording_warnings = figures.health.warnings.len();
        let warnings = frame_warnings(&figures, repeats, backward);
        figures.health.warnings.extend(warnings.into_iter().chain(stray_waits));
        Ok(Report { figures, recording_warnings })
    }
}

/// Gives the reason for each figure that is absent, and for each frame that is left out.
fn frame_warnings(figures: &Figures, repeats: u64, backward: u64) -> Vec<String> {
    let frames = &figures.frames;
    let counted = [
        (frames.unfinished, "begun and never finished or dropped"),
        (frames.unmeasured - backward, "left out, having no begin in the trace"),
        (backward, "left out, for ending before beginning; give sensor times on CLOCK_MONOTONIC"),
        (repeats, "begun with an id that its run had used; start a new run when ids begin again"),
    ];
    let counted = counted.into_iter().filter(|&(found, _)| found > 0);
    let mut warnings: Vec<_> =
        counted.map(|(found, what)| format!("{} {what}", count(found, "frame"))).collect();
    let absent = match frames.count {
        0 if figures.health.events == 0 => Some("the trace has no events"),
        0 if figures.runs.is_empty() => Some(
            "no latency, since the trace has no frames; --frame NAME takes spans of that name as frames",
        ),
        0 if frames.warmup.count > 0 => Some("no latency, since every finished frame is warm-up"),
        0 => Some("no latency, since no frame both began and finished"),
        _ if frames.throughput_hz.is_none() => Some("no throughput, since that takes two finishes"),
        _ => None,
    };
    warnings.extend(absent.map(String::from));
    if figures.runs.iter().any(|run| run.frames.late.is_none()) {
        let advice = "late frames are not counted in a run without a deadline; try --deadline 33ms";
        warnings.push(advice.into());
    }
    warnings
}
