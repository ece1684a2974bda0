//! Says what a part's excess is blamed on, within its own frame.

use super::ledger::{Class, Extent, Origin};
use super::part::{Kind, Part};
use super::scene::{Job, JobId, Scene};
use super::typical::Typical;
use crate::analyse::FrameNo;

/// For a frame ahead, an excess below a tenth of the typical time is ordinary noise.
pub(super) const NOISE: u64 = 10;

/// Whether something took too long, other than a burst or a profiler.
pub(super) fn is_delay(origin: &Origin) -> bool {
    !matches!(origin.class.kind, Kind::Overload | Kind::Sampling)
        && !matches!(origin.extent, Extent::Batch | Extent::Occasional)
        && is_notable(origin)
}

pub(super) fn is_notable(origin: &Origin) -> bool {
    origin.ns.saturating_sub(origin.typical_ns) > origin.typical_ns / NOISE
}

/// The stage that took the longest, or the longest wait, where nothing was slower than usual.
pub(super) fn longest(frame: FrameNo, parts: &[Part]) -> Option<Origin> {
    let is_work = |part: &Part| part.kind.is_work();
    let stages = parts
        .chunk_by(|a, b| is_work(a) && is_work(b) && a.stage == b.stage)
        .filter(|it| it[0].kind != Kind::Queue);
    let whole = |same: &[Part]| {
        let (ns, first) = (same.iter().map(|part| part.ns).sum(), same[0]);
        let (kind, name) =
            if is_work(&first) { (Kind::Run, first.stage) } else { (first.kind, first.name) };
        Part { kind, name, ns, passed_ns: 0, off_cpu: None, ..first }
    };
    let longest = stages.map(whole).max_by_key(|part| part.ns)?;
    Some(Origin { extent: Extent::Usual, ..origin(frame, &longest) })
}

/// The longest stage that most frames go without. At its usual speed it may make a frame late.
pub(super) fn occasional(frame: FrameNo, parts: &[Part], typical: &Typical) -> Option<Origin> {
    let is_extra =
        |it: &&Part| it.kind.is_work() && it.stage.is_some_and(|it| typical.is_occasional(it));
    let extra: Vec<_> = parts.iter().filter(is_extra).copied().collect();
    Some(Origin { typical_ns: 0, extent: Extent::Occasional, ..longest(frame, &extra)? })
}

/// As [`occasional`], for a job that another frame waited behind.
pub(super) fn occasional_job(scene: &Scene, id: JobId, typical: &[Typical]) -> Option<Origin> {
    let job = &scene[id];
    let whole = Part {
        name: Some(job.stage),
        ns: job.duration_ns(),
        ..Part::new(Kind::Run, Some(job.stage), Some(id))
    };
    occasional(job.frame, &[whole], &typical[scene.frames[job.frame].id.run.index()])
}

pub(super) fn origin(frame: FrameNo, part: &Part) -> Origin {
    let (Part { kind, name, stage, job, typical_ns, .. }, ns) = (*part, part.blamed_ns());
    // Other work is one cause whichever stage it kept waiting.
    let class = Class {
        kind,
        name,
        stage: stage.filter(|_| kind != Kind::OtherWork),
        state: part.off_cpu.map(|it| it.0),
        is_batch: false,
    };
    Origin { class, frame, job, ns, typical_ns, extent: Extent::Whole }
}

/// A stall belongs to the job whose turn it was, which may be that of a frame ahead. One that had not
/// begun for most of the stall did not sit through it.
pub(super) fn stall(scene: &Scene, frame: FrameNo, part: &Part) -> Origin {
    let had_begun =
        |job: &&Job| job.start.ns_since(scene.frames[job.frame].begin) >= part.blamed_ns() / 2;
    let job = part.job.map(|job| &scene[job]).filter(had_begun);
    match job.filter(|job| scene.served(job).all(|it| it != frame)) {
        Some(job) => origin(job.frame, &Part { stage: Some(job.stage), ..*part }),
        None => origin(frame, part),
    }
}

/// For the stage of the first of `parts`: the span that holds most of its excess, or else the stage.
pub(super) fn slow_stage(scene: &Scene, frame: FrameNo, parts: &[Part]) -> Option<Origin> {
    let stage = parts[0].stage;
    let runs =
        parts.iter().filter(|part| part.kind == Kind::Run).take_while(|part| part.stage == stage);
    let most = runs.clone().max_by_key(|part| part.excess_ns())?;
    let (ns, typical_ns) = runs
        .clone()
        .fold((0, 0), |(ns, usual), it| (ns + it.ns, u64::saturating_add(usual, it.typical_ns)));
    let is_open = most.job.is_some_and(|job| scene[job].open_span == most.name);
    if most.excess_ns() < ns.saturating_sub(typical_ns) / 2 {
        let whole = origin(frame, most);
        return Some(Origin {
            class: Class { name: stage, ..whole.class },
            ns,
            typical_ns,
            extent: Extent::Spread,
            ..whole
        });
    }
    // One short span that doubles is still noise to its stage.
    let is_noise = most.excess_ns() <= typical_ns / NOISE / 4 && ns <= typical_ns;
    let is_parent = most.name.is_some_and(|name| scene.parents.contains(&name));
    let extent = match is_parent {
        _ if is_open => Extent::Open,
        true => Extent::Outside,
        false => Extent::Whole,
    };
    (!is_noise).then(|| Origin { extent, ..origin(frame, most) })
}
