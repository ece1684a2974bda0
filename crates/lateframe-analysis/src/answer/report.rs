//! The report, and the first pass as every answer takes it.

use super::explain::Explanation;
use crate::cause::Verdict;
use crate::figures::{Figures, FirstPass, FrameListener, Groups, SampledFrame, frame_advice};
use crate::model::units::duration;
use crate::model::{Aggregate, FrameEvent, FrameStep, Sampling, Selection, Time};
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
        self.refuse_discarded_choice()?;
        Ok(Report { figures: self.with_causes(self.first_pass()?)? })
    }

    /// As [`Trace::report`], with the frames' figures for each value of an attribute too.
    pub fn report_by(&self, attribute: &str) -> Result<Report, Error> {
        self.refuse_discarded_choice()?;
        self.refuse_discarded("--by")?;
        let pass = self.first_pass_of_frames("group")?;
        let groups = Groups::of(self, &pass, attribute.trim())?;
        let mut figures = self.with_causes(pass)?;
        figures.groups = Some(groups);
        Ok(Report { figures })
    }

    /// The frames that such a recording keeps are mostly the late ones, so their figures would mislead.
    fn refuse_discarded(&self, flag: &str) -> Result<(), Error> {
        match self.tables.has_every_chosen_frame() {
            true => Ok(()),
            false => Err(Error::request(format!(
                "the trace kept the attributes of only some frames, so {flag} cannot give figures; `lateframe explain --where` finds those frames"
            ))),
        }
    }

    /// The same for the frames that the options keep to.
    pub(crate) fn refuse_discarded_choice(&self) -> Result<(), Error> {
        let Some(last_ns) =
            self.options.last_ns().filter(|_| !self.tables.has_every_chosen_frame())
        else {
            return self
                .tables
                .chosen
                .as_ref()
                .map_or(Ok(()), |_| self.refuse_discarded("--where"));
        };
        let whole_ns = self.tables.sources.iter().filter_map(|source| {
            let from = source.kept.as_ref()?.reaching(Time::MAX).map_or(Time::MAX, |it| it.0);
            Some(last_ns.saturating_sub(from.ns_since(source.since)))
        });
        let has = match whole_ns.min() {
            Some(ns @ 1..) => format!("has every frame of only the last {}", duration(ns)),
            _ => "kept the detail of only some frames".into(),
        };
        Err(Error::request(format!(
            "the trace {has}, so it has no figures for the last {}; `lateframe explain --last` finds the late frames that it kept",
            duration(last_ns)
        )))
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
        self.first_pass_with(None, &mut ())
    }

    /// A trace with no frames has nothing to `verb`.
    pub(super) fn first_pass_of_frames(&self, verb: &str) -> Result<FirstPass, Error> {
        let pass = self.first_pass()?;
        let no_frames =
            || match pass.figures.when().filter(|_| !self.tables.has_every_chosen_frame()) {
                Some(when) => {
                    format!("the recording kept no frame {when}, so there is nothing to {verb}")
                }
                None => format!(
                    "the trace has no frames, so there is nothing to {verb}{}",
                    frame_advice(&pass.figures)
                ),
            };
        if pass.figures.runs.is_empty() { Err(Error::request(no_frames())) } else { Ok(pass) }
    }

    /// Where a profiler sampled frames, it is made again with the verdicts on which of the frames that
    /// made late. `statistics` is as for [`FirstPass::of`].
    pub(crate) fn first_pass_with(
        &self,
        mut statistics: Option<&mut Vec<Aggregate>>,
        listener: &mut dyn FrameListener,
    ) -> Result<FirstPass, Error> {
        let mut run = |verdicts| {
            statistics.iter_mut().for_each(|all| all.clear());
            listener.start();
            FirstPass::of(self, verdicts, statistics.as_deref_mut(), listener)
                .map(FirstPass::with_frame_cost)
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
        let is_late = is_open && sampled.is_over(frame.deadline_ns(&self.tables)?);
        is_late.then_some(FrameEvent {
            frame: frame.id,
            time,
            step: FrameStep::Sampling(Sampling::SampledLate),
        })
    }
}
