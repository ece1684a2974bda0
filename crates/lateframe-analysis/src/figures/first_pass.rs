//! The pass over a trace that gives its figures, and a summary of each frame.

use super::cadence::Cadences;
use super::caveats;
use super::counters::Counters;
use super::document::Figures;
use super::latency::{Latencies, RunFrames, all_warmup_runs};
use super::losses::{LossDetail, loss_rows};
use super::markers::Markers;
use super::milestones::Milestones;
use super::open_times::OpenTimes;
use super::profiler_cost::{ProfilerCosts, SampledFrame};
use super::shape::Shapes;
use super::spans::{self, Spans};
use super::stages::Stages;
use super::tags::Steps;
use super::utilisation::Utilisation;
use super::worst::Worst;
use crate::frames::{
    Frame, FrameLog, FrameSummary, Observation, OpenSpan, Paradoxes, StageOrder, Summaries,
    SummaryLog, TimeRanges,
};
use crate::model::{
    Aggregate, Attribute, Count, Counter, FrameEvent, Health, Helper, Marker, Place, PlainSpan,
    Sink, SourceId, Span, Subject, Summed, Tables, Time,
};
use crate::{Error, Trace};

/// In the second pass, a stage or a kernel takes as much memory as this many plain spans.
const STAGE_WEIGHT: u64 = 8;

pub(crate) struct FirstPass {
    /// Without causes.
    pub(crate) figures: Figures,
    pub(crate) summaries: Summaries,
    /// By run, how many frames in the trace have each [fitness](FrameSummary::fitness).
    pub(crate) frame_counts: Vec<[u64; 4]>,
    /// The figures of all frames, where those above are of only the chosen ones.
    whole_runs: Option<Vec<RunFrames>>,
    /// Whether any frame has a number for an attribute.
    pub(crate) has_numbers: bool,
    pub(crate) order: StageOrder,
    /// For each source, the time from which reports count.
    pub(crate) first_times: Vec<Time>,
    /// The first and last time of the first source.
    pub(crate) time_range: (Time, Time),
    pub(crate) observation: Observation,
    pub(crate) open_times: OpenTimes,
    /// Those that are set apart, by run.
    pub(crate) sampled: Vec<SampledFrame>,
    pub(crate) has_sampled: bool,
    /// What was taken in beside the trace's own events: which frames a profiler made late, or did not.
    pub(crate) verdicts: Vec<FrameEvent>,
}

/// Is told of every frame in a first pass, by run and id.
pub(crate) trait FrameListener {
    /// Comes before each pass, since one may be made again with other verdicts.
    fn start(&mut self) {}
    fn frame(&mut self, _frame: &Frame, _summary: &FrameSummary) {}
}

impl FrameListener for () {}

struct Collector<'a> {
    tables: &'a Tables,
    ranges: TimeRanges,
    /// That of the present source.
    since: Time,
    spans: Spans,
    /// One for each core, made when they are first asked for.
    helpers: Vec<Spans>,
    cores: usize,
    trusts_helpers: bool,
    utilisation: Utilisation,
    counters: Counters,
    markers: Markers,
    steps: Steps,
    frames: FrameLog<'a>,
    open_spans: Vec<OpenSpan>,
    costs: ProfilerCosts,
}

impl Sink for Collector<'_> {
    fn source(&mut self, source: SourceId) {
        self.ranges.source(source);
        self.since = self.tables[source].since;
        self.steps.enter(source, self.tables);
        self.utilisation.enter(source, self.tables);
    }

    fn span(&mut self, span: &Span) {
        self.ranges.span(span);
        self.frames.span(span);
        if !self.tables.is_span_chosen(span) {
            return if span.is_finished() && span.end >= self.since {
                self.utilisation.add(span)
            };
        }
        if let Some(open) = OpenSpan::of(span) {
            return self.open_spans.push(open);
        }
        self.spans.add(span, self.tables);
        self.utilisation.add(span);
        self.steps.add(span);
        self.counters.add_span(span, self.tables);
        self.costs.add_span(span);
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        self.ranges.plain_spans(place, origin, spans);
        let recent = &spans[spans.partition_point(|it| origin.after(it.end) < self.since)..];
        let counted = match place.frames {
            [] if !self.tables.has_conditions() => recent,
            frames if frames.iter().any(|&it| self.tables.is_chosen(it, origin)) => spans,
            _ => &[],
        };
        self.spans.add_plain(counted, place.domain, place.stage);
        (!recent.is_empty()).then(|| self.utilisation.add_plain(place, origin, recent));
    }

    fn helpers(&mut self) -> Vec<&mut dyn Helper> {
        self.helpers.resize_with(self.cores, || Spans::new(self.tables));
        self.helpers.iter_mut().map(|helper| helper as _).collect()
    }

    fn summed_spans(&mut self, place: Place, origin: Time, summed: &Summed) {
        self.ranges.summed_spans(place, origin, summed);
        self.spans.place(summed.names, place.domain, place.stage);
        self.utilisation.add_sum(place, summed.count, summed.self_ns);
    }

    fn distrust_helpers(&mut self) {
        self.trusts_helpers = false;
    }

    fn marker(&mut self, marker: &Marker) {
        self.ranges.marker(marker);
        (marker.time >= self.since).then(|| self.markers.add(marker));
    }

    fn counter(&mut self, counter: &Counter) {
        self.ranges.counter(counter);
        (counter.time >= self.since).then(|| self.counters.add_sample(counter, self.tables));
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.ranges.frame(event);
        self.frames.frame(event);
    }

    fn attribute(&mut self, attribute: &Attribute) {
        self.frames.attribute(attribute);
    }
}

impl<'a> Collector<'a> {
    fn of(trace: &'a Trace, cores: usize) -> Result<(Self, Health), Error> {
        let tables = &trace.tables;
        let mut found = Collector {
            tables,
            ranges: TimeRanges::default(),
            since: Time::MIN,
            spans: Spans::new(tables),
            helpers: Vec::new(),
            cores,
            trusts_helpers: true,
            utilisation: Utilisation::new(),
            counters: Counters::default(),
            markers: Markers::default(),
            steps: Steps::default(),
            frames: FrameLog::new(tables),
            open_spans: Vec::new(),
            costs: ProfilerCosts::default(),
        };
        let health = trace.replay(&mut found)?;
        if !found.trusts_helpers {
            drop(found);
            return Self::of(trace, 1);
        }
        found.helpers.drain(..).for_each(|helper| found.spans.merge(&helper));
        Ok((found, health))
    }
}

impl FirstPass {
    /// Those of every run, whichever frames were chosen.
    pub(crate) fn whole_runs(&self) -> &[RunFrames] {
        self.whole_runs.as_ref().unwrap_or(&self.figures.runs)
    }

    /// On average, with each stage and kernel counted for the memory that it takes.
    pub(crate) fn spans_a_frame(&self) -> u64 {
        let Figures { spans, stages, frames, milestones, .. } = &self.figures;
        let spans = spans.iter().map(|it| (it.count, if it.is_on_host { 1 } else { STAGE_WEIGHT }));
        let legs = milestones
            .iter()
            .map(|it| (it.first.count.saturating_add(it.gap.count), 2 * STAGE_WEIGHT));
        let all = spans.chain(stages.iter().map(|it| (it.count, STAGE_WEIGHT))).chain(legs);
        let weight =
            all.fold(0u64, |sum, (count, weight)| sum.saturating_add(count.saturating_mul(weight)));
        let others = frames
            .finished_apart()
            .saturating_add(frames.unfinished)
            .saturating_add(frames.cancelled);
        weight / frames.decided().saturating_add(others).max(1)
    }

    /// Fills `statistics` with all that would stand in for the whole trace.
    pub(crate) fn of(
        trace: &Trace,
        verdicts: Vec<FrameEvent>,
        statistics: Option<&mut Vec<Aggregate>>,
        listener: &mut dyn FrameListener,
    ) -> Result<Self, Error> {
        let (tables, is_filtered) = (&trace.tables, trace.tables.chosen.is_some());
        // Helpers do not know whose spans they add up.
        let (mut found, mut health) =
            Collector::of(trace, if is_filtered { 1 } else { trace.options.core_count() })?;
        let (mut latencies, mut milestones, mut stages, mut worst) =
            <(Latencies, Milestones, Stages, Worst)>::default();
        let (mut unfiltered, mut has_numbers) = (is_filtered.then(Latencies::default), false);
        let (mut summaries, first_times) =
            (SummaryLog::default(), found.ranges.first_times(tables));
        let (mut frame_counts, mut has_sampled) = (vec![[0; 4]; tables.runs.len()], false);
        let observation = Observation::new(&health, &found.ranges, tables);
        let mut open_times = OpenTimes::of_spans(&found.open_spans, &observation, tables);
        health.losses = loss_rows(&health, &found.ranges, LossDetail::REPORT, tables);
        let mut paradoxes = Paradoxes::default();
        let mut shapes = Shapes::new(tables, &first_times, &health);
        verdicts.iter().for_each(|verdict| found.frames.frame(verdict));
        found.utilisation.merge_overlaps()?;
        let order = found.frames.for_each_frame(&observation, |frame| {
            let summary = FrameSummary::of(frame, tables);
            frame_counts[frame.id.run.index()][summary.fitness()] += 1;
            has_sampled |= summary.is_sampled();
            summaries.add(summary, tables);
            listener.frame(frame, &summary);
            has_numbers |= frame.attributes.iter().any(|it| it.value.number().is_some());
            unfiltered.iter_mut().for_each(|all| all.add(frame, tables));
            if !frame.is_chosen(tables) {
                return;
            }
            frame.paradox.inspect(|&it| paradoxes.add(it, frame.id.id));
            found.costs.add_frame(frame, tables);
            milestones.add(frame, tables);
            open_times.add_frame(frame, tables);
            latencies.add(frame, tables);
            stages.add(frame, tables);
            worst.add(frame, tables);
            shapes.add(frame);
            found.counters.add_frame(frame, tables);
        })?;
        for source in tables.source_ids() {
            found.utilisation.enter(source, tables);
            let all = if is_filtered { &[][..] } else { &tables[source].aggregates };
            let mut finished = all.iter().filter_map(|it| match it.0 {
                Subject::Frames(run, Count::Finishes) => Some(run),
                _ => None,
            });
            let all_warmup = all_warmup_runs(all, tables);
            let is_warmup = !all_warmup.is_empty() && finished.all(|run| all_warmup.contains(&run));
            for aggregate in all {
                found.spans.absorb(aggregate);
                found.utilisation.absorb(aggregate);
                found.counters.absorb(aggregate);
                found.markers.absorb(aggregate);
                latencies.absorb(aggregate, &all_warmup, tables);
                found.costs.absorb(aggregate, tables);
                (!is_warmup).then(|| milestones.absorb(aggregate));
                (!is_warmup).then(|| stages.absorb(aggregate));
            }
        }
        let summaries = summaries.finish()?;
        let cadences = Cadences::of(&summaries, &health, tables)?;
        if let Some(all) = statistics {
            all.extend(cadences.aggregates());
            all.extend(found.spans.aggregates().chain(found.utilisation.aggregates()));
            all.extend(
                found
                    .counters
                    .aggregates()
                    .chain(found.markers.aggregates())
                    .chain(latencies.aggregates(tables))
                    .chain(milestones.aggregates())
                    .chain(stages.aggregates()),
            );
        }
        let (faults, stray_waits) = (latencies.faults, stages.stray_waits(tables));
        if let Some(whole) = unfiltered.as_ref().filter(|_| tables.has_every_chosen_frame()) {
            latencies.cover_last_stretch(whole, tables);
        }
        let (mut frames, mut runs) = latencies.finish(tables);
        let holes = cadences.finish((&mut frames, &mut runs), &first_times, &observation, tables);
        let sampled = found.costs.finish(&runs);
        let mut spans = found.spans.finish(tables);
        let duration_ns = found.ranges.duration_ns(tables.source_ids(), tables);
        let counters = found.counters.finish(&mut spans, &frames, duration_ns, tables);
        health.warnings.extend(counters.warnings);
        let (stages, pooled_stages) = stages.finish(tables);
        let mut figures = Figures {
            schema: 1,
            traces: tables
                .sources
                .iter()
                .map(|source| source.label.clone())
                .take(trace.files)
                .collect(),
            duration_ns,
            frames,
            frame_candidates: if runs.is_empty() {
                super::frame_candidates::frame_candidates(&spans, duration_ns)
            } else {
                Vec::new()
            },
            runs,
            milestones: milestones.finish(tables),
            conditions: trace.options.conditions.iter().map(ToString::to_string).collect(),
            last_ns: trace.options.last_ns(),
            groups: None,
            worst_frames: worst.finish(&first_times),
            shapes: shapes.finish(),
            holes,
            stages,
            pooled_stages,
            operators: spans::operators(&spans),
            spans,
            domains: found.utilisation.finish(&found.ranges, tables),
            tags: found.steps.finish(tables),
            counters: counters.sampled,
            frame_counters: counters.of_frames,
            markers: found.markers.finish(tables),
            causes: Vec::new(),
            causes_not_kept: None,
            recording_warnings: health.warnings.len(),
            health,
        };
        let warnings = caveats::frame_warnings(&figures, &faults).into_iter().chain(stray_waits);
        let warnings = warnings.chain(paradoxes.warnings(tables));
        let health = &mut figures.health;
        health.warnings.extend(warnings.chain(health.notes.iter().map(|&note| note.into())));
        let first_range = tables.source_ids().next().map(|source| found.ranges.of(source, tables));
        Ok(Self {
            figures,
            summaries,
            frame_counts,
            whole_runs: unfiltered.map(|all| all.finish(tables).1),
            has_numbers,
            order,
            first_times,
            time_range: first_range.unwrap_or_default(),
            observation,
            open_times,
            sampled,
            has_sampled,
            verdicts,
        })
    }
}
