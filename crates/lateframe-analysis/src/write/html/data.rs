//! What the page's scripts are given. `page/data.d.ts` declares the same for them.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use super::flames::Flame;
use super::found::Found;
use super::story::Story;
use crate::answer::{Analysis, SiftedRun};
use crate::figures::{Figures, HoleRow, RunFrames};
use crate::frames::Ending;
use crate::model::Sampling;
use crate::model::units::run_label;
use crate::write::explanation::labels;
use crate::write::report::shape;
use crate::write::{cadence, losses};
use crate::{Error, Explanation, Options};

const ON_TIME_MARK: i32 = -1;
const WARMUP_MARK: i32 = -2;
const SAMPLED_MARK: i32 = -3;
const HELD_UP_MARK: i32 = -4;

#[derive(Serialize)]
pub(super) struct Page<'a> {
    report: &'a Figures,
    /// The options that decide what a frame is.
    frame_span: Option<&'a str>,
    warmup_frames: Option<u64>,
    /// What follows "Spans" in that table's title.
    with_apart: &'static str,
    /// Whether their figures must not be pooled.
    has_unlike_runs: bool,
    /// For each of `report.causes`.
    cause_labels: Vec<String>,
    /// For `report.causes_not_kept`.
    not_kept_label: &'static str,
    /// Whether a board's scheduler metered the stages.
    is_board: bool,
    /// For each of `report.shapes`.
    shape_texts: Vec<String>,
    /// For each of `report.health.losses`: its track, and when it was.
    loss_labels: Vec<[String; 2]>,
    /// For each of `report.holes`.
    hole_labels: Vec<HoleLabels>,
    /// For each of `report.runs`.
    runs: Vec<Run>,
    stories: Vec<Story<'a>>,
    flames: Vec<Flame<'a>>,
}

#[derive(Serialize)]
struct HoleLabels {
    run: String,
    id: String,
    kind: &'static str,
    cause: String,
}

impl HoleLabels {
    fn new(hole: &HoleRow) -> Self {
        let (run, id) = (run_label(&hole.run, hole.instance), hole.id.to_string());
        Self { run, id, kind: cadence::kind(hole), cause: cadence::cause(hole) }
    }
}

/// The columns are of its finished and dropped frames and of the others that are late, as they began.
#[derive(Default, Serialize)]
struct Run {
    label: String,
    limit_ns: Option<u64>,
    /// What `start_steps` and `latencies` count in.
    unit_ns: u64,
    /// Each is the difference from the one before, as text since an id may not fit a double.
    id_steps: String,
    start_steps: Vec<u64>,
    latencies: Vec<u64>,
    /// The place of its cause, or a mark.
    causes: Vec<i32>,
    /// Places in the columns.
    dropped: Vec<usize>,
    /// Of those, the places of the frames that were past their deadline.
    late_dropped: Vec<usize>,
    unfinished: Vec<usize>,
    cancelled: Vec<usize>,
    /// The place of each late frame, and by how many nanoseconds it is over its limit or a milestone's.
    late: Vec<(usize, u64)>,
    /// The place among the stories of its median on-time frame.
    typical: Option<usize>,
    /// The ids of the frames that are in the trace and not in the columns, each followed by a space.
    other_ids: String,
    /// A board kept its worst frames, so that none of them is typical.
    keeps_worst: bool,
    /// Its typical times come from a board's statistics.
    has_means: bool,
    sifted: Option<Sifted>,
}

/// A [`SiftedRun`], with its first and last id as text.
#[derive(Serialize)]
struct Sifted {
    frames: u64,
    kept: u64,
    ids: Option<[String; 2]>,
    latencies: Vec<(u64, u64)>,
}

impl<'a> Page<'a> {
    pub(super) fn new(
        explanation: &'a Explanation<'a>,
        mut found: Found<'a>,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let (analysis, report) = (&explanation.analysis, &explanation.analysis.pass.figures);
        found.forget_the_rest();
        found.add_on_time(analysis)?;
        let runs = report.runs.iter().zip(analysis.sifted_runs()?);
        let mut runs: Vec<_> = runs.map(|(run, sifted)| Run::new(run, sifted, analysis)).collect();
        let rows: BTreeMap<_, _> = report.causes.iter().map(|row| row.group).zip(0..).collect();
        let rows_of_causes: Vec<_> = found
            .causes
            .keys()
            .map(|class| rows.get(class).copied().unwrap_or(ON_TIME_MARK))
            .collect();
        let (mut marks, mut all_told) =
            (found.marks.into_iter().peekable(), found.told.into_iter().peekable());
        let (mut lasts, mut stories, mut numbers) = (vec![(0i128, 0); runs.len()], Vec::new(), 0..);
        analysis.pass.summaries.for_each(|frame| {
            let number = numbers.next();
            let (mark, told) = (
                marks.next_if(|it| Some(it.0) == number),
                all_told.next_if(|it| Some(it.0) == number),
            );
            let Some(place) =
                analysis.place_of(frame.id.run).filter(|_| analysis.has_detail(&frame))
            else {
                return;
            };
            let (run, (last_id, last_start)) = (&mut runs[place], &mut lasts[place]);
            let at = run.latencies.len();
            match frame.ending {
                Ending::Finished => {}
                Ending::Dropped(_) => {
                    run.dropped.push(at);
                    run.late_dropped.extend(frame.is_late.then_some(at));
                }
                Ending::Cancelled if frame.is_late => run.cancelled.push(at),
                Ending::Open if analysis.limits.is_late(&frame) => run.unfinished.push(at),
                _ => {
                    _ = write!(run.other_ids, "{} ", frame.id.id);
                    return;
                }
            }
            let origin = analysis.pass.first_times[analysis.tables[frame.id.run].source.index()];
            let (id, start) = (i128::from(frame.id.id), frame.begin.ns_since(origin) / run.unit_ns);
            run.limit_ns = analysis.limits.of(frame.id.run).map(|limit| limit.ns);
            run.late.extend(
                analysis.limits.is_late(&frame).then(|| (at, analysis.limits.over_ns(&frame))),
            );
            _ = write!(run.id_steps, "{} ", id - std::mem::replace(last_id, id));
            run.start_steps.push(start - std::mem::replace(last_start, start));
            run.latencies.push((frame.age_ns() + run.unit_ns / 2) / run.unit_ns);
            run.causes.push(match frame.sampling {
                _ if frame.is_warmup => WARMUP_MARK,
                Some(Sampling::Sampled) => SAMPLED_MARK,
                Some(Sampling::HeldUp) => HELD_UP_MARK,
                Some(Sampling::SampledLate) | None => {
                    mark.map_or(ON_TIME_MARK, |it| rows_of_causes[it.1 as usize])
                }
            });
            let Some((_, told)) = told else { return };
            if !run.keeps_worst
                && analysis.baseline.on_time(frame.id.run) > 0
                && analysis.baseline.median_frame(frame.id.run) == number
            {
                run.typical = Some(stories.len());
            }
            let cure = mark.and_then(|it| {
                report.causes.get(usize::try_from(rows_of_causes[it.1 as usize]).ok()?)?.cure
            });
            stories.push(Story::new((place, at), told, cure, report.runs.len() > 1));
        })?;
        Ok(Self {
            flames: found.flames.finish(analysis.tables),
            frame_span: options.frame_span.as_deref(),
            warmup_frames: options.warmup_frames,
            with_apart: report.frames.with_apart(),
            has_unlike_runs: report.has_unlike_runs(),
            report,
            cause_labels: report.causes.iter().map(labels::cause).collect(),
            not_kept_label: labels::NOT_KEPT,
            is_board: report.domains.iter().any(|domain| domain.is_one_core),
            shape_texts: report.shapes.iter().map(|it| shape::sentences(it, report)).collect(),
            hole_labels: report.holes.iter().map(HoleLabels::new).collect(),
            loss_labels: report
                .health
                .losses
                .iter()
                .map(|it| [losses::track(it), losses::period(it)])
                .collect(),
            runs,
            stories,
        })
    }
}

impl Run {
    fn new(run: &RunFrames, sifted: Option<SiftedRun>, analysis: &Analysis) -> Self {
        // Four digits of the median.
        let digits = run.frames.latency.p50_ns.unwrap_or(1).max(1).ilog10();
        Self {
            label: run_label(&run.name, run.instance),
            unit_ns: 10u64.pow(digits.saturating_sub(4)),
            limit_ns: analysis.limits.of(run.id).map(|limit| limit.ns),
            keeps_worst: sifted.is_some() && analysis.tables.source_of(run.id).keeps_worst_frames(),
            has_means: analysis.baseline.has_means(run.id),
            sifted: sifted.map(|SiftedRun { frames, kept, ids, latencies }| {
                let ids = ids.map(|it| [it.start(), it.end()].map(u64::to_string));
                Sifted { frames, kept, ids, latencies }
            }),
            ..Self::default()
        }
    }
}
