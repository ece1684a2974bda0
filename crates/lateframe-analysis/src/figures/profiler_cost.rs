//! Estimates how much a profiler added to each frame that it sampled. `docs/explain.md` has the rule.
//!
//! The estimate errs high, so a frame that is over a limit even without it would have been so anyway.

use rustc_hash::FxHashMap;

use super::distribution::{Distribution, Summary};
use super::latency::RunFrames;
use crate::frames::FrameSummary;
use crate::frames::{Frame, Outcome};
use crate::model::{
    Aggregate, Count, DomainId, FrameId, FrameStep, NameId, Role, RunId, Sampling, Span, Subject,
    Tables, Time,
};

/// What timing one layer is taken to add within the layers, where no other sampled frame shows it.
const LAYER_NS: u64 = 25_000;
/// No profiler is believed to slow the layers themselves by more than this many ordinary frames.
const MOST_FRAMES: u64 = 4;
/// Fewer sampled frames than this do not show their spread.
const ENOUGH: u64 = 8;

pub(crate) struct SampledStage {
    pub(crate) name: NameId,
    pub(crate) domain: DomainId,
    pub(crate) ns: u64,
    /// The profiler was on during it.
    pub(crate) is_sampled: bool,
}

/// A sampled frame that is set apart, or several like it that a statistic stands in for.
pub(crate) struct SampledFrame {
    /// The first of its service.
    pub(crate) run: RunId,
    /// The frame, and when it was marked. `None` where its detail was discarded.
    pub(crate) mark: Option<(FrameSummary, Time)>,
    pub(crate) count: u64,
    pub(crate) age_ns: u64,
    /// `None` where nothing shows it.
    pub(crate) cost_ns: Option<u64>,
    /// Its time from the start of the first sampled stage on, since no cost came before that.
    most_cost_ns: u64,
    /// The median latency of its run, or 0 where there is none.
    ordinary_ns: u64,
    pub(crate) stages: Vec<SampledStage>,
}

impl SampledFrame {
    /// Whether it would have taken longer than `limit_ns` with no profiler. One that would have been
    /// no slower than most frames adds nothing to what those show, and would spoil their figures.
    pub(crate) fn is_over(&self, limit_ns: u64) -> bool {
        let limit_ns = limit_ns.max(self.ordinary_ns);
        self.cost_ns.is_some_and(|cost_ns| self.age_ns.saturating_sub(cost_ns) > limit_ns)
    }
}

#[derive(Default)]
pub(crate) struct ProfilerCosts {
    /// The first start, last end and count of the layers since the last stage, which come just
    /// before the stage that ran them.
    layers: Option<(Time, Time, u64)>,
    /// For each stage that ran layers: its start, and the cost that they show.
    layered: FxHashMap<FrameId, Vec<(Time, u64)>>,
    /// Until `finish`, each has the cost that its own layers show.
    frames: Vec<SampledFrame>,
    latencies: FxHashMap<RunId, Distribution>,
}

impl ProfilerCosts {
    #[inline]
    pub(crate) fn add_span(&mut self, span: &Span) {
        if span.role != Role::Detail {
            let own = self.layers.take().filter(|it| span.start <= it.0);
            let Some((first, last, count)) = own else { return };
            let outside_ns = span.duration_ns().saturating_sub(last.ns_since(first));
            let cost = (span.start, outside_ns.saturating_add(count * LAYER_NS));
            span.frames.iter().for_each(|&frame| self.layered.entry(frame).or_default().push(cost));
        } else if span.operator.is_some() && !span.frames.is_empty() {
            let (first, last, count) = self.layers.unwrap_or((span.start, span.end, 0));
            self.layers = Some((first.min(span.start), last.max(span.end), count + 1));
        }
    }

    pub(crate) fn add_frame(&mut self, frame: &Frame, tables: &Tables) {
        let is_sampled = frame.sampling.is_some_and(Sampling::is_sampled) && !frame.is_warmup;
        let Some((begin, end)) = frame.lifetime().filter(|_| is_sampled) else { return };
        let (run, age_ns) = (tables[frame.id.run].service, end.ns_since(begin));
        if frame.is_finished() {
            self.latencies.entry(run).or_default().add(age_ns);
        }
        let is_dropped_in_time =
            matches!(frame.outcome, Outcome::Dropped(..) | Outcome::Cancelled(_))
                && frame.deadline_ns.is_some_and(|ns| age_ns <= ns);
        if !frame.is_apart() || is_dropped_in_time {
            return;
        }
        let marks =
            frame.events.iter().filter(|it| it.step == FrameStep::Sampling(Sampling::Sampled));
        let marks: Vec<_> = marks.map(|event| event.time).collect();
        let stage = |visit: &crate::frames::Visit| SampledStage {
            name: visit.name,
            domain: visit.domain,
            ns: visit.end.ns_since(visit.start),
            is_sampled: marks.iter().any(|mark| (visit.start..visit.end).contains(mark)),
        };
        let mut stages: Vec<_> = frame.visits.iter().chain(frame.open_stages).map(stage).collect();
        let visits = frame.visits.iter().chain(frame.open_stages).zip(&stages);
        let from = visits.filter(|it| it.1.is_sampled).map(|it| it.0.start).min();
        let most_cost_ns = from.map_or(age_ns, |from| end.ns_since(from.min(marks[0])));
        if from.is_none() {
            stages.iter_mut().for_each(|stage| stage.is_sampled = true);
        }
        let layered = self.layered.get(&frame.id).into_iter().flatten();
        let own = layered.filter(|(start, _)| (begin..=end).contains(start)).map(|it| it.1);
        let (mark, cost_ns) = (
            marks.first().map(|&time| (FrameSummary::of(frame, tables), time)),
            own.reduce(u64::saturating_add),
        );
        self.frames.push(SampledFrame {
            run,
            mark,
            count: 1,
            age_ns,
            cost_ns,
            most_cost_ns,
            ordinary_ns: 0,
            stages,
        });
    }

    pub(crate) fn absorb(&mut self, (subject, statistic): &Aggregate, tables: &Tables) {
        let Subject::Frames(run, Count::Sampled) = *subject else { return };
        let run = tables[run].service;
        self.latencies.entry(run).or_default().absorb(statistic);
        self.frames.extend(statistic.buckets.iter().map(|(&age_ns, &count)| SampledFrame {
            run,
            mark: None,
            count,
            age_ns,
            cost_ns: None,
            most_cost_ns: age_ns,
            ordinary_ns: 0,
            stages: Vec::new(),
        }));
    }

    /// By run. Discarded frames that were no slower than sampled frames usually are, are left out.
    pub(crate) fn finish(mut self, runs: &[RunFrames]) -> Vec<SampledFrame> {
        let usual = self.latencies.into_iter().filter_map(|(run, mut sampled)| {
            let at = runs.binary_search_by_key(&run, |it| it.id).ok()?;
            let ordinary_ns = runs[at].frames.latency.p50_ns?;
            Some((run, (sampled.count(), sampled.summarise(), ordinary_ns)))
        });
        let usual: FxHashMap<_, _> = usual.collect();
        self.frames.retain_mut(|frame| {
            let Some(&(count, sampled, ordinary_ns)) = usual.get(&frame.run) else { return true };
            frame.ordinary_ns = ordinary_ns;
            // A frame is no evidence about itself. A histogram has its latency to within a bucket.
            let is_alone = count == 1
                && sampled.max_ns.is_some_and(|ns| ns.abs_diff(frame.age_ns) <= ns / 128);
            let Some(usual_ns) = usual_cost_ns(count, &sampled, ordinary_ns).filter(|_| !is_alone)
            else {
                return true;
            };
            let within_layers_ns = ordinary_ns.saturating_mul(MOST_FRAMES);
            let cost_ns = frame.cost_ns.map_or(usual_ns, |least_ns| {
                usual_ns.clamp(least_ns, least_ns.saturating_add(within_layers_ns))
            });
            frame.cost_ns = Some(cost_ns.min(frame.most_cost_ns));
            frame.mark.is_some() || frame.is_over(0)
        });
        self.frames.sort_by_key(|frame| frame.run);
        self.frames
    }
}

/// The most that an unremarkable sampled frame takes beyond an ordinary one.
fn usual_cost_ns(count: u64, sampled: &Summary, ordinary_ns: u64) -> Option<u64> {
    let twice = |ns: u64| ns.saturating_sub(ordinary_ns).saturating_mul(2);
    match count {
        // The median of two would be half made of the frame that is in question.
        ..3 => sampled.min_ns.map(twice),
        3..ENOUGH => sampled.p50_ns.map(twice),
        _ => sampled.fence_ns().map(|ns| ns.saturating_sub(ordinary_ns)),
    }
}
