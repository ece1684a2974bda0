//! Finds the stages that took unusually long, and says what in each did.

use std::cell::LazyCell;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::candidate::{Candidate, Cause, Repeats, least_ns};
use crate::baseline::{Baseline, Measured};
use crate::graph::{ActivityId, Graph, Slot};
use crate::model::{Class, Kind, NameId, Reason, Scope, State};
use crate::path::{Part, add_up, usual_usage, work_steps};
use crate::replay::Edit;
use crate::window::{FrameNo, Job, JobId, Segment};

/// A thread that is off its core for more than this many times its work has had no fair share of it.
const MOST_RIVALS: f64 = 8.0;

/// One frame's time in one stage.
#[derive(Clone, Copy, Default)]
pub(super) struct StageTime {
    ns: f64,
    pub(super) longest_ns: f64,
    /// The job that is being added up, and its time so far.
    job: (JobId, f64),
    /// Where the stage runs in batches: how many were this frame's own, their sizes, and what a frame adds to one.
    pub(super) batches: f64,
    pub(super) batch_sizes: f64,
    each_ns: f64,
}

pub(super) type StageTimes = IndexMap<NameId, StageTime, FxBuildHasher>;

impl StageTime {
    /// For a batched stage, that of one batch.
    pub(super) fn ns(&self) -> f64 {
        self.ns / self.batches.max(1.0)
    }
}

/// A batch is counted with its first frame.
fn is_own(job: &Job) -> bool {
    !job.is_copy || job.batch.is_none()
}

pub(super) fn stage_times(graph: &Graph, frame: FrameNo, out: &mut StageTimes) {
    out.clear();
    for step in work_steps(graph, frame).filter(|step| is_own(&graph.window[step.job])) {
        let Some(time) = step.stage.map(|stage| out.entry(stage).or_default()) else { continue };
        if time.job.0 != step.job {
            time.job = (step.job, 0.0);
            if let Some(batch) = graph.turn_of(step.job).and_then(|turn| graph.turns[turn].batch) {
                time.batches += 1.0;
                time.batch_sizes += graph.window[step.job].batch.map_or(1.0, |it| it.1.into());
                time.each_ns = graph.batchings[batch.batching].each_ns as f64;
            }
        }
        (time.ns, time.job.1) = (time.ns + step.ns as f64, time.job.1 + step.ns as f64);
        time.longest_ns = time.longest_ns.max(time.job.1);
    }
}

#[derive(Default)]
pub(super) struct StageCandidates {
    pub(super) slow: Vec<Candidate>,
    /// Those that a profiler slowed on purpose.
    pub(super) sampled: Vec<Candidate>,
    /// Those that most frames skip, to be taken out whole.
    pub(super) occasional: Vec<Candidate>,
}

pub(super) fn find(graph: &Graph, baseline: &Baseline) -> StageCandidates {
    let (window, mut found, mut times) =
        (&graph.window, StageCandidates::default(), StageTimes::default());
    for frame in 0..window.frames.len() {
        let (run, least_ns) = (window.frame(frame).id.run, least_ns(graph, baseline, frame));
        stage_times(graph, frame, &mut times);
        let sampled = sampled_stages(graph, frame, &times);
        let pieces = LazyCell::new(|| {
            let mut by_stage = FxHashMap::<_, Vec<_>>::default();
            for activity in graph.work_of(frame).filter(|&it| is_own(graph.job_of(it))) {
                graph
                    .pieces(activity)
                    .for_each(|it| by_stage.entry(it.stage).or_default().push((activity, it)));
            }
            by_stage
        });
        for (&stage, time) in times.iter().filter(|it| it.1.ns > least_ns as f64) {
            let (usual, longest) = (
                baseline.of(run, Measured::Stage(stage)),
                baseline.of(run, Measured::LongestJob(stage)),
            );
            let usual_size = baseline.of(run, Measured::BatchSize(stage)).median.max(1.0);
            let for_size_ns =
                time.each_ns * (time.batch_sizes / time.batches.max(1.0) - usual_size);
            let excess_ns =
                ((time.ns() - for_size_ns - usual.median) * time.batches.max(1.0)) as i64;
            let is_slow = match usual.count {
                0 => pieces[&stage].iter().any(|it| graph.job_of(it.0).open_span.is_some()),
                _ => {
                    usual.is_unusually_high(time.ns() - for_size_ns)
                        || longest.is_unusually_high(time.longest_ns - for_size_ns)
                }
            };
            let candidate = |ns| undo(graph, baseline, frame, &pieces[&stage], ns);
            let retyped = |candidate: Candidate, kind, scope, typical_ns| {
                let class = Class { scope, ..Class::new(kind, Some(stage), Some(stage)) };
                let cause = Cause {
                    class,
                    ns: time.ns as u64,
                    typical_ns,
                    repeats: None,
                    ..candidate.cause
                };
                Candidate { cause, ..candidate }
            };
            if sampled.contains(&stage) {
                let own = candidate(excess_ns)
                    .map(|it| retyped(it, Kind::Sampling, Scope::Whole, usual.median as u64));
                found.sampled.extend(own);
                continue;
            }
            let is_slow = is_slow && excess_ns > least_ns;
            found.slow.extend(is_slow.then(|| candidate(excess_ns)).flatten());
            if baseline.is_occasional(run, stage) {
                // That a stage ran long says more than that it ran.
                let whole = candidate(time.ns as i64);
                found.occasional.extend(whole.map(|it| {
                    if is_slow { it } else { retyped(it, Kind::Run, Scope::Occasional, 0) }
                }));
            }
        }
    }
    found
}

/// A mark is of the stages that were open at its time, or else of all that its frame has. Where those
/// made the frame late by more than the profiler's cost, their delay is not the profiler's.
fn sampled_stages(graph: &Graph, frame: FrameNo, times: &StageTimes) -> Vec<NameId> {
    let (window, own) = (&graph.window, graph.window.frame(frame));
    let marks = window.sampled.iter().filter(|_| own.is_sampled()).filter(|it| it.0 == frame);
    let mut stages = Vec::new();
    for &(_, time) in marks {
        let open = window.jobs[window.spans_of(frame)]
            .iter()
            .filter(|job| (job.start..job.end).contains(&time));
        let open: Vec<_> = open.map(|job| job.stage).collect();
        stages.extend(times.keys().filter(|stage| open.is_empty() || open.contains(stage)));
    }
    let marked_ns: f64 = times.iter().filter(|it| stages.contains(it.0)).map(|it| it.1.ns).sum();
    let rest_ns = own.age_ns().saturating_sub(marked_ns as u64);
    stages.retain(|_| !own.is_late || Some(rest_ns) > own.deadline_ns(window.tables));
    stages
}

/// Takes `ns` from `pieces`, which are the frame's time in one stage: from the calls that were slow, or else from all.
fn undo(
    graph: &Graph,
    baseline: &Baseline,
    frame: FrameNo,
    pieces: &[(ActivityId, Segment)],
    ns: i64,
) -> Option<Candidate> {
    let steps: Vec<_> =
        pieces.iter().map(|(it, piece)| Part::running(piece, graph.activities[*it].job)).collect();
    let parts = add_up(graph, baseline, frame, &steps, steps.iter().copied());
    let cause = describe(graph, baseline, frame, &parts).filter(|_| ns > 0)?;
    let (run, stage) = (graph.window.frame(frame).id.run, pieces[0].1.stage);
    let usual_ns = |name, calls: u32| {
        let [ns, all] = [Measured::Span, Measured::Calls]
            .map(|what| baseline.of(run, what(stage, name)).median);
        ns * f64::from(calls) / all.max(1.0)
    };
    // For each activity, its time in the stage and its excess.
    let own = pieces.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let (own, usual) = same.iter().fold((0.0, 0.0), |sums, (_, it)| {
            (sums.0 + (it.end - it.start) as f64, sums.1 + usual_ns(it.name, it.calls))
        });
        (same[0].0, [own, (own - usual).max(0.0)])
    });
    let own: Vec<_> = own.filter(|it| it.1[0] > 0.0).collect();
    let totals = [0, 1].map(|at| own.iter().map(|it| it.1[at]).sum::<f64>());
    let by = usize::from(totals[1] >= 0.9 * ns as f64);
    let edit = |&(activity, weights): &(_, [f64; 2])| Edit {
        slot: Slot::Work(activity),
        ns: (ns as f64 * weights[by] / totals[by]).round() as i64,
    };
    let period = (graph.activities[own.first()?.0].start, graph.activities[own.last()?.0].end);
    Some(Candidate::new(cause, own.iter().map(edit).filter(|it| it.ns > 0).collect(), ns, period))
}

/// For the parts of one stage: the time off the CPU, the span that holds half of the excess, or else the stage.
pub(super) fn describe(
    graph: &Graph,
    baseline: &Baseline,
    frame: FrameNo,
    parts: &[Part],
) -> Option<Cause> {
    let runs = || parts.iter().filter(|part| part.kind == Kind::Run);
    let [ns, typical_ns] = [|it: &Part| it.ns, |it: &Part| it.typical_ns]
        .map(|of| runs().map(of).fold(0, u64::saturating_add));
    let excess_ns = ns.saturating_sub(typical_ns);
    let is_the_larger = |off: &&Part| {
        // A thread that shares its core loses it for longer the more work it has.
        let is_shared = off.off_cpu.is_some_and(|(state, _)| state == State::Preempted);
        let rivals = (off.ns as f64 / ns.max(1) as f64).min(MOST_RIVALS);
        let with_work_ns = if is_shared { rivals * excess_ns as f64 } else { 0.0 };
        off.excess_ns() as f64 > excess_ns as f64 + with_work_ns
    };
    let off_cpu = parts.iter().find(|part| part.kind == Kind::OffCpu).filter(is_the_larger);
    let is_repeated = |it: &Part| {
        let more = it.calls.saturating_sub(it.typical_calls) as f64;
        it.typical_calls > 0
            && it.typical_ns as f64 * more / it.typical_calls as f64 >= it.excess_ns() as f64 / 2.0
            && more > 0.0
    };
    // A call that blocks, such as a retry, has its time in two parts.
    let repeated_waits = off_cpu.and_then(|off| {
        let own = runs().find(|it| it.name == off.name)?;
        Some(Part {
            ns: own.ns + off.ns,
            typical_ns: own.typical_ns.saturating_add(off.typical_ns),
            ..*own
        })
        .filter(is_repeated)
    });
    let off_cpu = off_cpu.filter(|_| repeated_waits.is_none());
    let most = repeated_waits.as_ref().or(off_cpu).or(runs().max_by_key(|part| part.excess_ns()))?;
    let (job, run) = (&graph.window[most.job], graph.window.frame(frame).id.run);

    let mut class = Class {
        state: most.off_cpu.map(|it| it.0),
        ..Class::new(most.kind, most.name, most.stage)
    };
    let repeated_ns: u64 = runs().filter(|it| is_repeated(it)).map(Part::excess_ns).sum();
    let mut times = [most.ns, most.typical_ns];
    if repeated_waits.is_some() || is_repeated(most) && repeated_ns >= excess_ns / 2 {
        class.reason = Some(Reason::Repeats);
    } else if off_cpu.is_none() && most.excess_ns() < excess_ns / 2 {
        (class.name, class.scope, times) = (most.stage, Scope::Spread, [ns, typical_ns]);
    } else if job.open_span == most.name {
        class.scope = Scope::Open;
    } else if most.has_children {
        class.scope = Scope::Outside;
    }
    Some(Cause {
        usage: job.usage.map(|usage| [usage, usual_usage(baseline, run, job.stage)]),
        calls: most.calls,
        repeats: class
            .reason
            .map(|_| Repeats { count: most.calls, typical_count: most.typical_calls }),
        has_layers: runs().any(|part| part.is_layer)
            || graph.window.segments_of(most.job).iter().any(|it| it.is_layer),
        ..Cause::new(graph, class, frame, most.job, times)
    })
}
