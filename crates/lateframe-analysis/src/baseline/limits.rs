//! What each run's frames are held to, and which of them make the sample.

use crate::Trace;
use crate::figures::FirstPass;
use crate::frames::{Ending, FrameSummary};
use crate::model::RunId;

/// The sample has about this many frames and spans, and at least `LEAST_SAMPLE` frames of each run.
const SAMPLE_FRAMES: u64 = 4096;
const SAMPLE_SPANS: u64 = 1_000_000;
const LEAST_SAMPLE: u64 = 64;
/// Frames are sampled this many in a row, since each needs the frames before it too.
const SAMPLE_ROW: u64 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) ns: u64,
    /// Otherwise it is where outliers begin.
    pub(crate) is_deadline: bool,
}

#[derive(Clone, Copy, Default)]
struct RunLimits {
    limit: Option<Limit>,
    lower_quartile_ns: u64,
    /// Only frames of this fitness are sampled, one row in `sample_step`.
    fitness: usize,
    sample_step: u64,
}

/// By run. In a run with no deadline, an explanation takes the outliers as late.
pub(crate) struct Limits(Vec<RunLimits>);

/// A well-mixed number, so that a sample keeps in step with no pattern in what it is drawn from.
#[inline]
pub(crate) fn mixed(number: u64) -> u64 {
    let once = |it: u64| (it ^ it >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    once(once(once(number.wrapping_add(1))))
}

impl Limits {
    pub(crate) fn new(pass: &FirstPass, trace: &Trace) -> Self {
        let (tables, most) = (&trace.tables, trace.options.sample_frames.unwrap_or(SAMPLE_FRAMES));
        let mut all = vec![RunLimits::default(); tables.runs.len()];
        let size = most.min(SAMPLE_SPANS / pass.spans_a_frame().max(1));
        let frames = pass.frame_counts.iter().flatten().sum::<u64>().max(1);
        let runs = pass.whole_runs();
        for ((run, own), counts) in tables.runs.iter().zip(&mut all).zip(&pass.frame_counts) {
            let service = runs.binary_search_by_key(&run.service, |it| it.id);
            let latency = service.map(|at| runs[at].frames.latency).unwrap_or_default();
            let deadline = run.deadline_ns.map(|ns| Limit { ns, is_deadline: true });
            // A long stream is no outlier where its milestones say what is late.
            let fence_ns = latency.fence_ns().filter(|_| !run.has_milestone_deadline());
            let fitness = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
            let share = (size * counts.iter().sum::<u64>() / frames).max(LEAST_SAMPLE);
            *own = RunLimits {
                limit: deadline.or(fence_ns.map(|ns| Limit { ns, is_deadline: false })),
                lower_quartile_ns: latency.quartiles_ns.map_or(0, |[low, _]| low),
                fitness,
                sample_step: (counts[fitness] / share).max(1),
            };
        }
        Self(all)
    }

    pub(crate) fn of(&self, run: RunId) -> Option<Limit> {
        self.0[run.index()].limit
    }

    #[inline]
    pub(crate) fn of_frame(&self, frame: &FrameSummary) -> Option<Limit> {
        frame
            .own_deadline_ns
            .map_or(self.of(frame.id.run), |ns| (ns > 0).then_some(Limit { ns, is_deadline: true }))
    }

    /// The most by which it is over its limit or that of a milestone, or 0.
    pub(crate) fn over_ns(&self, frame: &FrameSummary) -> u64 {
        frame
            .missed_ns
            .max(self.of_frame(frame).map_or(0, |it| frame.age_ns().saturating_sub(it.ns)))
    }

    #[inline]
    pub(crate) fn is_late(&self, frame: &FrameSummary) -> bool {
        let is_outlier = |limit: Limit| {
            !limit.is_deadline
                && matches!(frame.ending, Ending::Finished | Ending::Open)
                && !frame.is_apart()
                && frame.age_ns() > limit.ns
        };
        frame.is_late || self.of_frame(frame).is_some_and(is_outlier)
    }

    pub(crate) fn is_on_time(&self, frame: &FrameSummary) -> bool {
        frame.latency_ns().is_some() && !self.is_late(frame)
    }

    #[inline]
    pub(crate) fn is_calm(&self, frame: &FrameSummary) -> bool {
        frame.ending == Ending::Finished
            && frame.age_ns() <= self.0[frame.id.run.index()].lower_quartile_ns
    }

    /// `counts` says how many frames of each run have been fit for the sample so far.
    #[inline]
    pub(crate) fn is_in_sample(&self, frame: &FrameSummary, counts: &mut [u64]) -> bool {
        let (run, count) = (self.0[frame.id.run.index()], &mut counts[frame.id.run.index()]);
        if frame.fitness() < run.fitness || !frame.is_late && self.is_late(frame) {
            return false;
        }
        let row = std::mem::replace(count, *count + 1) / SAMPLE_ROW;
        row % run.sample_step == mixed(row / run.sample_step) % run.sample_step
    }
}
