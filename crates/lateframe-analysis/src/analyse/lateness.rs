//! Which frames are late. Every figure, explanation and export takes its verdicts from here.
//!
//! A frame is late if it outlasts its deadline, whether it then finishes, is dropped or never ends.

use super::frames::{Frame, Outcome};
use super::{Ending, Outline, Survey};
use crate::model::{Sampling, Tables, Time};

/// Whether such a frame is left out of the latency and stage figures, and so is never late.
pub(super) fn is_apart(is_warmup: bool, sampling: Option<Sampling>) -> bool {
    is_warmup || matches!(sampling, Some(Sampling::Sampled | Sampling::HeldUp))
}

impl Frame<'_> {
    pub(crate) fn is_apart(&self) -> bool {
        is_apart(self.is_warmup, self.sampling)
    }

    /// From its begin to its end, or to when it was last seen open. An open frame whose begin is
    /// lost has lasted at least since the first that is known of it.
    pub(crate) fn lifetime(&self) -> Option<(Time, Time)> {
        let (begin, end) = match self.outcome {
            Outcome::Finished(end) | Outcome::Dropped(end, _) => (self.begin?, end),
            Outcome::Unfinished => {
                (self.begin.unwrap_or_else(|| self.extent()[0]), self.open_until?)
            }
        };
        (begin <= end).then_some((begin, end))
    }

    pub(crate) fn age_ns(&self) -> Option<u64> {
        self.lifetime().map(|(begin, end)| end.ns_since(begin))
    }

    pub(crate) fn is_late(&self) -> bool {
        self.age_ns().zip(self.deadline_ns).is_some_and(|(age, deadline)| age > deadline)
            && !self.is_apart()
    }

    /// The age of a frame that finished or is late. That of any other says nothing of its latency.
    pub(crate) fn latency_ns(&self) -> Option<u64> {
        self.age_ns().filter(|_| self.is_finished() || self.is_late())
    }
}

/// What a run's frames are held to.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) ns: u64,
    /// Otherwise it is where outliers begin.
    pub(crate) is_deadline: bool,
}

/// By run. In a run with no deadline, an explanation takes the outliers as late.
pub(crate) struct Limits(Vec<Option<Limit>>);

impl Limits {
    pub(crate) fn new(survey: &Survey, tables: &Tables) -> Self {
        let mut limits = vec![None; tables.runs.len()];
        for run in &survey.figures.runs {
            let deadline = run.frames.deadline_ns.map(|ns| Limit { ns, is_deadline: true });
            let fence = || run.frames.latency.fence_ns().map(|ns| Limit { ns, is_deadline: false });
            limits[run.id.index()] = deadline.or_else(fence);
        }
        Self(limits)
    }

    pub(crate) fn of(&self, frame: &Outline) -> Option<Limit> {
        self.0[frame.id.run.index()]
    }

    pub(crate) fn is_late(&self, frame: &Outline) -> bool {
        let is_outlier = |limit: Limit| {
            !limit.is_deadline
                && matches!(frame.ending, Ending::Finished | Ending::Open)
                && !frame.is_apart()
                && frame.age_ns() > limit.ns
        };
        frame.is_late || self.of(frame).is_some_and(is_outlier)
    }

    pub(crate) fn is_on_time(&self, frame: &Outline) -> bool {
        frame.latency_ns().is_some() && !self.is_late(frame)
    }
}

/// A sifting decides for good which of the frames before it a profiler excuses, since it may
/// discard the frames that the verdict rests on.
pub(super) fn is_settled(frame: &Outline, tables: &Tables) -> bool {
    let source = tables.source_of(frame.id.run);
    source.is_sifted() && source.covered.is_none_or(|(_, last)| frame.end <= last)
}
