//! The one pass over a trace that gives its figures.

use super::counters::Counters;
use super::latency::{Latencies, all_warmup_runs};
use super::lateness::is_settled;
use super::markers::Markers;
use super::observation::OpenSpan;
use super::open_times::OpenTimes;
use super::profiler_cost::{ProfilerCosts, SampledFrame};
use super::spans::{self, Spans};
use super::stages::Stages;
use super::tags::Steps;
use super::utilisation::Utilisation;
use super::worst::Worst;
use super::{
    Explanation, Extents, Figures, FrameLog, Limits, LossDetail, Observation, Outlines, caveats,
    loss_rows,
};
use crate::model::{
    Count, Counter, FrameEvent, FrameStep, Health, Helper, Marker, Place, PlainSpan, Sampling,
    Sink, SourceId, Span, StandIn, Subject, Summed, Tables, Time,
};
use crate::{Error, Trace};

pub(crate) struct Survey {
    /// Without causes.
    pub(crate) figures: Figures,
    pub(crate) outlines: Outlines,
    /// For each source, the time from which reports count.
    pub(crate) origins: Vec<Time>,
    /// The first and last time of the first source.
    pub(crate) extent: (Time, Time),
    pub(crate) observation: Observation,
    pub(super) open_times: OpenTimes,
    /// Those that are set apart, by run.
    pub(super) sampled: Vec<SampledFrame>,
}

struct Collector<'a> {
    tables: &'a Tables,
    extent: Extents,
    spans: Spans,
    /// One for each core, made when they are first asked for.
    helpers: Vec<Spans>,
    cores: usize,
    trusts_helpers: bool,
    utilisation: Utilisation,
    counters: Counters,
    markers: Markers,
    steps: Steps,
    frames: FrameLog,
    open_spans: Vec<OpenSpan>,
    costs: ProfilerCosts,
}

impl Sink for Collector<'_> {
    fn source(&mut self, source: SourceId) {
        self.extent.source(source);
        self.steps.enter(source, self.tables);
        self.utilisation.enter(source, self.tables);
    }

    fn span(&mut self, span: &Span) {
        self.extent.span(span);
        self.frames.span(span);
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
        self.extent.plain_spans(place, origin, spans);
        self.spans.add_plain(spans, place.domain, place.stage);
        self.utilisation.add_plain(place, origin, spans);
    }

    fn helpers(&mut self) -> Vec<&mut dyn Helper> {
        self.helpers.resize_with(self.cores, || Spans::new(self.tables));
        self.helpers.iter_mut().map(|helper| helper as _).collect()
    }

    fn summed_spans(&mut self, place: Place, origin: Time, summed: &Summed) -> bool {
        self.extent.summed_spans(place, origin, summed);
        self.spans.place(summed.names, place.domain, place.stage);
        self.utilisation.add_sum(place, summed.count, summed.self_ns);
        true
    }

    fn distrust_helpers(&mut self) {
        self.trusts_helpers = false;
    }

    fn marker(&mut self, marker: &Marker) {
        self.extent.marker(marker);
        self.markers.add(marker);
    }

    fn counter(&mut self, counter: &Counter) {
        self.extent.counter(counter);
        self.counters.add_sample(counter, self.tables);
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.extent.frame(event);
        self.frames.frame(event);
    }
}

impl Trace {
    pub(crate) fn survey(&self) -> Result<Survey, Error> {
        self.survey_with(None)
    }

    /// Fills `statistics` with all that would stand in for the whole trace.
    pub(crate) fn survey_with(
        &self,
        mut statistics: Option<&mut Vec<StandIn>>,
    ) -> Result<Survey, Error> {
        let mut survey = self.survey_once(statistics.as_deref_mut())?;
        if self.sampling_verdicts.get().is_some()
            || !survey.outlines.iter().any(|(_, frame)| frame.is_sampled())
        {
            return Ok(survey);
        }
        let mut verdicts = self.mark_late_samples(&mut survey);
        let limits = Limits::new(&survey, &self.tables);
        if !survey.outlines.iter().any(|(_, frame)| limits.is_late(frame)) {
            return Ok(survey);
        }
        // Only an explanation tells which of the late frames are so because of sampling.
        verdicts.extend(Explanation::of_all(self, survey)?.held_up());
        self.sampling_verdicts.get_or_init(|| verdicts);
        statistics.iter_mut().for_each(|all| all.clear());
        self.survey_once(statistics)
    }

    /// Returns a mark for each sampled frame that is late by more than the profiler's cost.
    fn mark_late_samples(&self, survey: &mut Survey) -> Vec<FrameEvent> {
        // No sifting has judged the frames by a deadline that is given only now.
        let is_new_deadline = self.options.deadline_ns().is_some();
        let mark = |sampled: &SampledFrame| {
            let (number, time) = sampled.mark?;
            let frame = survey.outlines[number];
            let is_late = sampled.is_over(self.tables[sampled.run].deadline_ns?)
                && (is_new_deadline || !is_settled(&frame, &self.tables));
            is_late.then(|| {
                survey.outlines.mark_late(number);
                FrameEvent {
                    frame: frame.id,
                    time,
                    step: FrameStep::Sampling(Sampling::SampledLate),
                }
            })
        };
        survey.sampled.iter().filter_map(mark).collect()
    }

    fn collect(&self, cores: usize) -> Result<(Collector<'_>, Health), Error> {
        let tables = &self.tables;
        let mut found = Collector {
            tables,
            extent: Extents::default(),
            spans: Spans::new(tables),
            helpers: Vec::new(),
            cores,
            trusts_helpers: true,
            utilisation: Utilisation::new(),
            counters: Counters::default(),
            markers: Markers::default(),
            steps: Steps::default(),
            frames: FrameLog::default(),
            open_spans: Vec::new(),
            costs: ProfilerCosts::default(),
        };
        let health = self.replay(&mut found)?;
        if !found.trusts_helpers {
            drop(found);
            return self.collect(1);
        }
        found.helpers.drain(..).for_each(|helper| found.spans.merge(&helper));
        Ok((found, health))
    }

    fn survey_once(&self, statistics: Option<&mut Vec<StandIn>>) -> Result<Survey, Error> {
        let (tables, (mut found, mut health)) =
            (&self.tables, self.collect(self.options.core_count())?);
        let (mut latencies, mut stages, mut worst) = <(Latencies, Stages, Worst)>::default();
        let (mut outlines, origins) = (Outlines::default(), found.extent.origins(tables));
        let observation = Observation::new(&health, &found.extent, tables);
        let mut open_times = OpenTimes::of_spans(&found.open_spans, &observation, tables);
        health.losses = loss_rows(&health, &found.extent, LossDetail::REPORT, tables);
        found.frames.for_each_frame(&observation, tables, |frame| {
            found.costs.add_frame(frame, outlines.add(frame));
            open_times.add_frame(frame, tables);
            latencies.add(frame, tables);
            stages.add(frame, tables);
            worst.add(frame, tables);
            found.counters.add_frame(frame, tables);
        });
        for source in tables.source_ids() {
            found.utilisation.enter(source, tables);
            let all = &tables[source].stand_ins;
            let mut finished = all.iter().filter_map(|it| match it.0 {
                Subject::Frames(run, Count::Finishes) => Some(run),
                _ => None,
            });
            let all_warmup = all_warmup_runs(all, tables);
            let is_warmup = !all_warmup.is_empty() && finished.all(|run| all_warmup.contains(&run));
            for stand_in in all {
                found.spans.absorb(stand_in);
                found.utilisation.absorb(stand_in);
                found.counters.absorb(stand_in);
                found.markers.absorb(stand_in);
                latencies.absorb(stand_in, &all_warmup, tables);
                found.costs.absorb(stand_in);
                (!is_warmup).then(|| stages.absorb(stand_in));
            }
        }
        if let Some(all) = statistics {
            all.extend(found.spans.stand_ins().chain(found.utilisation.stand_ins()));
            all.extend(
                found
                    .counters
                    .stand_ins()
                    .chain(found.markers.stand_ins())
                    .chain(latencies.stand_ins(tables))
                    .chain(stages.stand_ins()),
            );
        }
        let (oddities, stray_waits) = (latencies.oddities, stages.stray_waits(tables));
        let (frames, runs) = latencies.finish(tables);
        let sampled = found.costs.finish(&runs);
        let mut spans = found.spans.finish(tables);
        let duration_ns = found.extent.duration_ns(tables.source_ids(), tables);
        let counters = found.counters.finish(&mut spans, &frames, duration_ns, tables);
        health.warnings.extend(counters.warnings);
        let mut figures = Figures {
            schema: 1,
            traces: tables
                .sources
                .iter()
                .map(|source| source.label.clone())
                .take(self.files)
                .collect(),
            duration_ns,
            frames,
            frame_candidates: if runs.is_empty() {
                caveats::frame_candidates(&spans)
            } else {
                Vec::new()
            },
            runs,
            worst_frames: worst.finish(&origins),
            stages: stages.finish(tables),
            operators: spans::operators(&spans),
            spans,
            domains: found.utilisation.finish(&found.extent, tables),
            tags: found.steps.finish(tables),
            counters: counters.sampled,
            frame_counters: counters.of_frames,
            markers: found.markers.finish(tables),
            causes: Vec::new(),
            recording_warnings: health.warnings.len(),
            health,
        };
        let warnings = caveats::frame_warnings(&figures, &oddities).into_iter().chain(stray_waits);
        let health = &mut figures.health;
        health.warnings.extend(warnings.chain(health.notes.iter().map(|&note| note.into())));
        let extent = tables.source_ids().next().map(|source| found.extent.of(source, tables));
        let extent = extent.unwrap_or_default();
        Ok(Survey { figures, outlines, origins, extent, observation, open_times, sampled })
    }
}
