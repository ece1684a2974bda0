//! Finds where a track stood still because the queue after it was full.
//!
//! A thread that blocks on handing a frame over is in no span, so it looks idle. Two things give it
//! away: the frame that it last served is still waiting for its next stage, and it moves again just
//! as that stage takes a frame from the queue.

use super::scene::{Holder, JobId, Scene, Stint};
use crate::model::{Time, TrackId};

/// Shorter than a wake-up is not worth a name.
const LEAST_NS: u64 = 50_000;
/// The longest chain of full queues, and the most of a frame's next jobs to try.
const REACH: usize = 8;

pub(super) fn infer(scene: &mut Scene) {
    let held = |track: u32| {
        let stints = &scene.lanes[track as usize].stints;
        let found = (1..stints.len()).filter_map(|at| {
            let holder = holder(scene, TrackId(track), at, REACH)?;
            Some(Stint { start: stints[at - 1].end, end: stints[at].start, holder })
        });
        found.collect::<Vec<_>>()
    };
    let held: Vec<_> = (0..scene.lanes.len() as u32).map(held).collect();
    for (lane, held) in scene.lanes.iter_mut().zip(held).filter(|(_, held)| !held.is_empty()) {
        lane.stints.extend(held);
        lane.stints.sort_by_key(|stint| stint.start);
    }
}

/// What held `track` up in the idle time before its stint `at`, if anything did.
fn holder(scene: &Scene, track: TrackId, at: usize, reach: usize) -> Option<Holder> {
    let stints = &scene.lanes[track.index()].stints;
    let (before, after) = (stints[at.checked_sub(1)?], stints[at]);
    let idle_ns = Some(after.start.ns_since(before.end)).filter(|&ns| ns >= LEAST_NS)?;
    let (Holder::Job(served), Holder::Job(_)) = (before.holder, after.holder) else { return None };
    let slack = (idle_ns / 4) as i64;
    let (earliest, latest) = (Time(after.start.0 - slack), Time(after.start.0 + slack));

    let jobs = scene.jobs_of.of(scene[served].frame);
    let later = &jobs[jobs.partition_point(|&job| scene[job].end <= before.end)..];
    let is_next = |&&job: &&JobId| scene[job].start >= before.end;
    let next = later.iter().take(REACH).filter(is_next).map(|&job| &scene[job]);
    // A frame that goes on on the same track is handed to no one.
    let next =
        next.min_by_key(|job| job.start).filter(|it| it.track != track && it.start >= earliest)?;

    let down = &scene.lanes[next.track.index()].stints;
    let first_after = down.partition_point(|stint| stint.start < after.start);
    let around = first_after.saturating_sub(1)..down.len().min(first_after + 1);
    let taken = around
        .filter(|&at| (earliest..=latest.min(next.start)).contains(&down[at].start))
        .min_by_key(|&at| down[at].start.0.abs_diff(after.start.0))?;
    let freed = down[taken.checked_sub(1)?];
    match freed.holder {
        _ if freed.end < earliest => holder(scene, next.track, taken, reach.checked_sub(1)?),
        Holder::Job(job) => Some(Holder::Backpressure(job)),
        other => Some(other),
    }
}
