//! What the page's scripts are given. `page/data.d.ts` declares the same for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::Write;

use indexmap::IndexMap;
use serde::Serialize;

use super::flames::{Flame, Flames};
use crate::answer::{Account, Analysis};
use crate::cause::{Finding, Verdict};
use crate::figures::{Figures, HoleRow, RunFrames};
use crate::frames::Ending;
use crate::graph::Graph;
use crate::model::units::run_label;
use crate::model::{Class, Count, Sampling, Subject};
use crate::window::Purpose;
use crate::write::explanation::{labels, reason, story, waterfall};
use crate::write::report::shape;
use crate::write::{cadence, losses};
use crate::{Error, Explanation, Options};

/// Frames get a waterfall if they are among this many of the worst, of each cause's worst, or of
/// those on time.
const WORST: usize = 2000;
const WORST_OF_A_CAUSE: usize = 20;
const CAUSES: usize = 100;
const ON_TIME: usize = 2000;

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
    /// Latencies in nanoseconds, each with how many frames had it whose detail was discarded.
    discarded: Vec<(u64, u64)>,
}

#[derive(Serialize)]
struct Story<'a> {
    run: usize,
    /// The place in its run's columns.
    at: usize,
    latency_ns: u64,
    /// The wait for a milestone, where `rows` are of that and not of the whole frame.
    milestone: Option<String>,
    /// The length of `rows`, and its limit.
    ns: u64,
    limit_ns: Option<u64>,
    text: String,
    /// Whose each is, and its calls.
    stacks: Vec<(String, Vec<String>)>,
    cure: Option<&'static str>,
    rows: Vec<waterfall::Row<'a>>,
}

/// The worst few of some frames, by whether each is late, its latency and its number.
#[derive(Default)]
struct Worst(BinaryHeap<Reverse<(bool, u64, u64)>>);

impl Worst {
    /// Whether it is among the worst `most` so far.
    fn offer(&mut self, frame: (bool, u64, u64), most: usize) -> bool {
        self.0.push(Reverse(frame));
        self.0.len() <= most || self.0.pop() != Some(Reverse(frame))
    }
}

/// What the page needs of the findings.
#[derive(Default)]
pub(super) struct Found<'a> {
    worst: Worst,
    causes: IndexMap<Option<Class>, Worst>,
    /// For each late or dropped frame, its number and the place of its cause in `causes`.
    marks: Vec<(u64, u32)>,
    /// By number. Some are no longer among the worst.
    accounts: BTreeMap<u64, Account<'a>>,
    flames: Flames,
}

impl<'a> Found<'a> {
    pub(super) fn add(&mut self, analysis: &Analysis<'a>, graph: &Graph<'a>, finding: &Finding) {
        let member = &graph.window.frames[finding.frame];
        let badness = (finding.verdict == Verdict::Late, member.frame.age_ns(), member.number);
        let mut is_told = self.worst.offer(badness, WORST);
        if matches!(finding.verdict, Verdict::Late | Verdict::Dropped) {
            let entry = self.causes.entry(finding.cause.map(|cause| cause.class.group()));
            self.marks.push((member.number, entry.index() as u32));
            is_told |=
                entry.index() < CAUSES && entry.or_default().offer(badness, WORST_OF_A_CAUSE);
            self.causes.entry(finding.cause.map(|cause| cause.class.group())).or_default();
            finding
                .cause
                .and_then(|it| it.why)
                .inspect(|it| self.flames.add(it.1, analysis.tables));
        }
        is_told.then(|| self.accounts.insert(member.number, analysis.account(graph, finding)));
        if self.accounts.len() > 4 * WORST {
            self.forget_the_rest();
        }
    }

    fn forget_the_rest(&mut self) {
        let worst = self.causes.values().take(CAUSES).chain([&self.worst]).flat_map(|it| &it.0);
        self.accounts = worst.filter_map(|it| self.accounts.remove_entry(&it.0.2)).collect();
    }

    /// Adds some of the sample, with the median frame of each run.
    fn add_on_time(&mut self, analysis: &Analysis<'a>) -> Result<(), Error> {
        let runs = analysis.pass.figures.runs.iter();
        let step = runs
            .map(|run| analysis.baseline.on_time(run.id))
            .sum::<usize>()
            .div_ceil(ON_TIME)
            .max(1);
        let mut count = 0;
        analysis.for_each_graph(Purpose::Sample, &[], |graph| {
            let sample = graph
                .window
                .frames
                .iter()
                .enumerate()
                .filter(|(_, it)| it.is_subject && analysis.limits.is_on_time(&it.frame));
            for (frame, member) in sample {
                if count % step == 0
                    || analysis.baseline.median_frame(member.frame.id.run) == Some(member.number)
                {
                    let finding = Finding::new(frame, Verdict::Other);
                    self.accounts.insert(member.number, analysis.account(graph, &finding));
                }
                count += 1;
            }
            Ok(())
        })
    }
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
        let mut runs: Vec<_> = report.runs.iter().map(Run::new).collect();
        for (subject, statistic) in analysis.tables.sources.iter().flat_map(|it| &it.aggregates) {
            if let Subject::Frames(id, Count::Finished { .. }) = *subject
                && let Ok(at) =
                    report.runs.binary_search_by_key(&analysis.tables[id].service, |run| run.id)
            {
                runs[at]
                    .discarded
                    .extend(statistic.buckets.iter().map(|(&ns, &count)| (ns, count)));
            }
        }
        let rows: BTreeMap<_, _> = report.causes.iter().map(|row| row.group).zip(0..).collect();
        let rows_of_causes: Vec<_> = found
            .causes
            .keys()
            .map(|class| rows.get(class).copied().unwrap_or(ON_TIME_MARK))
            .collect();
        let (mut marks, mut accounts) =
            (found.marks.into_iter().peekable(), found.accounts.into_iter().peekable());
        let (mut lasts, mut stories, mut numbers) = (vec![(0i128, 0); runs.len()], Vec::new(), 0..);
        analysis.pass.summaries.for_each(|frame| {
            let number = numbers.next();
            let (mark, account) = (
                marks.next_if(|it| Some(it.0) == number),
                accounts.next_if(|it| Some(it.0) == number),
            );
            let place = report
                .runs
                .binary_search_by_key(&analysis.tables[frame.id.run].service, |run| run.id);
            let (Ok(place), true) = (place, frame.is_chosen(analysis.tables)) else {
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
                _ => return,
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
            let Some((_, account)) = account else { return };
            if analysis.baseline.on_time(frame.id.run) > 0
                && analysis.baseline.median_frame(frame.id.run) == number
            {
                run.typical = Some(stories.len());
            }
            let (text, rows) =
                (story::of(&account, report.runs.len() > 1), waterfall::rows(&account));
            let text = story::identity(&account)
                .into_iter()
                .fold(text, |text, more| format!("{text} {more}"));
            let reason = account.cause.as_ref().and_then(|it| it.reason.as_ref());
            let stacks = reason.map(reason::stacks).unwrap_or_default();
            let cure = mark.and_then(|it| {
                report.causes.get(usize::try_from(rows_of_causes[it.1 as usize]).ok()?)?.cure
            });
            let (ns, limit_ns, _) = account.explained();
            stories.push(Story {
                run: place,
                at,
                latency_ns: account.latency_ns,
                milestone: account
                    .milestone
                    .as_ref()
                    .map(|it| format!("{} {}", it.name, it.number)),
                ns,
                limit_ns,
                text,
                stacks,
                cure,
                rows,
            });
        })?;
        Ok(Self {
            flames: found.flames.finish(analysis.tables),
            frame_span: options.frame_span.as_deref(),
            warmup_frames: options.warmup_frames,
            with_apart: report.frames.with_apart(),
            has_unlike_runs: report.has_unlike_runs(),
            report,
            cause_labels: report.causes.iter().map(labels::cause).collect(),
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
    fn new(run: &RunFrames) -> Self {
        // Four digits of the median.
        let digits = run.frames.latency.p50_ns.unwrap_or(1).max(1).ilog10();
        Self {
            label: run_label(&run.name, run.instance),
            unit_ns: 10u64.pow(digits.saturating_sub(4)),
            ..Self::default()
        }
    }
}
