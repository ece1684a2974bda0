//! Finds what a frame that never ended was waiting for, since it has no later stage to show that.

use rustc_hash::FxHashMap;

use super::scene::{Job, JobId, Scene};
use super::typical::Typical;
use crate::analyse::{FrameNo, Outlines};
use crate::model::{NameId, RunId};

/// How many of a frame's jobs are compared with those of a typical frame.
const REACH: usize = 256;

/// The oldest of the jobs that never ended.
pub(super) struct OpenJobs {
    by_name: FxHashMap<NameId, JobId>,
    /// Only those of late frames.
    by_run: FxHashMap<RunId, JobId>,
}

impl OpenJobs {
    pub(super) fn new(jobs: &[Job], frames: &Outlines) -> Self {
        let all = jobs.iter().zip((0..).map(JobId));
        let mut open: Vec<_> = all.filter(|(job, _)| job.open_span.is_some()).collect();
        // The last for each key stays in a map.
        open.sort_by_key(|(job, _)| std::cmp::Reverse(job.start));
        let late = open.iter().filter(|(job, _)| frames[job.frame].is_late);
        Self {
            by_run: late.map(|&(job, id)| (frames[job.frame].id.run, id)).collect(),
            by_name: open.iter().map(|&(job, id)| (job.name, id)).collect(),
        }
    }
}

/// Another frame's job on the track that the open `frame` was waiting for.
pub(super) fn pending(scene: &Scene, frame: FrameNo, typical: &Typical) -> Option<JobId> {
    let (outline, own) = (&scene.frames[frame], scene.jobs_of.of(frame));
    let is_new = |name| own.iter().take(REACH).all(|&job| scene[job].name != name);
    let said = scene.readies.of(frame).last().map(|ready| ready.stage).filter(|&it| is_new(it));
    let usual = typical.frame.map_or(&[][..], |it| scene.jobs_of.of(it)).iter().take(REACH);
    let next = usual.copied().filter(|&job| is_new(scene[job].name));
    let next = next.min_by_key(|&job| (Some(scene[job].name) != said, scene[job].start));
    let stage = said.or(next.map(|job| scene[job].name));
    if stage.is_none() && typical.frame.is_some() {
        return None;
    }
    let is_busy = |job: &JobId| {
        scene.lanes[scene[*job].track.index()].stints.last().is_some_and(|it| it.end >= outline.end)
    };
    // A track that stands idle before a full queue is itself held up by a hang further on.
    let hung = scene.open_jobs.by_run.get(&outline.id.run).copied();
    let hung = hung.filter(|&job| scene.frames[scene[job].frame].begin < outline.begin);
    let open = stage.and_then(|stage| scene.open_jobs.by_name.get(&stage).copied());
    open.or(next.filter(is_busy)).or(hung).or(next)
}
