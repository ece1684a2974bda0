//! Typical times for a board that keeps its worst frames, from its statistics of the others.
//!
//! The frames that it kept are no fair sample, and may all be late. Its statistics have no medians,
//! so the means stand in for those. Where the median latency lies well under its mean, slow frames have
//! pulled the means up, and each is moved as far towards its least.

use rustc_hash::FxHashMap;

use super::typical::{Baseline, Measured};
use crate::model::{Count, NameId, RunId, Source, Statistic, Subject, Tables};

/// Slow frames have pulled the means up if the mean latency is over this many times the median.
const FAIR_MEAN: f64 = 1.05;

/// What a board counted of the frames that it did not keep.
struct Means<'a> {
    run: RunId,
    finished: &'a Statistic,
    spans: FxHashMap<NameId, &'a Statistic>,
    stages: FxHashMap<NameId, &'a Statistic>,
}

impl<'a> Means<'a> {
    /// `None` unless some of those frames were on time.
    fn of(source: &'a Source) -> Option<Self> {
        let (mut timed, mut spans, mut stages) = (None, FxHashMap::default(), FxHashMap::default());
        for (subject, statistic) in source.aggregates.iter().filter(|it| it.1.count > 0) {
            match *subject {
                Subject::Frames(run, Count::Finished { .. }) => timed = Some((run, statistic)),
                Subject::Span { name, .. } => _ = spans.insert(name, statistic),
                Subject::Stage { name, .. } => _ = stages.insert(name, statistic),
                _ => {}
            }
        }
        let (run, finished) = timed.filter(|it| it.1.count > it.1.sum(0))?;
        Some(Self { run, finished, spans, stages })
    }

    fn median_latency_ns(&self) -> Option<f64> {
        let mut below = 0u64;
        let middle = self.finished.buckets.iter().find(|(_, count)| {
            below = below.saturating_add(**count);
            below > self.finished.count / 2
        });
        middle.map(|(&ns, _)| ns as f64)
    }

    /// How far the median latency lies from the mean towards the least, from 0 to 1.
    fn skew(&self) -> f64 {
        let (mean, least) = (mean_ns(self.finished), self.finished.min as f64);
        let median = self.median_latency_ns().filter(|ns| mean > FAIR_MEAN * ns && mean > least);
        median.map_or(0.0, |ns| ((mean - ns) / (mean - least)).min(1.0))
    }

    fn usual_ns(&self, all: &Statistic) -> f64 {
        let mean = mean_ns(all);
        mean - self.skew() * (mean - all.min as f64).max(0.0)
    }

    /// How often the span runs in a frame that has the stage. The statistics also count its runs in
    /// other stages, and a worst frame may have more than most, so the lesser of the two is nearer.
    fn calls(&self, stage: NameId, span: NameId, kept: &Baseline) -> Option<f64> {
        let frames = self.stages.get(&stage)?.count.min(self.finished.count);
        let counted = self.spans.get(&span)?.count as f64 / frames as f64;
        Some(counted.round().min(kept.of(self.run, Measured::Calls(stage, span)).median))
    }

    /// `None` for what the board does not add up.
    fn typical(&self, what: Measured, kept: &Baseline) -> Option<f64> {
        let visit_ns = |stage| self.stages.get(&stage).map(|it| self.usual_ns(it));
        match what {
            Measured::Latency => self.median_latency_ns(),
            Measured::LongestJob(stage) => visit_ns(stage),
            Measured::Stage(stage) => {
                Some(visit_ns(stage)? * self.calls(stage, stage, kept)?.max(1.0))
            }
            Measured::Calls(stage, span) => self.calls(stage, span, kept),
            Measured::Span(stage, span) => {
                let (all, calls) = (self.spans.get(&span)?, self.calls(stage, span, kept)?);
                let self_ns = (all.sum(0) as i64).max(0) as f64 / all.count as f64;
                let ns = self_ns.min(self.usual_ns(all)) * calls;
                // The board has no least self time, but a worst frame's is seldom under the usual.
                Some(if self.skew() > 0.0 { ns.min(kept.of(self.run, what).median) } else { ns })
            }
            // What late frames took beyond the mean may all have been off the core.
            Measured::OffCpu(stage) if kept.on_time(self.run) == 0 => {
                let [off_ns, stage_ns] =
                    [what, Measured::Stage(stage)].map(|it| kept.of(self.run, it).median);
                Some((off_ns - stage_ns + self.typical(Measured::Stage(stage), kept)?).max(0.0))
            }
            _ => None,
        }
    }
}

fn mean_ns(all: &Statistic) -> f64 {
    all.total as f64 / all.count as f64
}

pub(crate) fn use_board_means(baseline: &mut Baseline, tables: &Tables) {
    for means in tables.sources.iter().filter(|it| it.keeps_worst_frames()).filter_map(Means::of) {
        let typical = |what| Some((what, means.typical(what, baseline)?));
        let medians = baseline.measured(means.run).filter_map(typical).collect();
        baseline.replace_medians(means.run, medians);
    }
}
