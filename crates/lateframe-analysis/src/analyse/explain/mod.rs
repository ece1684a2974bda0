//! Says why frames were late or dropped. `docs/explain.md` gives the method.
//!
//! The report's pass finds the frames. A second pass gathers what every track did around those
//! that matter. Each is then walked back from its end into parts, which are set beside their
//! typical times, and the excess is followed to where it arose.

mod account;
mod backpressure;
mod blame;
mod doubts;
mod drops;
mod gather;
mod ledger;
mod load;
mod oddities;
mod off_cpu;
mod open;
mod order;
mod origins;
mod part;
mod parts;
mod path;
mod ranking;
mod sampling;
mod scene;
mod subjects;
mod turns;
mod typical;
mod wait;

use std::collections::BTreeMap;

pub(crate) use account::{Account, CauseView, FrameName, PartView, QueueView};
use blame::Blame;
use doubts::Doubter;
use gather::Gatherer;
pub(crate) use ledger::Extent;
use ledger::Origin;
use load::Loads;
use oddities::Oddities;
pub(crate) use oddities::Oddity;
use order::Order;
use part::Part;
pub(crate) use part::{Behind, Kind, State};
pub(crate) use parts::Scratch;
pub(crate) use ranking::CauseRow;
use scene::Scene;
use subjects::Subjects;
pub(crate) use subjects::{is_kept, lot, mixed};
use typical::Typical;

use super::lateness::is_settled;
use super::{Ending, Figures, FrameNo, Limits, Outline, Survey};
use crate::model::units::count;
use crate::model::{FrameEvent, FrameId, FrameStep, Sampling, Selection, Time};
use crate::{Error, Trace};

/// With fewer on-time frames than this, a median says little.
const FEW: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// It may have been dropped as well, or never have ended.
    Late,
    Dropped,
    /// It would have been on time but for a sampled frame.
    HeldUp,
    /// Asked for, although none of those.
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Finding {
    pub(crate) frame: FrameNo,
    pub(crate) verdict: Verdict,
    pub(crate) cause: Option<Origin>,
    /// How much earlier it would have ended had no frame been sampled.
    pub(crate) sampling_ns: u64,
}

/// Why each late or dropped frame of a [`Trace`] was so. [`Explanation::write`] renders it.
pub struct Explanation<'a> {
    pub(crate) figures: Figures,
    pub(crate) scene: Scene<'a>,
    pub(crate) limits: Limits,
    /// As the frames began.
    pub(crate) findings: Vec<Finding>,
    /// The most frames first.
    pub(crate) causes: Vec<CauseRow>,
    pub(crate) is_by_id: bool,
    /// How many of the selected frames have a latency or are outliers, and the slowest of them.
    pub(crate) selected: (u64, Option<FrameNo>),
    /// The one run that was selected, by its place in the figures.
    pub(crate) only_run: Option<usize>,
    pub(crate) origins: Vec<Time>,
    pub(crate) typical: Vec<Typical>,
    /// The frames that typical times come from.
    pub(crate) sample: Vec<FrameNo>,
    /// Those about explaining, which the report lacks.
    pub(crate) own_warnings: Vec<String>,
    warnings: Vec<String>,
    order: Order,
    loads: Loads,
    doubter: Doubter,
    oddities: Oddities,
}

impl std::fmt::Debug for Explanation<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Explanation").field("causes", &self.causes).finish_non_exhaustive()
    }
}

impl Trace {
    /// Explains the late and dropped frames in `selection`, and every frame that it names by id.
    ///
    /// In a run with no deadline, the outliers count as late. A trace with no frames is an error.
    pub fn explain(&self, selection: &Selection) -> Result<Explanation<'_>, Error> {
        let (window, survey) = (selection.window()?, self.survey()?);
        if survey.figures.runs.is_empty() {
            let advice = super::caveats::frame_advice(&survey.figures);
            return Err(Error::request(format!(
                "the trace has no frames, so there is nothing to explain{advice}"
            )));
        }
        let origins = survey.origins.clone();
        let is_selected = |frame: &Outline| {
            subjects::is_selected(frame, selection, window, &origins, &self.tables)
        };
        let why = match self.tables.is_sifted() {
            true => "; this recording kept the detail of only some frames",
            false => "",
        };
        if selection.is_by_frame() && !survey.outlines.iter().any(|(_, frame)| is_selected(frame)) {
            return Err(Error::request(format!(
                "no frame matches{why}; `export --format csv --table frames -o -` lists them"
            )));
        }
        let by_id = selection.has_ids();
        let is_asked = |frame: &Outline| by_id && is_selected(frame);
        let found = survey.outlines.iter().filter(|(_, it)| is_asked(it));
        let lacking = selection.ids_without(&found.map(|(_, it)| it.id.id).collect());
        let lacking: Vec<_> =
            lacking.iter().map(|ids| format!("no frame matches --id {ids}{why}")).collect();
        let mut explanation = Explanation::new(self, survey, is_asked, is_selected)?;
        explanation.warnings.extend_from_slice(&lacking);
        explanation.own_warnings.extend(lacking);
        let runs = explanation.figures.runs.iter().enumerate();
        let mut named =
            runs.filter(|(_, run)| selection.names(FrameId { run: run.id, id: 0 }, &self.tables));
        let only_run = named.next().filter(|_| named.next().is_none()).map(|it| it.0);
        Ok(Explanation { is_by_id: by_id, only_run, ..explanation })
    }
}

impl<'a> Explanation<'a> {
    /// Of every late and dropped frame.
    pub(crate) fn of_all(trace: &'a Trace, survey: Survey) -> Result<Self, Error> {
        Self::new(trace, survey, |_| false, |_| true)
    }

    /// Looks at the late and dropped frames and those that are asked for, and keeps those selected.
    fn new(
        trace: &'a Trace,
        survey: Survey,
        is_asked: impl Fn(&Outline) -> bool,
        is_selected: impl Fn(&Outline) -> bool,
    ) -> Result<Self, Error> {
        let tables = &trace.tables;
        let limits = Limits::new(&survey, tables);
        let Subjects { frames, sample, cast, windows } =
            Subjects::choose(&survey, &limits, tables, is_asked);
        let Survey { figures, outlines, origins, observation, .. } = survey;
        let mut gatherer = Gatherer::new(
            outlines,
            windows,
            &cast,
            observation,
            trace.options.core_count(),
            tables,
        );
        trace.replay(&mut gatherer)?;
        let mut oddities = std::mem::take(&mut gatherer.oddities);
        let scene = gatherer.finish();
        let on_time = sample.iter().copied().filter(|&it| limits.is_on_time(&scene.frames[it]));
        oddities.learn(on_time, &scene.frames, tables);
        let order = Order::learn(&scene, &sample);
        let typical = Typical::learn(&scene, &order, &limits, &sample);
        let measured = scene.frames.iter().filter(|(_, it)| is_selected(it));
        let measured = measured.filter(|(_, it)| it.latency_ns().is_some() || limits.is_late(it));
        let measured = measured.map(|(no, it)| (it.age_ns(), no));
        let (count, slowest) =
            measured.fold((0, None), |(count, most), it| (count + 1, Some(it).max(most)));
        let selected = (count, slowest.map(|it| it.1));
        let mut explanation = Self {
            loads: Loads::new(&scene, &typical, &cast),
            doubter: Doubter::new(&figures.health),
            figures,
            scene,
            limits,
            findings: Vec::new(),
            causes: Vec::new(),
            is_by_id: false,
            selected,
            only_run: None,
            origins,
            typical,
            sample,
            own_warnings: Vec::new(),
            warnings: Vec::new(),
            order,
            oddities,
        };
        let selected =
            frames.into_iter().filter(|&frame| is_selected(&explanation.scene.frames[frame]));
        explanation.findings = explanation.find_causes(selected);
        explanation.causes = ranking::rank(&explanation);
        explanation.own_warnings = explanation.caveats();
        let of_report = explanation.figures.doubts();
        explanation.warnings = of_report.chain(&explanation.own_warnings).cloned().collect();
        Ok(explanation)
    }

    /// What makes the answers doubtful or absent, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Those of the one run that was selected, or else of all.
    pub(crate) fn frame_figures(&self) -> &super::Frames {
        self.only_run.map_or(&self.figures.frames, |run| &self.figures.runs[run].frames)
    }

    /// Adds the causes and their warnings to the figures, which are then a report's.
    pub(crate) fn complete_figures(&mut self) {
        let end = self.figures.warnings().len();
        self.figures.health.warnings.splice(end..end, self.own_warnings.iter().cloned());
        self.figures.causes = self.causes.clone();
    }

    /// A mark for each frame that is held up, and did not have one.
    pub(crate) fn held_up(&self) -> Vec<FrameEvent> {
        let found = self.findings.iter().filter(|it| it.verdict == Verdict::HeldUp);
        let step = FrameStep::Sampling(Sampling::HeldUp);
        let new = found.map(|it| &self.scene.frames[it.frame]).filter(|it| !it.is_held_up());
        new.map(|frame| FrameEvent { frame: frame.id, time: frame.end, step }).collect()
    }

    /// A frame that was dropped after its deadline is so too, although its verdict is `Late`.
    pub(crate) fn is_dropped(&self, finding: &Finding) -> bool {
        self.scene.frames[finding.frame].is_dropped()
    }

    pub(crate) fn typical_of(&self, frame: FrameNo) -> &Typical {
        &self.typical[self.scene.frames[frame].id.run.index()]
    }

    fn parts<'s>(&self, frame: FrameNo, scratch: &'s mut Scratch) -> &'s [Part] {
        let pending = match self.scene.frames[frame].ending {
            Ending::Dropped(_) => drops::pending(&self.scene, frame),
            Ending::Open => open::pending(&self.scene, frame, self.typical_of(frame)),
            _ => None,
        };
        scratch.walker(&self.scene, &self.order, frame).walk_frame(pending);
        scratch.parts(&self.scene, self.typical_of(frame))
    }

    fn find_causes(&self, frames: impl Iterator<Item = FrameNo>) -> Vec<Finding> {
        let mut blame = Blame::new(&self.scene, &self.order, &self.typical, &self.loads);
        let mut scratch = Scratch::default();
        let find = |frame: FrameNo| {
            let (outline, typical) = (&self.scene.frames[frame], self.typical_of(frame));
            let parts = self.parts(frame, &mut scratch);
            let is_late = self.limits.is_late(outline);
            // Sampling may be why a frame was dropped, late or not.
            let limit = self.limits.of(outline).filter(|_| is_late && !outline.is_dropped());
            let over_ns = limit.map_or(0, |limit| outline.age_ns().saturating_sub(limit.ns));
            let own = blame.cause(frame, parts, over_ns);
            let delay = blame.delay(parts);
            let sampling_ns = delay.map_or(0, |it| it.ns);
            let finding = |verdict, cause| Finding { frame, verdict, cause, sampling_ns };
            let may_be_excused = outline.ending == Ending::Finished
                && !outline.is_sampled()
                && !is_settled(outline, self.scene.tables);
            if outline.is_held_up() || may_be_excused && (1..=sampling_ns).contains(&over_ns) {
                return finding(Verdict::HeldUp, delay.map(|it| it.origin));
            }
            // Less than a tenth of an ordinary frame is not why one was dropped, or why all are late.
            let least_ns =
                typical.frame.map_or(0.0, |it| self.scene.frames[it].age_ns() as f32 / 10.0);
            if outline.is_dropped() {
                let work_ns = |it| {
                    self.scene
                        .jobs_of
                        .of(it)
                        .iter()
                        .map(|&job| self.scene[job].duration_ns() as f32)
                        .sum::<f32>()
                };
                let least_ns = least_ns.min(typical.frame.map_or(0.0, work_ns) / 10.0);
                let cause = drops::cause(&mut blame, frame, own, least_ns);
                if !is_late || cause.is_some() {
                    return finding(if is_late { Verdict::Late } else { Verdict::Dropped }, cause);
                }
            }
            if !is_late {
                return finding(Verdict::Other, None);
            }
            let is_enough =
                |ns: f32| typical.on_time > 0 || ns >= least_ns.min(outline.age_ns() as f32 / 10.0);
            let longest = || origins::longest(frame, parts);
            let cause = own
                .filter(|&(_, ns)| is_enough(ns))
                .map(|it| it.0)
                .or_else(longest)
                .or(own.map(|it| it.0));
            finding(Verdict::Late, cause)
        };
        frames.map(find).collect()
    }

    fn doubts(&self, finding: &Finding) -> Vec<doubts::Doubt> {
        let frame = &self.scene.frames[finding.frame];
        let limit = self.limits.of(frame).filter(|_| finding.verdict == Verdict::Late);
        let over_ns = limit.map(|limit| frame.age_ns() - limit.ns);
        self.doubter.doubts(
            &self.scene,
            &self.order,
            finding.frame,
            finding.cause.as_ref(),
            over_ns,
        )
    }

    fn caveats(&self) -> Vec<String> {
        let (scene, mut found) = (&self.scene, BTreeMap::new());
        let mut note = |doubt, frame: FrameNo| {
            let (frames, first) = found.entry(doubt).or_insert((0, u64::MAX));
            (*frames, *first) = (*frames + 1, scene.frames[frame].id.id.min(*first));
        };
        for finding in &self.findings {
            let doubts = self.doubts(finding);
            doubts.into_iter().for_each(|doubt| note(doubt, finding.frame));
        }
        for &frame in
            self.sample.iter().filter(|&&frame| self.limits.is_on_time(&scene.frames[frame]))
        {
            self.doubter
                .paradox(scene, &self.order, frame)
                .into_iter()
                .for_each(|doubt| note(doubt, frame));
        }
        let mut warnings = doubts::warnings(found.into_iter(), scene, self.doubter.clock_error_ns);
        warnings.extend(
            match self.findings.iter().map(|it| self.typical_of(it.frame).on_time).min() {
                Some(0) => {
                    Some("a run has no on-time frame, so its parts have no typical times".into())
                }
                Some(few @ ..FEW) => Some(format!(
                    "a run's typical times come from only {}",
                    count(few as u64, "frame")
                )),
                _ => None,
            },
        );
        warnings
    }
}
