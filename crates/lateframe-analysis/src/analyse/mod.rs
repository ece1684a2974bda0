//! Turns a trace's events into a report, in one pass.

mod caveats;
mod distribution;
mod extent;
mod frames;
mod instants;
mod latency;
mod spans;
mod stages;
mod utilisation;
mod visits;
mod worst;

use serde::Serialize;

pub(crate) use caveats::IMPORTED;
pub(crate) use distribution::Summary;
pub(crate) use extent::Extents;
pub(crate) use frames::{Frame, FrameLog, Outcome};
use instants::{CounterRow, Instants, MarkerRow};
use latency::Latencies;
pub(crate) use latency::{Frames, RunFrames};
pub(crate) use spans::SpanRow;
use spans::{OperatorRow, Spans};
use stages::{StageRow, Stages};
use utilisation::{DomainRow, Utilisation};
use worst::Worst;
pub(crate) use worst::WorstFrame;

use crate::model::{
    Counter, FrameEvent, Health, Marker, Place, PlainSpan, Sink, SourceId, Span, Tables, Time,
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
    pub(crate) operators: Vec<OperatorRow>,
    pub(crate) domains: Vec<DomainRow>,
    pub(crate) counters: Vec<CounterRow>,
    pub(crate) markers: Vec<MarkerRow>,
    pub(crate) frame_candidates: Vec<String>,
    pub(crate) health: Health,
}

impl Report {
    /// What makes the figures doubtful or absent, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        let health = &self.figures.health;
        &health.warnings[..health.warnings.len() - usize::from(health.is_imported)]
    }

    /// Those of the warnings that are about the recording and its file, and not about frames.
    pub fn recording_warnings(&self) -> &[String] {
        &self.warnings()[..self.recording_warnings]
    }
}

struct Collector<'a> {
    tables: &'a Tables,
    extent: Extents,
    spans: Spans,
    utilisation: Utilisation,
    instants: Instants,
    frames: FrameLog,
}

impl Sink for Collector<'_> {
    fn source(&mut self, source: SourceId) {
        self.extent.source(source);
        self.utilisation.enter(source, self.tables);
    }

    fn span(&mut self, span: &Span) {
        self.extent.span(span);
        if span.is_finished() {
            self.spans.add(span, self.tables);
            self.utilisation.add(span);
            self.frames.span(span);
        }
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        self.extent.plain_spans(place, origin, spans);
        self.spans.add_plain(spans, place.domain, place.stage);
        self.utilisation.add_plain(place, origin, spans);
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
            extent: Extents::default(),
            spans: Spans::new(tables),
            utilisation: Utilisation::new(),
            instants: Instants::default(),
            frames: FrameLog::default(),
        };
        let health = self.replay(&mut found)?;

        let (mut latencies, mut stages, mut worst) = <(Latencies, Stages, Worst)>::default();
        found.frames.for_each_frame(tables, |frame| {
            latencies.add(frame, tables);
            stages.add(frame);
            worst.add(frame, tables);
        });
        let (oddities, stray_waits) = (latencies.oddities, stages.stray_waits(tables));
        let (frames, runs) = latencies.finish(tables);
        let (counters, markers) = found.instants.finish(tables);
        let spans = found.spans.finish(tables);
        let mut figures = Figures {
            schema: 1,
            traces: tables.sources.iter().map(|source| source.label.clone()).collect(),
            duration_ns: found.extent.duration_ns(tables.source_ids(), tables),
            frames,
            frame_candidates: if runs.is_empty() {
                caveats::frame_candidates(&spans)
            } else {
                Vec::new()
            },
            runs,
            worst_frames: worst.finish(&found.extent.origins(tables)),
            stages: stages.finish(tables),
            operators: spans::operators(&spans),
            spans,
            domains: found.utilisation.finish(&found.extent, tables),
            counters,
            markers,
            health,
        };
        let recording_warnings = figures.health.warnings.len();
        let warnings = caveats::frame_warnings(&figures, &oddities).into_iter().chain(stray_waits);
        let health = &mut figures.health;
        health.warnings.extend(warnings.chain(health.is_imported.then(|| IMPORTED.into())));
        Ok(Report { figures, recording_warnings })
    }
}
