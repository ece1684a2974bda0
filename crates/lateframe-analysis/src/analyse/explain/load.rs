//! How much work each track was being offered, at its usual speed, when each job came.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::scene::{Form, JobId, Scene};
use super::typical::Typical;
use crate::analyse::{Ending, FrameNo};
use crate::model::{NameId, TrackId};

/// The load is taken over this many frames of a run, and is not known before the least.
const FRAMES: usize = 16;
const LEAST_FRAMES: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    /// Usual work over time, with that for frames which were dropped. Above 1 it cannot be done.
    pub(crate) offered: f32,
    /// The work that was done, over time.
    done: f32,
}

impl Load {
    pub(crate) fn is_too_much(self) -> bool {
        self.offered >= 0.98
    }

    /// Whether a backlog would never drain. Dropping frames before they queue leaves time to spare.
    pub(super) fn has_no_slack(self) -> bool {
        self.offered >= 1.0 && self.done >= 0.85
    }
}

pub(super) struct Loads {
    by_job: Vec<Load>,
    /// The stage that took the most of each track's time.
    heaviest: FxHashMap<TrackId, (u64, NameId)>,
    /// The tracks that serve each stage, in order.
    workers: FxHashMap<NameId, Vec<TrackId>>,
}

impl Loads {
    /// `cast` is in the order in which the frames began.
    pub(super) fn new(scene: &Scene, typical: &[Typical], cast: &[FrameNo]) -> Self {
        let mut by_job = vec![Load::default(); scene.jobs.len()];
        let mut sums = vec![[0u64; 2]; scene.lanes.len()];
        let mut history = FxHashMap::<_, VecDeque<_>>::default();
        let mut last_finished = vec![None; typical.len()];
        let mut by_stage = FxHashMap::<_, u64>::default();
        for &frame in cast {
            let (outline, run) = (&scene.frames[frame], scene.frames[frame].id.run);
            let is_dropped = matches!(outline.ending, Ending::Dropped(_));
            if outline.ending == Ending::Finished {
                last_finished[run.index()] = Some(frame);
            }
            let like = last_finished[run.index()].filter(|_| is_dropped).unwrap_or(frame);
            let jobs =
                || scene.jobs_of.of(like).iter().filter(|&&job| scene[job].form != Form::Overlay);
            for &id in jobs() {
                let track = scene[id].track;
                let past = history.entry((track, run)).or_default();
                if past.back().is_none_or(|&(last, _, _)| last != frame) {
                    past.push_back((frame, outline.begin, sums[track.index()]));
                    past.drain(..past.len().saturating_sub(FRAMES + 1));
                }
                let (_, since, before) = past[0];
                if past.len() > LEAST_FRAMES && !is_dropped {
                    let share = |at: usize| {
                        (sums[track.index()][at] - before[at]) as f32
                            / outline.begin.ns_since(since).max(1) as f32
                    };
                    by_job[id.index()] = Load { offered: share(0), done: share(1) };
                }
            }
            for job in jobs().map(|&id| &scene[id]) {
                let batch = job.mates.len() as u64 + 1;
                let usual_ns =
                    typical[run.index()].service_ns(job.name).unwrap_or(job.duration_ns());
                let [offered, done] = &mut sums[job.track.index()];
                *offered = offered.saturating_add(usual_ns / batch);
                *done = done.saturating_add(if is_dropped { 0 } else { job.duration_ns() / batch });
                let total = by_stage.entry((job.track, job.stage)).or_default();
                *total = total.saturating_add(usual_ns);
            }
        }
        let (mut heaviest, mut workers) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        for ((track, stage), ns) in by_stage {
            workers.entry(stage).or_default().push(track);
            let most = heaviest.entry(track).or_insert((ns, stage));
            *most = (ns, stage).max(*most);
        }
        workers.values_mut().for_each(|tracks| tracks.sort_unstable());
        Self { by_job, heaviest, workers }
    }

    pub(super) fn at(&self, job: JobId) -> Load {
        self.by_job[job.index()]
    }

    pub(super) fn workers(&self, stage: NameId) -> &[TrackId] {
        self.workers.get(&stage).map_or(&[], Vec::as_slice)
    }

    pub(super) fn heaviest_stage(&self, track: TrackId) -> Option<NameId> {
        self.heaviest.get(&track).map(|&(_, stage)| stage)
    }
}
