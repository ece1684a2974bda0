//! Holds a trace's figures to a budget. A limit is met only if nothing that the trace lacks could
//! break it. `docs/check.md` has the rules.

mod bounds;
mod cadence;
mod frames;
mod milestones;
mod missing;
mod recording;
mod sampled;
mod spans;

use std::collections::BTreeMap;

use serde::Serialize;

use bounds::Judgement;
use frames::FrameJudge;
use recording::Missed;
use spans::SpanJudge;

use crate::figures::{Figures, FirstPass, HoleRow, RunFrames};
use crate::model::budget::{Amount, Budget, Figure, Limit, Section};
use crate::model::units::count;
use crate::model::{CauseRow, CausesNotKept, Tables};
use crate::{Error, Trace};

/// This many of the limits that cannot be judged get a sentence each.
const MOST_TOLD: usize = 20;

/// How a trace stands against a [`Budget`]. [`Check::write`] renders it.
// `docs/check.md` describes the JSON. Fields may be added, and never changed.
#[derive(Debug, Serialize)]
pub struct Check {
    schema: u32,
    pub(crate) traces: Vec<String>,
    met: bool,
    pub(crate) limits: Vec<Line>,
    pub(crate) unjudged: Vec<String>,
    pub(crate) causes: Vec<CauseRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) causes_not_kept: Option<CausesNotKept>,
    pub(crate) holes: Vec<HoleRow>,
    warnings: Vec<String>,
    #[serde(skip)]
    pub(crate) has_several_runs: bool,
}

/// One limit, against one thing that it names.
#[derive(Debug, Serialize)]
pub(crate) struct Line {
    pub(crate) section: Section,
    pub(crate) name: String,
    pub(crate) key: &'static str,
    pub(crate) unit: &'static str,
    pub(crate) measured: Amount,
    pub(crate) limit: Amount,
    pub(crate) met: bool,
    /// That of its limit in the budget.
    #[serde(skip)]
    pub(crate) place: usize,
    #[serde(skip)]
    pub(crate) is_of_cadence: bool,
}

impl Check {
    /// Whether every limit is kept to.
    pub fn is_met(&self) -> bool {
        self.met
    }

    /// What makes the figures doubtful, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Trace {
    /// Judges every limit of `budget`. Open the trace with [`Budget::options`].
    ///
    /// Unless a limit is seen to be broken, it is an error if one names what the trace lacks, or could
    /// be broken by what was lost or not measured.
    pub fn check(&self, budget: &Budget) -> Result<Check, Error> {
        let given = &self.options;
        if budget.deadline.is_some() && given.deadline_ns().is_none()
            || budget.run_settings != given.run_settings
            || budget.warmup_frames.is_some() && given.warmup_frames.is_none()
            || budget.frame_span.is_some() && given.frame_span.is_none()
        {
            let problem = "says how to read the trace, so open that with `Budget::options`";
            return Err(Error::content(&budget.path, problem));
        }
        self.refuse_discarded_choice()?;
        let pass = self.first_pass()?;
        let (limits, unjudged) = judge(budget, &pass, &self.tables);
        let met = limits.iter().all(|line| line.met);
        if met && !unjudged.is_empty() {
            return Err(Error::content(&budget.path, unjudged.join(". ")));
        }
        let figures = self.with_causes(pass)?;
        let warnings = figures.doubts().cloned().chain(silences(budget, &figures)).collect();
        let Figures { traces, causes, causes_not_kept, holes, runs, .. } = figures;
        let has_several_runs = runs.len() > 1;
        Ok(Check {
            schema: 1,
            traces,
            met,
            limits,
            unjudged,
            causes,
            causes_not_kept,
            holes,
            warnings,
            has_several_runs,
        })
    }
}

/// A warning for each run whose limits would be in doubt if its silence at the end were judged.
fn silences(budget: &Budget, figures: &Figures) -> impl Iterator<Item = String> {
    let runs = figures.runs.iter().filter(|run| {
        let is_touched = |limit: &Limit| {
            (limit.figure.is_of_cadence() || limit.figure == Figure::Throughput)
                && (limit.section == Section::Frames || limit.name == run.name)
        };
        figures.last_ns.is_none() && budget.limits.iter().any(is_touched)
    });
    runs.filter_map(RunFrames::silence).take(MOST_TOLD).map(|it| {
        format!("at the end {it}, and no limit covers that time; if the run should still have been going, check with --last")
    })
}

/// The limits that could be judged, and a sentence for each of the others.
fn judge(budget: &Budget, pass: &FirstPass, tables: &Tables) -> (Vec<Line>, Vec<String>) {
    let (figures, missed) =
        (&pass.figures, Missed::new(&pass.figures.health, &pass.open_times, tables));
    let frames = FrameJudge::new(figures, &missed, &pass.sampled, tables);
    let of_section = |section, run: Option<&str>| {
        let names =
            budget.limits.iter().filter(move |it| it.section == section).map(|it| &*it.name);
        let pooled = run.into_iter().flat_map(|run| frames.pooled_runs(run));
        let times: Vec<_> = missed.spans.iter().cloned().chain(pooled).collect();
        // A frame that is only partly known has a wait that is missing or too short.
        let waits = times.iter().cloned().chain(frames.untimed(&figures.frames)).collect();
        SpanJudge::new(names, [times, waits], tables)
    };
    let mut stages = BTreeMap::new();
    let spans = of_section(Section::Spans, None).of_spans(figures, &pass.open_times);

    let (mut lines, mut unjudged, mut untold) = (Vec::new(), Vec::new(), 0);
    for (place, limit) in budget.limits.iter().enumerate() {
        let all = match (limit.section, limit.amount) {
            (Section::Health, Amount::Count(most)) => {
                vec![(String::new(), missed.judge_health(limit.figure, most, &figures.health))]
            }
            (Section::Frames | Section::Health, _) => vec![(String::new(), frames.all_runs(limit))],
            (Section::Runs, _) => frames.named_run(limit),
            (Section::Stages, _) => {
                let run = limit.run.as_deref();
                let of_run = || {
                    of_section(Section::Stages, run).of_stages(
                        run,
                        figures,
                        &pass.open_times,
                        &pass.sampled,
                    )
                };
                stages.entry(run).or_insert_with(of_run).judge(limit)
            }
            (Section::FirstMilestones | Section::MilestoneGaps, _) => {
                milestones::judge(limit, figures, &frames)
            }
            (Section::Spans, _) => spans.judge(limit),
        };
        let (is_missing, mut reason) = (all.is_empty(), None);
        for (name, judgement) in all {
            match judgement {
                Judgement::Met(measured) => {
                    lines.push(Line::new(place, limit, name, measured, true))
                }
                Judgement::Broken(measured) => {
                    lines.push(Line::new(place, limit, name, measured, false))
                }
                Judgement::Unknown(why) => reason = reason.or(Some(why)),
            }
        }
        let problem = match reason {
            None if !is_missing => continue,
            _ if unjudged.len() == MOST_TOLD => {
                untold += 1;
                continue;
            }
            Some(why) => format!("{} cannot be judged, since {why}", limit.key),
            None => missing::no_such(limit, figures),
        };
        unjudged.push(format!("line {}: {problem}", limit.line));
    }
    let unused =
        budget.run_settings.iter().filter_map(|it| Some((it.line, missing::unused(it, figures)?)));
    unjudged
        .extend(unused.take(MOST_TOLD).map(|(line, problem)| format!("line {line}: {problem}")));
    unjudged.extend(
        (untold > 0).then(|| format!("{} cannot be judged either", count(untold, "more limit"))),
    );
    (lines, unjudged)
}

impl Line {
    fn new(place: usize, limit: &Limit, name: String, measured: Amount, met: bool) -> Self {
        let unit = match measured {
            Amount::Share(_) => "share",
            Amount::Ns(_) => "ns",
            Amount::Count(_) => "count",
            Amount::Hertz(_) => "hz",
        };
        let Limit { section, key, amount, .. } = *limit;
        let is_of_cadence = limit.figure.is_of_cadence();
        Self { section, name, key, unit, measured, limit: amount, met, place, is_of_cadence }
    }
}
