//! The report, and the first pass as every answer takes it.

use super::explain::Explanation;
use crate::cause::Verdict;
use crate::figures::{Figures, FirstPass, SampledFrame, frame_advice};
use crate::model::{Aggregate, FrameEvent, FrameStep, Sampling, Selection};
use crate::{Error, Trace};

/// The figures of a trace. [`Report::write`] renders them.
#[derive(Debug)]
pub struct Report {
    pub(crate) figures: Figures,
}

impl Report {
    /// What makes the figures doubtful or absent, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        self.figures.warnings()
    }

    /// Whether a flame graph would have anything to draw.
    #[doc(hidden)]
    pub fn has_spans(&self) -> bool {
        self.figures.spans.iter().any(|span| span.self_ns > 0)
    }

    /// Those of the warnings that are about the recording and its file, and not about frames.
    #[doc(hidden)]
    pub fn recording_warnings(&self) -> &[String] {
        &self.warnings()[..self.figures.recording_warnings]
    }
}

impl Trace {
    /// Reads every event and works out the figures. If frames were late or dropped, it reads the
    /// events again for their causes.
    pub fn report(&self) -> Result<Report, Error> {
        Ok(Report { figures: self.with_causes(self.first_pass()?)? })
    }

    /// Explains the late and dropped frames in `selection`, and every frame that it names by id.
    ///
    /// In a run with no deadline, the outliers count as late. A trace with no frames is an error.
    pub fn explain(&self, selection: &Selection) -> Result<Explanation<'_>, Error> {
        selection.window()?;
        Explanation::new(
            self,
            self.first_pass_of_frames("explain")?,
            selection,
            false,
            |_, _, _| {},
        )
    }

    pub(super) fn with_causes(&self, pass: FirstPass) -> Result<Figures, Error> {
        let mut explanation = Explanation::of_all(self, pass)?;
        explanation.complete_figures();
        Ok(explanation.analysis.pass.figures)
    }

    pub(crate) fn first_pass(&self) -> Result<FirstPass, Error> {
        self.first_pass_with(None)
    }

    /// A trace with no frames has nothing to `verb`.
    pub(super) fn first_pass_of_frames(&self, verb: &str) -> Result<FirstPass, Error> {
        let pass = self.first_pass()?;
        let no_frames = || {
            format!(
                "the trace has no frames, so there is nothing to {verb}{}",
                frame_advice(&pass.figures)
            )
        };
        if pass.figures.runs.is_empty() { Err(Error::request(no_frames())) } else { Ok(pass) }
    }

    /// Where a profiler sampled frames, it is made again with the verdicts on which of the frames that
    /// made late. `statistics` is as for [`FirstPass::of`].
    pub(crate) fn first_pass_with(
        &self,
        mut statistics: Option<&mut Vec<Aggregate>>,
    ) -> Result<FirstPass, Error> {
        let mut run = |verdicts| {
            statistics.iter_mut().for_each(|all| all.clear());
            FirstPass::of(self, verdicts, statistics.as_deref_mut())
        };
        let mut pass = run(Vec::new())?;
        if !pass.has_sampled {
            return Ok(pass);
        }
        let mut verdicts: Vec<_> =
            pass.sampled.iter().filter_map(|it| self.late_sample(it)).collect();
        if !verdicts.is_empty() {
            pass = run(verdicts.clone())?;
        }
        if pass.figures.runs.iter().all(|run| run.frames.late == Some(0)) {
            return Ok(pass);
        }
        Explanation::new(self, pass, &Selection::all(), false, |_, graph, finding| {
            let (frame, step) =
                (graph.window.frame(finding.frame), FrameStep::Sampling(Sampling::HeldUp));
            let is_new = finding.verdict == Verdict::HeldUp && !frame.is_held_up();
            verdicts.extend(is_new.then_some(FrameEvent {
                frame: frame.id,
                time: frame.end,
                step,
            }));
        })?;
        run(verdicts)
    }

    /// A verdict for a sampled frame that is late by more than the profiler's cost.
    fn late_sample(&self, sampled: &SampledFrame) -> Option<FrameEvent> {
        let (frame, time) = sampled.mark?;
        // No sifting has judged the frames by a deadline that is given only now.
        let is_open = self.options.deadline_ns().is_some() || !frame.is_settled(&self.tables);
        let is_late = is_open && sampled.is_over(self.tables[sampled.run].deadline_ns?);
        is_late.then_some(FrameEvent {
            frame: frame.id,
            time,
            step: FrameStep::Sampling(Sampling::SampledLate),
        })
    }
}
