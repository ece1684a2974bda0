//! How much earlier a frame would have ended had no frame been sampled by a profiler.
//!
//! A job starts when its frame is ready and the frame ahead is done. Without sampling both would
//! have been earlier, so the job would have started when the later of those two then was.

use super::ledger::{Class, Extent, Origin};
use super::part::{Kind, Part};
use super::scene::{JobId, Scene};
use crate::analyse::FrameNo;
use crate::model::Time;

/// A delay, and the sampled stage that it began with.
#[derive(Clone, Copy)]
pub(crate) struct Delay {
    pub(crate) ns: u64,
    pub(crate) origin: Origin,
}

/// A mark is of the stages that were open at its time, or else of all that its frame has. Where those
/// made the frame late by more than the profiler's cost, their delay is not the profiler's.
pub(super) fn mark(scene: &mut Scene, marks: &[(FrameNo, Time)]) {
    for &(frame, time) in marks {
        let own = scene.jobs_of.of(frame);
        let open = own.iter().map(|&it| &scene[it]).filter(|it| (it.start..it.end).contains(&time));
        let stages: Vec<_> = open.map(|job| job.stage).collect();
        let is_marked = |job: &JobId| stages.is_empty() || stages.contains(&scene[*job].stage);
        let marked: Vec<_> = own.iter().copied().filter(is_marked).collect();
        let (outline, marked_ns) =
            (&scene.frames[frame], marked.iter().map(|&job| scene[job].duration_ns()));
        let rest_ns = outline.age_ns().saturating_sub(marked_ns.fold(0, u64::saturating_add));
        if !outline.is_late || Some(rest_ns) > scene.tables[outline.id.run].deadline_ns {
            marked.iter().for_each(|job| scene.jobs[job.index()].is_sampled = true);
        }
    }
}

pub(super) fn is_sampled(scene: &Scene, part: &Part) -> bool {
    part.kind.is_work() && part.job.is_some_and(|it| scene[it].is_sampled)
}

/// What the sampled stages among `parts` took, beside what they usually do.
pub(super) fn origin(scene: &Scene, parts: &[Part]) -> Option<Origin> {
    let sampled = || parts.iter().filter(|part| is_sampled(scene, part));
    let job = sampled().max_by_key(|part| part.ns)?.job?;
    let stage = Some(scene[job].stage);
    Some(Origin {
        class: Class { kind: Kind::Sampling, name: stage, stage, state: None, is_batch: false },
        frame: sampled_frame(scene, job),
        job: Some(job),
        ns: sampled().map(|part| part.ns).sum(),
        typical_ns: sampled().map(|part| part.typical_ns).fold(0, u64::saturating_add),
        extent: Extent::Whole,
    })
}

fn sampled_frame(scene: &Scene, job: JobId) -> FrameNo {
    let mut served = scene.served(&scene[job]);
    served.find(|&it| scene.frames[it].is_sampled()).unwrap_or(scene[job].frame)
}

/// At the end of `parts`. `of_job` gives it for the end of a job that they waited behind.
pub(super) fn delay(
    scene: &Scene,
    parts: &[Part],
    of_job: impl Fn(JobId) -> Option<Delay>,
) -> Option<Delay> {
    let is_wait = |part: &Part| !part.kind.is_work();
    let mut delay: Option<Delay> = None;
    for same in
        parts.chunk_by(|a, b| is_wait(a) == is_wait(b) && (!is_wait(a) || a.stage == b.stage))
    {
        let own_ns = delay.map_or(0, |it| it.ns);
        let ahead = same.iter().filter_map(|part| Some(part.ahead?.job));
        if let Some(origin) = origin(scene, same) {
            delay =
                Some(Delay { ns: own_ns + origin.ns.saturating_sub(origin.typical_ns), origin });
        } else if let Some(last) = ahead.max_by_key(|&job| scene[job].end) {
            let waited_ns: u64 = same.iter().map(|part| part.ns).sum();
            delay = of_job(last).map(|it| Delay { ns: it.ns.min(own_ns + waited_ns), ..it });
        }
    }
    delay.filter(|it| it.ns > 0)
}
