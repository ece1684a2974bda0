//! Learns from a run's ordinary frames which stages wait for which.
//!
//! One frame cannot show it: a branch that happens to end just before a stalled stage starts looks
//! like the reason for the stall.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scene::{Form, Job, Scene};
use crate::analyse::FrameNo;
use crate::model::{NameId, RunId, Time};

const FRAMES_A_RUN: usize = 256;
/// Of a frame with more names than this, only the first are learnt.
const NAMES: usize = 64;

/// Whether `job` starts too early to have waited for `earlier`. A thread may hand a frame over in
/// the last of a stage, before it drops the guard.
pub(super) fn is_concurrent(earlier: &Job, start: Time) -> bool {
    earlier.start > start || earlier.end.ns_since(start) > earlier.duration_ns() / 10
}

#[derive(Default)]
pub(super) struct Order {
    /// (run, a, b), where b does not wait for a.
    parallel: FxHashSet<(RunId, NameId, NameId)>,
    /// The stage on another track whose end nearly always comes last before a stage starts.
    leaders: FxHashMap<(RunId, NameId), NameId>,
}

impl Order {
    pub(super) fn learn(scene: &Scene, sample: &[FrameNo]) -> Self {
        let mut order = Self::default();
        for frames in sample.chunk_by(|&a, &b| scene.frames[a].id.run == scene.frames[b].id.run) {
            let run = scene.frames[frames[0]].id.run;
            // How often each pair met, was concurrent, and had the first lead the second.
            let mut pairs = FxHashMap::<_, [u32; 3]>::default();
            for &frame in frames.iter().step_by(frames.len().div_ceil(FRAMES_A_RUN)) {
                let names = first_and_last(scene, frame);
                for (_, later) in &names {
                    let ended =
                        names.iter().map(|it| it.0).filter(|it| !is_concurrent(it, later.start));
                    let leader = ended.max_by_key(|it| it.end).filter(|it| it.track != later.track);
                    for (earlier, _) in &names {
                        let counts = pairs.entry((earlier.name, later.name)).or_default();
                        counts[0] += 1;
                        counts[1] += u32::from(is_concurrent(earlier, later.start));
                        counts[2] += u32::from(leader.is_some_and(|it| it.name == earlier.name));
                    }
                }
            }
            for ((earlier, later), [met, concurrent, led]) in pairs {
                if concurrent * 20 > met {
                    order.parallel.insert((run, earlier, later));
                } else if met >= 8 && led * 20 >= met * 19 {
                    order.leaders.insert((run, later), earlier);
                }
            }
        }
        order
    }

    #[inline]
    pub(super) fn may_wait_for(&self, run: RunId, earlier: &Job, later: &Job) -> bool {
        earlier.track == later.track || !self.parallel.contains(&(run, earlier.name, later.name))
    }

    pub(super) fn leader(&self, run: RunId, job: &Job) -> Option<NameId> {
        self.leaders.get(&(run, job.name)).copied()
    }
}

/// For each name, the job that ends first and the job that starts last.
fn first_and_last<'a>(scene: &'a Scene, frame: FrameNo) -> Vec<(&'a Job, &'a Job)> {
    let mut names: Vec<(&Job, &Job)> = Vec::new();
    let jobs = scene.jobs_of.of(frame).iter().map(|&job| &scene[job]);
    for job in jobs.filter(|job| job.form != Form::Layer) {
        match names.iter().position(|(first, _)| first.name == job.name) {
            Some(at) if job.start > names[at].1.start => names[at].1 = job,
            None if names.len() < NAMES => names.push((job, job)),
            _ => {}
        }
    }
    names
}
