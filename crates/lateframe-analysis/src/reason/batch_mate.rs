//! A batch that was shared with a frame of another run, as few of its stage's quick batches are.

use super::delay::Delay;
use crate::graph::Graph;
use crate::model::FrameId;
use crate::window::Job;

/// The other run is in at most one in this many of the quick batches nearby.
const RARELY: usize = 3;
const NEAR_JOBS: usize = 1024;
const MOST_MATES: usize = 64;

pub(super) fn find(graph: &Graph, delay: &Delay) -> Option<(FrameId, u64)> {
    let (window, own) = (&graph.window, &graph.window[delay.job]);
    let (batch, _) = own.batch.filter(|_| delay.kind.is_work())?;
    let near = &window.jobs
        [delay.job.saturating_sub(NEAR_JOBS)..window.jobs.len().min(delay.job + NEAR_JOBS)];
    let of_stage = || near.iter().filter(|job| job.name == own.name && job.is_recorded());
    let quick =
        || of_stage().filter(|job| (job.ns() as u64) + delay.excess_ns / 2 < own.ns() as u64);
    let frame = |job: &Job| Some(window.frame(job.frame?).id);
    let batches = quick().filter(|job| !job.is_copy).count();
    let mates = of_stage().filter(|job| job.batch.is_some_and(|it| it.0 == batch));
    let count = |mate: &FrameId| quick().filter_map(frame).filter(|it| it.run == mate.run).count();
    let run = window.frame(delay.frame).id.run;
    let mates = mates.filter_map(|job| Some((frame(job)?, window.frames[job.frame?].number)));
    mates
        .filter(|mate| mate.0.run != run)
        .take(MOST_MATES)
        .find(|mate| RARELY * count(&mate.0) < batches)
}
