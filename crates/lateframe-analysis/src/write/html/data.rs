//! What the page's scripts are given. `page/data.d.ts` declares the same for them.

use serde::Serialize;

use crate::analyse::{Ending, Figures, Finding, FrameNo, RunFrames, Scratch, Verdict};
use crate::model::units::run_label;
use crate::model::{Count, Sampling, Subject};
use crate::write::explanation::{waterfall, words};
use crate::write::losses;
use crate::{Explanation, Options};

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
    /// For each of `report.causes`.
    cause_labels: Vec<String>,
    /// For each of `report.health.losses`: its track, and when it was.
    loss_labels: Vec<[String; 2]>,
    /// For each of `report.runs`.
    runs: Vec<Run>,
    stories: Vec<Story<'a>>,
}

/// The columns are of its finished and dropped frames and of the open ones that are late, as they began.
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
    text: String,
    rows: Vec<waterfall::Row<'a>>,
}

impl<'a> Page<'a> {
    pub(super) fn new(explanation: &'a Explanation, options: &'a Options) -> Self {
        let (report, outlines) = (&explanation.figures, &explanation.scene.frames);
        let mut marks = vec![ON_TIME_MARK; outlines.len()];
        for (cause, at) in explanation.causes.iter().zip(0..) {
            let frames =
                cause.members.iter().map(|&member| explanation.findings[member as usize].frame);
            frames.for_each(|frame| marks[frame.index()] = at);
        }
        let mut runs: Vec<_> = report.runs.iter().map(Run::new).collect();
        for (subject, statistic) in
            explanation.scene.tables.sources.iter().flat_map(|it| &it.stand_ins)
        {
            if let Subject::Frames(id, Count::Finished { .. }) = *subject
                && let Ok(at) = report.runs.binary_search_by_key(&id, |run| run.id)
            {
                runs[at]
                    .discarded
                    .extend(statistic.buckets.iter().map(|(&ns, &count)| (ns, count)));
            }
        }
        // The place of each frame's run, and its own there.
        let mut places = vec![None; outlines.len()];
        let mut lasts = vec![(0i128, 0); runs.len()];
        for frame in outlines.in_time_order(explanation.scene.tables) {
            let outline = &outlines[frame];
            let Ok(at) = report.runs.binary_search_by_key(&outline.id.run, |run| run.id) else {
                continue;
            };
            let (run, (last_id, last_start)) = (&mut runs[at], &mut lasts[at]);
            match outline.ending {
                Ending::Finished => {}
                Ending::Dropped(_) => {
                    run.dropped.push(run.latencies.len());
                    run.late_dropped.extend(outline.is_late.then_some(run.latencies.len()));
                }
                Ending::Open if explanation.limits.is_late(outline) => {
                    run.unfinished.push(run.latencies.len())
                }
                _ => continue,
            }
            let origin =
                explanation.origins[explanation.scene.tables[outline.id.run].source.index()];
            let (id, start) =
                (i128::from(outline.id.id), outline.begin.ns_since(origin) / run.unit_ns);
            places[frame.index()] = Some((at, run.latencies.len()));
            run.limit_ns = explanation.limits.of(outline).map(|limit| limit.ns);
            run.id_steps += &format!("{} ", id - std::mem::replace(last_id, id));
            run.start_steps.push(start - std::mem::replace(last_start, start));
            run.latencies.push((outline.age_ns() + run.unit_ns / 2) / run.unit_ns);
            run.causes.push(match outline.sampling {
                _ if outline.is_warmup => WARMUP_MARK,
                Some(Sampling::Sampled) => SAMPLED_MARK,
                Some(Sampling::HeldUp) => HELD_UP_MARK,
                Some(Sampling::SampledLate) | None => marks[frame.index()],
            });
        }

        let (mut stories, mut scratch) = (Vec::new(), Scratch::default());
        for finding in told(explanation) {
            let Some((run, at)) = places[finding.frame.index()] else { continue };
            let typical = explanation.typical_of(finding.frame);
            if typical.on_time > 0 && typical.frame == Some(finding.frame) {
                runs[run].typical = Some(stories.len());
            }
            let account = explanation.account(&finding, &mut scratch);
            let (text, rows) = (words::story(&account, runs.len() > 1), waterfall::rows(&account));
            stories.push(Story { run, at, latency_ns: account.latency_ns, text, rows });
        }
        Self {
            frame_span: options.frame_span.as_deref(),
            warmup_frames: options.warmup_frames,
            with_apart: report.frames.with_apart(),
            report,
            cause_labels: report.causes.iter().map(words::cause_label).collect(),
            loss_labels: report
                .health
                .losses
                .iter()
                .map(|it| [losses::track(it), losses::period(it)])
                .collect(),
            runs,
            stories,
        }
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

/// The frames that get a waterfall.
fn told(explanation: &Explanation) -> Vec<Finding> {
    let (findings, outlines) = (&explanation.findings, &explanation.scene.frames);
    let mut worst = findings.clone();
    worst.sort_by_key(|it| {
        std::cmp::Reverse((it.verdict == Verdict::Late, outlines[it.frame].age_ns()))
    });
    worst.truncate(WORST);
    let of_causes = explanation
        .causes
        .iter()
        .take(CAUSES)
        .flat_map(|cause| cause.members.iter().take(WORST_OF_A_CAUSE));
    worst.extend(of_causes.map(|&member| findings[member as usize]));

    let sample =
        explanation.sample.iter().step_by(explanation.sample.len().div_ceil(ON_TIME).max(1));
    let on_time =
        sample.copied().chain(explanation.typical.iter().filter_map(|typical| typical.frame));
    let on_time =
        on_time.filter(|&frame: &FrameNo| explanation.limits.is_on_time(&outlines[frame]));
    worst.extend(on_time.map(|frame| Finding {
        frame,
        verdict: Verdict::Other,
        cause: None,
        sampling_ns: 0,
    }));
    worst.sort_by_key(|finding| finding.frame);
    worst.dedup_by_key(|finding| finding.frame);
    worst
}
