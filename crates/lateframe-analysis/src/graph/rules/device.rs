//! A kernel follows its launch and the frame's kernel before it. A host waits for one only in a call
//! that returns when it ends.
//!
//! Any span may end just after some kernel by chance. So the span's name must usually do so, or the
//! span must be unusually long and the kernel the last that had been launched. Where the trace has
//! the driver's calls, the span must be one of those or be named as a wait. Such a call may also wait for
//! the work of an earlier frame.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::graph::draft::{Draft, Hosts, quartile};
use crate::model::device_calls::{is_device_wait, is_driver_call, may_be_wait};
use crate::window::{FrameNo, JobId, Segment, Window};

/// A span that is shorter than this when a kernel ends was not waiting for it.
const LEAST_WAIT_NS: i64 = 50_000;
/// A call that waits has gone on this many times as long before the kernel's end as it does after.
const WAIT_TIMES: i64 = 4;
/// A host runs at most this many frames ahead of the work that it waits for.
const FRAMES_AHEAD: usize = 4;
/// That wait is looked for in this many of the frame's first jobs.
const MOST_HOSTS: usize = 64;

pub(in crate::graph) fn link_launches(draft: &mut Draft) {
    let mut hosts = Hosts::default();
    // Each kernel that ended near the end of a host's span, and whether its stream then had no more.
    let mut calls: Vec<(JobId, JobId, Segment, bool)> = Vec::new();
    for frame in 0..draft.window.frames.len() {
        let mut next_launches = FxHashMap::default();
        for job in draft.window.spans_of(frame).rev() {
            let window = &draft.window;
            let Some((track, time)) = window[job].launched() else { continue };
            next_launches.is_empty().then(|| hosts.find(window, frame));
            let (start, end) = (window[job].start, window[job].end);
            let is_last =
                next_launches.insert(window[job].track, time).is_none_or(|next| next > end);
            let may_wait = |&host: &JobId| {
                host != job && (window[host].track == track || window[host].start <= start)
            };
            let host = hosts.around(window, end, end).find(may_wait);
            let call = host.and_then(|host| Some((host, window.segment_at(host, end)?)));
            if let Some((host, &call)) = call.or_else(|| later_wait(window, frame, job)) {
                calls.push((job, host, call, is_last));
            }
            // A framework may launch from a helper thread, which has no job.
            let launcher = hosts
                .around(window, time, time)
                .filter(|&it| it != job)
                .min_by_key(|&it| window[it].track != track);
            if let Some(launcher) = launcher {
                draft.follow(job, launcher, time);
                (draft.arrivals[job].ready, draft.arrivals[job].after) = (time, Some(launcher));
            }
        }
    }

    let window = &draft.window;
    let is_prompt = |&(job, _, call, _): &(JobId, JobId, Segment, bool)| {
        window[job].end - call.start
            >= LEAST_WAIT_NS.max((call.end - window[job].end).saturating_mul(WAIT_TIMES))
    };
    // For each name, the starts of its spans that ended promptly, and the lengths of all.
    let mut names = FxHashMap::<_, (Vec<_>, Vec<_>)>::default();
    calls
        .iter()
        .filter(|it| is_prompt(it))
        .for_each(|it| names.entry(it.2.name).or_default().0.push(it.2.start));
    for segment in window.segments.iter().filter(|_| !calls.is_empty()) {
        names.entry(segment.name).and_modify(|it| it.1.push(segment.end - segment.start));
    }
    let usual = names.into_iter().map(|(name, (mut prompt, mut lengths))| {
        prompt.dedup();
        let is_usual =
            2 * prompt.len() >= lengths.iter().filter(|&&ns| ns >= LEAST_WAIT_NS).count();
        (name, (is_usual, quartile(&mut lengths, 2, 1).unwrap_or(0)))
    });
    let usual: FxHashMap<_, _> = usual.collect();
    let span_names =
        window.segments.iter().filter(|_| !calls.is_empty()).map(|it| it.name).unique();
    let has_driver = span_names
        .map(|it| &window.tables[it])
        .any(|it| is_driver_call(it) && it.contains("Launch"));
    let can_wait = |name: &str| !has_driver || is_driver_call(name) || may_be_wait(name);
    let awaited = calls.iter().filter_map(|found @ &(job, host, call, is_last)| {
        let (since, end) = (call.start.max(window[job].launched()?.1), window[job].end);
        let was_blocked = window[host].usage.is_some_and(|usage| {
            let off_ns = (window[host].ns() as u64).saturating_sub(usage.cpu_ns);
            usage.blocks > 0 && is_last && off_ns >= end.ns_since(since) / 5 * 4
        });
        let is_wait = |&(is_usual, median_ns): &(bool, i64)| {
            is_usual || is_last && (call.end - call.start) / 2 >= median_ns
        };
        (was_blocked
            || is_prompt(found)
                && usual.get(&call.name).is_some_and(is_wait)
                && can_wait(&window.tables[call.name]))
        .then_some((job, host, since))
    });
    for (job, host, since) in awaited.collect::<Vec<_>>() {
        if draft.window[host].frame == draft.window[job].frame {
            draft.arrivals[job].host = Some(host);
        }
        draft.pause(host, since, job);
    }
}

/// The call in which the thread that launched `job` was waiting for a device, in a later frame, when it ended.
fn later_wait<'a>(window: &'a Window, frame: FrameNo, job: JobId) -> Option<(JobId, &'a Segment)> {
    let (end, (track, _)) = (window[job].end, window[job].launched()?);
    let later = (frame + 1..window.frames.len()).take(FRAMES_AHEAD);
    let mut during =
        later.filter(|&it| (window.frame(it).begin..=window.frame(it).end).contains(&end));
    during.find_map(|frame| {
        let mut hosts = window.spans_of(frame).take(MOST_HOSTS);
        let host = hosts.find(|&it| window[it].track == track && window[it].end >= end)?;
        Some((
            host,
            window.segment_at(host, end).filter(|it| is_device_wait(&window.tables[it.name]))?,
        ))
    })
}

pub(in crate::graph) fn link_streams(draft: &mut Draft) {
    let window = &draft.window;
    let on_devices = draft.workers.iter().filter(|it| window.tables[it.track].thread.is_none());
    let pairs = on_devices.flat_map(|worker| worker.jobs.windows(2));
    let own = pairs.filter(|two| {
        window[two[0]].frame.is_some() && window[two[0]].frame == window[two[1]].frame
    });
    for (last, job) in own.map(|two| (two[0], two[1])).collect::<Vec<_>>() {
        draft.follow(job, last, draft.window[job].start);
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_call_that_returns_with_the_last_kernel_waited_for_all_of_them() {
        let example = Example::of(5, |frame| {
            frame.stage("step", 0, 0, 100).span("sync", 0, 10, 91);
            frame.kernel("first", (0, 2), 3, 50).kernel("second", (0, 6), 50, 90);
        });
        assert_eq!(example.path(2), ["step 11", "gap 1", "first 47", "second 40", "sync 1"]);
    }

    #[test]
    fn a_host_that_runs_ahead_of_its_device_waits_for_no_kernel() {
        let example = Example::of(5, |frame| {
            frame.stage("step", 0, 0, 200);
            for at in 0..10 {
                frame.span("op", 0, 20 * at + 2, 20 * at + 19).kernel(
                    "gemm",
                    (0, 20 * at),
                    29 * at + 1,
                    29 * at + 30,
                );
            }
        });
        assert_eq!(example.path(2), ["step 30", "op 170"]);
    }
}
