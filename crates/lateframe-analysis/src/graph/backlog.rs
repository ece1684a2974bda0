//! What the tracks still had to do for earlier windows, where a busy period is cut.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::model::{FrameId, NameId, Time, TrackId};
use crate::window::{Form, Job, Window};

#[derive(Clone)]
struct Served {
    frame: FrameId,
    stage: NameId,
    /// When each of the track's turns ended, in order. They take 8 bytes for each frame in the queue.
    ends: VecDeque<Time>,
}

#[derive(Clone, Default)]
pub(crate) struct Backlog(IndexMap<TrackId, Served, FxBuildHasher>);

impl Backlog {
    pub(super) fn add(&mut self, job: &Job, frame: FrameId, end: Time) {
        let new = || Served { frame, stage: job.name, ends: VecDeque::new() };
        let served = self.0.entry(job.track).or_insert_with(new);
        let place = served.ends.partition_point(|&earlier| earlier <= end);
        if place == served.ends.len() {
            (served.frame, served.stage) = (frame, job.name);
        }
        served.ends.insert(place, end);
    }

    /// Forgets the turns that were over by `time`.
    pub(super) fn forget_before(&mut self, time: Time) {
        self.0.retain(|_, served| {
            served.ends.drain(..served.ends.partition_point(|&end| end <= time));
            !served.ends.is_empty()
        });
    }

    /// Each track's last stage.
    pub(super) fn stages(&self) -> impl Iterator<Item = (NameId, TrackId)> {
        self.0.iter().map(|(&track, served)| (served.stage, track))
    }

    /// Gives each of the window's tracks that is still busy a job that stands for that.
    pub(super) fn add_jobs(&self, window: &mut Window) {
        let Some(start) = window.frames.first().map(|first| first.frame.begin + -1) else { return };
        let used: FxHashSet<_> =
            window.jobs.iter().filter(|_| !self.0.is_empty()).map(|job| job.track).collect();
        let mut ends: IndexMap<_, _, FxBuildHasher> = self
            .0
            .iter()
            .filter(|it| used.contains(it.0))
            .map(|(&track, it)| (track, it.ends.back().copied()))
            .collect();
        // A track that does not serve frames in order may turn to this window's before it is done.
        for job in window.jobs.iter().filter(|job| job.is_recorded() && job.frame.is_some()) {
            ends.entry(job.track).and_modify(|end| *end = end.map(|end| end.min(job.start)));
        }
        for (track, end) in ends
            .into_iter()
            .filter_map(|(track, end)| Some((track, end.filter(|&end| end > start)?)))
        {
            window.jobs.retain_mut(|job| {
                let is_covered = job.frame.is_none() && job.track == track && job.start < end;
                job.start = if is_covered { end } else { job.start };
                !is_covered || job.form == Form::Others && end < job.end
            });
            window.jobs.push(Job::new(Form::Earlier, self.0[&track].stage, track, start, end));
        }
    }

    /// The last frame of an earlier window on `track`, and how many turns there ended after `time`.
    pub(crate) fn ahead(&self, track: TrackId, time: Time) -> Option<(FrameId, usize)> {
        let Served { frame, ends, .. } = self.0.get(&track)?;
        Some((*frame, ends.len() - ends.partition_point(|&end| end <= time)))
    }
}
