//! Takes the time for which a thread was off its core out of the spans that it was in.
//!
//! That time is measured for a whole stage. What is more than usual is taken from the spans that
//! lasted longer than usual, and the rest from those that are usually the longest.

use itertools::Itertools;

use super::part::Part;
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{Kind, NameId, RunId, State, Usage};

pub(crate) fn usage_counts(usage: Usage) -> [u32; 4] {
    [usage.blocks, usage.preemptions, usage.minor_faults, usage.major_faults]
}

/// Only the counts are filled in.
pub(crate) fn usual_usage(baseline: &Baseline, run: RunId, stage: NameId) -> Usage {
    let [blocks, preemptions, minor_faults, major_faults] =
        [0, 1, 2, 3].map(|at| baseline.median(run, Measured::Usage(stage, at)) as u32);
    Usage { blocks, preemptions, minor_faults, major_faults, ..Usage::default() }
}

pub(super) fn carve(
    graph: &Graph,
    baseline: &Baseline,
    run: RunId,
    steps: &[Part],
    parts: &mut Vec<Part>,
) {
    let window = &graph.window;
    let metered =
        steps.iter().filter(|step| step.kind == Kind::Run && window[step.job].usage.is_some());
    let metered: Vec<_> =
        metered.map(|step| (window[step.job].stage, step.job, step.ns)).sorted().collect();
    for same in metered.chunk_by(|a, b| a.0 == b.0) {
        let jobs = same.chunk_by(|a, b| a.1 == b.1);
        let jobs = jobs
            .map(|own| (window[own[0].1].off_cpu_ns(own.iter().map(|it| it.2).sum()), own[0].1));
        let (stage, off_ns) = (same[0].0, jobs.clone().map(|it| it.0).sum::<u64>());
        let Some((_, job)) = jobs.max().filter(|_| off_ns > 0) else { continue };
        let is_inside = |part: &Part| part.kind == Kind::Run && window[part.job].stage == stage;
        let Some(last) = parts.iter().rposition(is_inside) else { continue };
        let mut inside: Vec<_> =
            parts.iter_mut().filter(|part| is_inside(part)).map(|part| (part, 0)).collect();

        // On a board the usual waits stay in the spans that have them, since which those are is not known here.
        let usual_ns = baseline.median(run, Measured::OffCpu(stage));
        let on_board = window.tables[window.tables[window[job].track].source].schedule.is_some();
        let (off_ns, usual_ns) = match on_board && inside.len() > 1 {
            true => (off_ns.saturating_sub(usual_ns), 0),
            false => (off_ns, usual_ns),
        };
        let excess_ns: u64 = inside.iter().map(|(part, _)| part.excess_ns()).sum();
        let unusual_ns = off_ns.saturating_sub(usual_ns).min(excess_ns);
        for (part, taken) in inside.iter_mut().filter(|_| unusual_ns > 0) {
            *taken = (u128::from(unusual_ns) * u128::from(part.excess_ns()) / u128::from(excess_ns))
                as u64;
        }
        let (mut left_ns, mut usual_left_ns) =
            (off_ns - inside.iter().map(|it| it.1).sum::<u64>(), usual_ns);
        inside.sort_by_key(|(part, _)| std::cmp::Reverse((part.typical_ns, part.ns)));
        for (part, taken) in &mut inside {
            let [more, usual] = [left_ns.min(part.ns - *taken), usual_left_ns.min(part.typical_ns)];
            (*taken, left_ns, usual_left_ns) =
                (*taken + more, left_ns - more, usual_left_ns - usual);
            (part.ns, part.typical_ns) = (part.ns - *taken, part.typical_ns - usual);
        }

        let (ns, usage) = (off_ns - left_ns, window[job].usage.unwrap_or_default());
        let most = inside.iter().find(|&&(_, taken)| taken >= ns - ns / 3);
        let off_cpu = Part {
            name: most.map_or(Some(window[job].name), |(part, _)| part.name),
            ns,
            typical_ns: usual_ns - usual_left_ns,
            off_cpu: Some((state(usage, usual_usage(baseline, run, stage)), usage)),
            ..Part::new(Kind::OffCpu, Some(stage), job)
        };
        parts.insert(last + 1, off_cpu);
    }
    parts.retain(|part| part.ns > 0);
}

/// The kernel counts each kind of switch but does not time it, so this goes by which count rose.
fn state(usage: Usage, usual: Usage) -> State {
    let more_blocks = usage.blocks.saturating_sub(usual.blocks);
    let more_preemptions = usage.preemptions.saturating_sub(usual.preemptions);
    match (usage.blocks, usage.preemptions) {
        _ if usage.switches > 0 => State::BlockedOrPreempted,
        (0, 0) => State::Interrupted,
        (0, _) => State::Preempted,
        _ if more_preemptions == 0 => State::Blocked,
        _ if more_blocks == 0 => State::BlockedOrPreempted,
        // Among a few preemptions of a millisecond or two, one wait that is new is the long one.
        _ if more_preemptions / 4 > more_blocks => State::Preempted,
        _ => State::Blocked,
    }
}
