//! Says why frames were late or dropped. `docs/explain.md` gives the method.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::account::Account;
use super::analysis::Analysis;
use super::doubts::{Doubt, DoubtCounts};
use super::holes::HoleAccount;
use super::ranking::Ranking;
use crate::baseline::Limits;
use crate::cause::{Finding, Remedy, Verdict};
use crate::figures::{FirstPass, Frames, WorstStage};
use crate::frames::{Ending, FrameSummary};
use crate::graph::Graph;
use crate::model::units::count;
use crate::model::{Aggregate, FrameId, Selection, Tables, Time};
use crate::window::Purpose;
use crate::{Error, Trace};

/// With fewer on-time frames than this, a median says little.
const FEW: usize = 5;
/// Of the frames that are asked for by id, this many are told in text.
const MOST_ASKED: usize = 100;

/// Conditions that choose this few frames ask for them, as an id does.
const FEW_CHOSEN: u64 = 3;

/// Of the selected frames whose detail is in the trace.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Those that have a latency, those of them that have a deadline, and the slowest.
    pub(crate) measured: u64,
    pub(crate) with_deadline: u64,
    pub(crate) slowest: Option<(u64, FrameId)>,
    /// The late, and of those the ones that have no deadline, were dropped, never ended and were cancelled.
    pub(crate) late: u64,
    pub(crate) outliers: u64,
    pub(crate) late_dropped: u64,
    pub(crate) never_ended: u64,
    pub(crate) late_cancelled: u64,
    /// Those that are late for a milestone.
    pub(crate) missed_milestone: u64,
    /// Those that were dropped and not late.
    pub(crate) dropped: u64,
    pub(crate) findings: u64,
}

/// Why each late or dropped frame of a [`Trace`] was so. [`Explanation::write`] renders it.
pub struct Explanation<'a> {
    /// Its figures have the causes.
    pub(crate) analysis: Analysis<'a>,
    pub(crate) selection: Selection,
    /// By the name of their run.
    pub(crate) counts: IndexMap<&'a str, Counts>,
    /// Particular frames were asked for, late or not.
    pub(crate) is_asking: bool,
    /// For each of the causes, its worst frame.
    pub(crate) stories: Vec<Option<Account<'a>>>,
    pub(crate) asked: Vec<Account<'a>>,
    pub(crate) worst_held_up: Option<Account<'a>>,
    pub(crate) holes: Vec<HoleAccount<'a>>,
    pub(crate) remedies: Vec<Remedy>,
    /// What would stand in for the causes, were the frames discarded.
    pub(crate) aggregates: Vec<Aggregate>,
    /// Those about explaining, which the first pass lacks.
    pub(crate) own_warnings: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl std::fmt::Debug for Explanation<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Explanation")
            .field("causes", &self.analysis.pass.figures.causes)
            .finish_non_exhaustive()
    }
}

fn is_selected(
    frame: &FrameSummary,
    selection: &Selection,
    first_times: &[Time],
    tables: &Tables,
) -> bool {
    let (origin, (from, to)) =
        (first_times[tables[frame.id.run].source.index()], selection.times());
    selection.names(frame.id, tables)
        && frame.is_chosen(tables)
        && Time(frame.end - origin) >= from
        && Time(frame.begin - origin) <= to
}

impl<'a> Explanation<'a> {
    /// Of every late and dropped frame.
    pub(crate) fn of_all(trace: &'a Trace, pass: FirstPass) -> Result<Self, Error> {
        Self::new(trace, pass, &Selection::all(), false, |_, _, _| {})
    }

    /// `visit` sees each finding too. For a caller that `shows_others` than the late frames, the sample
    /// is read in any case, and a sampled frame that is over its limit has a finding.
    pub(crate) fn new(
        trace: &'a Trace,
        pass: FirstPass,
        selection: &Selection,
        shows_others: bool,
        mut visit: impl FnMut(&Analysis<'a>, &Graph<'a>, &Finding),
    ) -> Result<Self, Error> {
        let (tables, first_times, mut counts) =
            (&trace.tables, pass.first_times.clone(), IndexMap::<&str, Counts>::new());
        let is_asking = selection.has_ids()
            || tables.chosen.as_ref().is_some_and(|it| it.has_conditions && it.count <= FEW_CHOSEN);
        let (mut has_match, mut ids) = (false, BTreeSet::new());
        // Late frames that are not selected are looked at too, since a backlog may begin with them.
        let is_subject = |frame: &FrameSummary, limits: &Limits| {
            let (is_selected, is_late) =
                (is_selected(frame, selection, &first_times, tables), limits.is_late(frame));
            has_match |= is_selected;
            if is_selected && (is_late || frame.latency_ns().is_some()) {
                let (run, slowest) = (&tables[frame.id.run], Some((frame.age_ns(), frame.id)));
                let counts = counts.entry(&run.name).or_default();
                counts.measured += 1;
                counts.with_deadline +=
                    u64::from(frame.deadline_ns(tables).is_some() || run.has_milestone_deadline());
                counts.slowest = counts.slowest.max(slowest);
            }
            let is_asked = is_selected && is_asking;
            is_asked.then(|| ids.insert(frame.id.id));
            let is_shown = shows_others && frame.is_sampled() && limits.over_ns(frame) > 0;
            is_late || is_asked || is_shown || frame.is_dropped() || frame.is_held_up()
        };
        let mut analysis =
            Analysis::new(trace, pass, (Purpose::Explain, shows_others), is_subject)?;
        let why = if tables.is_sifted() {
            "; this recording kept the detail of only some frames"
        } else {
            ""
        };
        if selection.is_by_frame() && !has_match {
            return Err(Error::request(format!(
                "no frame matches{why}; `export --format csv --table frames -o -` lists them"
            )));
        }

        let (mut ranking, mut doubts, mut fewest, mut has_means) =
            (Ranking::default(), DoubtCounts::default(), None, false);
        let (mut asked, mut worst_held_up, mut inner_stages) =
            (Vec::new(), None::<Account>, Vec::new());
        let remedies = analysis.judge(
            |frame| is_selected(frame, selection, &first_times, tables),
            |graph, findings| {
                ranking.add(&analysis, graph, findings);
                for finding in findings {
                    let (frame, (explained, place)) =
                        (graph.window.frame(finding.frame), finding.place(graph));
                    counts
                        .entry(&tables[frame.id.run].name)
                        .or_default()
                        .add(frame, finding.verdict);
                    analysis
                        .doubts(graph, finding)
                        .for_each(|doubt| doubts.add(doubt, frame.id.id));
                    let run = explained.window.frame(place).id.run;
                    if analysis.baseline.has_means(run) {
                        has_means = true;
                    } else if finding.verdict != Verdict::Other || !shows_others {
                        fewest = fewest.into_iter().chain([analysis.baseline.on_time(run)]).min();
                    }
                    if is_asking && asked.len() < MOST_ASKED {
                        asked.push(analysis.account(graph, finding));
                    }
                    if finding.verdict == Verdict::HeldUp
                        && worst_held_up.as_ref().is_none_or(|it| it.latency_ns <= frame.age_ns())
                    {
                        worst_held_up = Some(analysis.account(graph, finding));
                    }
                    inner_stages.extend(stages_of_inner_frames(&analysis, graph, finding));
                    visit(&analysis, graph, finding);
                }
                Ok(())
            },
        )?;
        analysis.for_each_graph(Purpose::Sample, &[], |graph| {
            let sampled = graph
                .window
                .frames
                .iter()
                .enumerate()
                .filter(|(_, it)| it.is_subject && analysis.limits.is_on_time(&it.frame));
            sampled.for_each(|(frame, it)| {
                _ = analysis
                    .out_of_order(graph, frame)
                    .inspect(|&found| doubts.add(Doubt::Paradox(found), it.frame.id.id))
            });
            Ok(())
        })?;

        let holes = analysis.explain_holes(selection)?;
        ranking.add_remedies(&remedies);
        if !selection.has_ids()
            && tables.chosen.is_none()
            && selection.times() == (Time::MIN, Time::MAX)
        {
            let is_selected = |run| selection.names(FrameId { run, id: 0 }, tables);
            ranking.absorb(tables, is_selected);
            let figures = &mut analysis.pass.figures;
            figures.causes_not_kept = ranking.not_kept(&figures.runs, tables, is_selected);
        }
        let (aggregates, figures) =
            (ranking.aggregates(tables).collect(), &mut analysis.pass.figures);
        let (remedies, stories) = (ranking.remedies(&remedies), ranking.finish(tables));
        let (causes, stories) = stories.into_iter().unzip();
        figures.causes = causes;
        inner_stages
            .into_iter()
            .for_each(|(at, stage)| figures.worst_frames[at].stages.push(stage));
        let mut own_warnings = doubts.warnings(tables);
        own_warnings.extend(match fewest {
            Some(0) if tables.is_sifted() => Some(
                "no frame of a run that was kept was on time, so there are no typical times to compare with"
                    .into(),
            ),
            Some(0) => Some(
                "no frame of a run was on time, so there are no typical times to compare with"
                    .into(),
            ),
            Some(few @ ..FEW) => {
                Some(format!("a run's typical times come from only {}", count(few as u64, "frame")))
            }
            _ => None,
        });
        own_warnings.extend(has_means.then(|| {
            "typical times of spans are estimated from the board's statistics of all frames".into()
        }));
        own_warnings.extend(
            selection
                .ids_without(&ids)
                .iter()
                .map(|ids| format!("no frame matches --id {ids}{why}")),
        );
        let (warnings, selection) =
            (figures.doubts().chain(&own_warnings).cloned().collect(), selection.clone());
        Ok(Self {
            analysis,
            selection,
            counts,
            is_asking,
            stories,
            asked,
            worst_held_up,
            holes,
            remedies,
            aggregates,
            own_warnings,
            warnings,
        })
    }

    /// What makes the answers doubtful or absent, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Works every frame's findings out again, since they are not kept.
    pub(crate) fn for_each_account(
        &self,
        mut visit: impl FnMut(&FrameSummary, Account) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Self { analysis, selection, .. } = self;
        let each = |graph: &Graph<'a>, findings: &[Finding]| {
            findings
                .iter()
                .try_for_each(|it| visit(graph.window.frame(it.frame), analysis.account(graph, it)))
        };
        analysis
            .judge(
                |frame| is_selected(frame, selection, &analysis.pass.first_times, analysis.tables),
                each,
            )
            .map(drop)
    }

    /// Those of the one run that was selected, or else of all.
    pub(crate) fn frame_figures(&self) -> &Frames {
        let figures = &self.analysis.pass.figures;
        let mut named = figures.runs.iter().filter(|run| {
            self.selection.names(FrameId { run: run.id, id: 0 }, self.analysis.tables)
        });
        named.next().filter(|_| named.next().is_none()).map_or(&figures.frames, |run| &run.frames)
    }

    /// Adds its warnings to the figures, which are then a report's.
    pub(crate) fn complete_figures(&mut self) {
        let figures = &mut self.analysis.pass.figures;
        let end = figures.warnings().len();
        figures.health.warnings.splice(end..end, self.own_warnings.iter().cloned());
    }
}

impl Counts {
    fn add(&mut self, frame: &FrameSummary, verdict: Verdict) {
        let is_late = verdict == Verdict::Late;
        self.findings += 1;
        self.late += u64::from(is_late);
        self.outliers += u64::from(is_late && !frame.is_late);
        self.late_dropped += u64::from(is_late && frame.is_dropped());
        self.never_ended += u64::from(is_late && frame.is_unfinished());
        self.late_cancelled += u64::from(is_late && frame.ending == Ending::Cancelled);
        self.missed_milestone += u64::from(is_late && frame.missed_ns > 0);
        self.dropped += u64::from(verdict == Verdict::Dropped);
    }
}

/// If the frame is among the report's worst: its place there, with each stage of the frames inside it.
fn stages_of_inner_frames(
    analysis: &Analysis,
    graph: &Graph,
    finding: &Finding,
) -> Vec<(usize, WorstStage)> {
    let (window, frame) = (&graph.window, graph.window.frame(finding.frame));
    let place = analysis
        .pass
        .figures
        .worst_frames
        .iter()
        .position(|it| (it.frame, it.latency_ns) == (frame.id, frame.age_ns()));
    let jobs =
        place.into_iter().flat_map(|at| window.spans_of(finding.frame).map(move |job| (at, job)));
    let inner = jobs.filter(|&(_, job)| {
        window[job].is_copy && window[job].batch.is_none() && graph.arrivals[job].host.is_none()
    });
    let stage = |job: usize| {
        let (name, ns) = (analysis.tables[window[job].name].into(), window[job].ns() as u64);
        WorstStage { name, ns, wait_ns: None, resource: None, open: false }
    };
    inner.map(|(at, job)| (at, stage(job))).collect()
}
