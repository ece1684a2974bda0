//! Takes the time for which a thread was off its core out of the spans that it was in.
//!
//! That time is measured for a whole stage. What is more than usual is taken from the spans that
//! lasted longer than usual, and the rest from those that are usually the longest.

use super::part::{Key, Kind, Part, State};
use super::scene::{JobId, Scene};
use super::typical::Typical;
use crate::model::{NameId, Usage};

/// With no context switch, less than this is only the cost of measuring.
const NOISE_NS: u64 = 20_000;

pub(super) fn carve(steps: &[Part], parts: &mut Vec<Part>, scene: &Scene, typical: &Typical) {
    let mut covered: Vec<(JobId, u64)> = Vec::new();
    for step in steps.iter().filter(|step| step.kind == Kind::Run) {
        let Some(job) = step.job.filter(|&job| scene[job].usage.is_some()) else { continue };
        match covered.iter_mut().rev().take(4).find(|it| it.0 == job) {
            Some((_, ns)) => *ns += step.ns,
            None => covered.push((job, step.ns)),
        }
    }
    covered.retain_mut(|(job, ns)| {
        let usage = scene[*job].usage.unwrap_or_default();
        *ns = ns.saturating_sub(usage.cpu_ns);
        *ns > if usage.blocks | usage.preemptions | usage.switches == 0 { NOISE_NS } else { 0 }
    });
    covered.sort_by_key(|&(job, ns)| (scene[job].name, ns));
    for same in covered.chunk_by(|a, b| scene[a.0].name == scene[b.0].name) {
        let (job, _) = same[same.len() - 1];
        carve_stage(job, same.iter().map(|it| it.1).sum(), parts, scene, typical);
    }
}

fn carve_stage(id: JobId, off_ns: u64, parts: &mut Vec<Part>, scene: &Scene, typical: &Typical) {
    let job = &scene[id];
    let is_inside = |part: &Part| {
        part.kind == Kind::Run && part.job.is_some_and(|it| scene[it].name == job.name)
    };
    let mut inside: Vec<_> =
        (0..parts.len()).filter(|&at| is_inside(&parts[at])).map(|at| (at, 0)).collect();
    let Some(&(last, _)) = inside.last() else { return };

    let excess = |part: &Part| part.ns.saturating_sub(typical.wall_ns(part.key()));
    let all_excess: u64 = inside.iter().map(|&(at, _)| excess(&parts[at])).sum();
    let key = Key { kind: Kind::OffCpu, stage: Some(job.stage), name: None };
    let unusual_ns = off_ns.saturating_sub(typical.wall_ns(key)).min(all_excess);
    let mut left = off_ns;
    for (at, taken) in inside.iter_mut().filter(|_| unusual_ns > 0) {
        *taken = (u128::from(unusual_ns) * u128::from(excess(&parts[*at])) / u128::from(all_excess))
            as u64;
        left -= *taken;
    }
    inside.sort_by_key(|&(at, _)| {
        std::cmp::Reverse((typical.wall_ns(parts[at].key()), parts[at].ns))
    });
    for (at, taken) in &mut inside {
        let more = left.min(parts[*at].ns - *taken);
        (*taken, left) = (*taken + more, left - more);
        parts[*at].ns -= *taken;
    }

    let ns = off_ns - left;
    let most = inside.iter().find(|&&(_, taken)| taken >= ns - ns / 3);
    let name: Option<NameId> = most.map_or(Some(job.name), |&(at, _)| parts[at].name);
    let usage = job.usage.unwrap_or_default();
    let off_cpu = Some((state(usage, typical.usage(job.name)), usage));
    parts.insert(
        last + 1,
        Part { name, ns, off_cpu, ..Part::new(Kind::OffCpu, key.stage, Some(id)) },
    );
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
