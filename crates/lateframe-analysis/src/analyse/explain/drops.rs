//! Says why a frame was dropped: for its own delay, or for that of the frames which filled the pipeline.

use super::blame::Blame;
use super::ledger::Origin;
use super::part::Kind;
use super::scene::{JobId, Scene};
use crate::analyse::{Ending, FrameNo};

/// How many of its run's frames before it are looked through for those still in the pipeline.
const REACH: usize = 256;
/// A delay below both this, and this part of the time between frames, fills no queue.
const JITTER_NS: u64 = 1_000_000;
const JITTER_PART: u64 = 20;

/// The run's finished frames before `frame`, the latest first.
fn finished_before(scene: &Scene, frame: FrameNo) -> impl Iterator<Item = FrameNo> {
    let run = scene.frames[frame].id.run;
    let before = (0..frame.0).rev().take(REACH).map(FrameNo);
    let same_run = before.take_while(move |&it| scene.frames[it].id.run == run);
    same_run.filter(|&it| scene.frames[it].ending == Ending::Finished)
}

/// An earlier frame's job at the stage that the dropped `frame` would have met next.
pub(super) fn pending(scene: &Scene, frame: FrameNo) -> Option<JobId> {
    let own = scene.jobs_of.of(frame);
    let is_new = |job: &JobId| own.iter().take(REACH).all(|&it| scene[it].name != scene[*job].name);
    let said = scene.readies.of(frame).last().map(|ready| ready.stage);
    let usual =
        scene.jobs_of.of(finished_before(scene, frame).next()?).iter().copied().filter(is_new);
    usual.min_by_key(|&job| (Some(scene[job].name) != said, scene[job].start))
}

/// `own` is the cause of the frame's own excess. `None` where nothing held the pipeline up.
pub(super) fn cause(
    blame: &mut Blame,
    frame: FrameNo,
    own: Option<(Origin, f32)>,
    least_ns: f32,
) -> Option<Origin> {
    let (scene, time) = (blame.scene, blame.scene.frames[frame].end);
    let ahead = finished_before(scene, frame).next().filter(|&it| scene.frames[it].end >= time);
    let jobs = ahead.map_or(&[][..], |ahead| scene.jobs_of.of(ahead));
    let next = jobs.iter().copied().find(|&job| scene[job].end >= time);
    let theirs = next.and_then(|job| blame.cause_of_job(job));
    // What held a frame back and let later ones pass has dropped it by choice.
    let own = own.filter(|(it, _)| it.class.kind != Kind::Gap || it.class.name.is_none());
    let most = own.into_iter().chain(theirs).max_by(|a, b| a.1.total_cmp(&b.1));
    let period_ns = finished_before(scene, frame).next().map_or(0, |it| {
        scene.frames[frame].begin.ns_since(scene.frames[it].begin) / u64::from(frame.0 - it.0)
    });
    let least_ns = least_ns.max(JITTER_NS.min(period_ns / JITTER_PART) as f32);

    let busiest = jobs
        .iter()
        .copied()
        .max_by(|&a, &b| blame.loads.at(a).offered.total_cmp(&blame.loads.at(b).offered));
    let overloaded = busiest.filter(|&job| blame.loads.at(job).is_too_much());
    match (most.filter(|&(_, ns)| ns >= least_ns), overloaded) {
        (Some((origin, _)), None) => Some(origin),
        // The frame would have been dropped without it, unless it is as long as a whole turn.
        (Some((origin, ns)), Some(job))
            if origin.class.kind == Kind::Overload || ns > scene[job].duration_ns() as f32 =>
        {
            Some(origin)
        }
        (_, overloaded) => overloaded.map(|job| blame.overload(job)),
    }
}
