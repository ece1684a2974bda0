//! A job that has another job of its frame inside it may be waiting for that one, as a caller does.
//!
//! Parallel branches overlap too, so it takes evidence: the outer job was blocked or is a task, it
//! recorded the inner one itself, it usually goes on just after it, or it ends as much later as the
//! inner one takes longer.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::draft::{Draft, Hosts, quartile};
use crate::graph::turns::is_straight_on;
use crate::model::Time;
use crate::window::{Form, JobId, Window};

/// A caller on another processor, or one that lasts as long as the frame, ends in this last part.
const REMOTE_PART: i64 = 4;
/// Any other ends in this last part, in at least `USUALLY` of the frames.
const PROMPT_PART: i64 = 10;
const USUALLY: f64 = 0.8;
const LEAST_FRAMES: usize = 3;
/// Half of the difference between two medians is then 2.5 standard errors: this many times the range
/// between the quartiles, over the root of the count.
const SIGNIFICANT: f64 = 9.0;
const LEAST_COMPARED: usize = 16;
/// A call is made at once if it comes within this part of its length from the start of a span.
const AT_ONCE_PART: i64 = 20;

pub(in crate::graph) fn find_hosts(Draft { window, arrivals, .. }: &mut Draft) {
    let (mut hosts, mut pairs) = (Hosts::default(), Vec::new());
    let mut last_inner_ends = FxHashMap::<JobId, Time>::default();
    for frame in 0..window.frames.len() {
        let spans = window.spans_of(frame);
        if window.jobs[spans.clone()].windows(2).all(|two| two[0].end < two[1].end) {
            continue;
        }
        hosts.find(window, frame);
        for job in spans.filter(|&it| !window[it].has_known_origin()) {
            let around = hosts.around(window, window[job].start, window[job].end);
            let is_branch =
                |it: JobId| arrivals[job].is_fanned_out && window[it].name == window[job].name;
            for host in around.filter(|&it| it < job && !is_branch(it)) {
                pairs.push((job, host));
                last_inner_ends
                    .entry(host)
                    .and_modify(|end| *end = window[job].end.max(*end))
                    .or_insert(window[job].end);
            }
        }
    }
    let tail_ns = |host: JobId| window[host].end - last_inner_ends[&host];
    let is_prompt = |&(job, host): &(JobId, JobId)| {
        let call =
            window.segment_at(host, window[job].end).filter(|it| it.start <= window[job].start);
        tail_ns(host) <= window[host].ns() / PROMPT_PART
            || call.is_some_and(|it| it.end - window[job].end <= (it.end - it.start) / PROMPT_PART)
    };
    let mut counts = FxHashMap::<_, usize>::default();
    for job in window.jobs.iter().filter(|job| !pairs.is_empty() && job.is_recorded()) {
        *counts.entry(job.name).or_default() += 1;
    }
    let names = |&(job, host): &(JobId, JobId)| (window[job].name, window[host].name);
    let by_names: Vec<_> = pairs.iter().copied().sorted_by_key(names).collect();
    let usual = by_names.chunk_by(|a, b| names(a) == names(b)).filter(|same| {
        let is_usual = |count: usize| {
            count >= LEAST_FRAMES && count as f64 >= USUALLY * counts[&names(&same[0]).0] as f64
        };
        is_usual(same.iter().filter(|it| is_prompt(it)).count())
            || is_usual(same.len()) && ends_in_step(window, same)
    });
    let usual: FxHashSet<_> = usual.map(|same| names(&same[0])).collect();
    for pair @ (job, host) in pairs {
        if arrivals[job].host.is_none()
            && (usual.contains(&names(&pair)) || waits_for(window, host, job, tail_ns(host)))
        {
            arrivals[job].host = Some(host);
        }
    }
}

/// Whether the hosts go on for as long after the longer half of their inner jobs as after the shorter.
fn ends_in_step(window: &Window, pairs: &[(JobId, JobId)]) -> bool {
    let times =
        pairs.iter().map(|&(job, host)| [window[job].ns(), window[host].end - window[job].end]);
    let times: Vec<_> = times.sorted_unstable().collect();
    let at = |part: &[[i64; 2]], which: usize, quarters| {
        quartile(&mut part.iter().map(|it| it[which]).collect::<Vec<_>>(), quarters, 1).unwrap_or(0)
            as f64
    };
    let (shorter, longer) = times.split_at(times.len() / 2);
    let [inner_ns, tail_ns] = [0, 1].map(|which| at(longer, which, 2) - at(shorter, which, 2));
    let noise_ns = (at(&times, 1, 3) - at(&times, 1, 1)) / (times.len() as f64).sqrt();
    times.len() >= LEAST_COMPARED
        && tail_ns.abs() < inner_ns / 2.0
        && inner_ns >= SIGNIFICANT * noise_ns
}

/// `tail_ns` is the time from the last end inside the host to its own.
fn waits_for(window: &Window, host_id: JobId, job: JobId, tail_ns: i64) -> bool {
    let (host, job, tables) = (&window[host_id], &window[job], window.tables);
    let was_blocked = host.usage.is_some_and(|usage| {
        let cpu_ns = usage.cpu_ns.min(host.ns() as u64) as i64;
        usage.blocks > 0 && host.ns() - cpu_ns >= job.ns() / 2 && tail_ns - cpu_ns <= job.ns() / 4
    });
    let recorded_it =
        job.launch.is_some_and(|(track, time)| track == host.track && time <= host.end);
    let frame = host.frame.map(|frame| window.frame(frame));
    let is_whole_frame = frame.is_some_and(|it| host.start <= it.begin && host.end >= it.end);
    let is_remote =
        tables[job.track].domain != tables[host.track].domain || tables[job.track].thread.is_none();
    was_blocked
        || recorded_it
        || job.track == host.track && host.form == Form::Nested
        || job.form == Form::Layer
        || host.form == Form::Overlay
        || window.is_on_task(host_id)
        || (is_whole_frame || is_remote) && tail_ns <= host.ns() / REMOTE_PART
}

/// Where nothing shows when a call was made, it was made as far into its host as those that found
/// their worker idle. If the worker was still idle then, the host was slow to make it, unless that
/// is a span which usually calls at once.
pub(in crate::graph) fn link(draft: &mut Draft) {
    let mut busy_since: Vec<_> = draft.window.jobs.iter().map(|job| job.start).collect();
    for two in draft.workers.iter().flat_map(|worker| worker.jobs.windows(2)) {
        let (last, job) = (&draft.window[two[0]], &draft.window[two[1]]);
        if is_straight_on(
            job.start - last.end,
            last.ns().max(job.start - draft.arrivals[two[1]].ready),
        ) {
            busy_since[two[1]] = busy_since[two[0]];
        }
    }
    let mut offsets = FxHashMap::<_, Vec<_>>::default();
    for ((job, arrival), &since) in draft.window.jobs.iter().zip(&draft.arrivals).zip(&busy_since) {
        if arrival.is_unseen && since == job.start {
            offsets.entry(job.name).or_default().push(job.start - arrival.ready);
        }
    }
    let usual = offsets
        .into_iter()
        .filter_map(|(name, mut all)| Some((name, quartile(&mut all, 2, LEAST_FRAMES)?)));
    let offsets: FxHashMap<_, _> = usual.collect();
    for (job, since) in busy_since.into_iter().enumerate() {
        let arrival = &mut draft.arrivals[job];
        let Some(host) = arrival.host.filter(|_| !draft.window[job].has_known_origin()) else {
            continue;
        };
        if arrival.is_unseen {
            let (own, offset_ns) =
                (&draft.window[job], offsets.get(&draft.window[job].name).copied());
            let usual = (arrival.ready + offset_ns.unwrap_or(0)).min(own.start);
            let was_idle =
                draft.window[host].usage.is_none_or(|it| it.cpu_ns < since.ns_since(usual) / 2);
            let only_waits = was_idle && offset_ns.is_some_and(|ns| ns <= own.ns() / AT_ONCE_PART);
            arrival.ready = if only_waits { arrival.ready } else { usual.max(since) };
        }
        let (ready, is_unseen) = (arrival.ready, arrival.is_unseen);
        is_unseen.then(|| draft.follow(job, host, ready));
        let call =
            draft.window.segment_at(host, draft.window[job].end).map_or(ready, |it| it.start);
        draft.pause(host, ready.max(call), job);
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_stage_that_always_ends_just_after_one_inside_it_waits_for_that() {
        let example = Example::of(9, |frame| {
            frame.stage("pre", 0, 0, 10).stage("call", 1, 10, 100).stage("model", 2, 15, 98);
        });
        assert_eq!(example.path(4), ["pre 10", "call 7", "model 83"]);
    }

    /// `model` takes 30 to 49 ms, and `handle` ends at the time that this gives for that.
    fn path_in_a_host_until(end: fn(i64) -> i64) -> Vec<String> {
        let example = Example::of(20, |frame| {
            let ms = 30 + frame.id;
            frame.stage("handle", 0, 0, end(ms)).stage("model", 1, 20, 20 + ms);
        });
        example.path(4)
    }

    #[test]
    fn a_stage_that_ends_as_much_later_as_one_inside_it_takes_longer_waits_for_that() {
        assert_eq!(path_in_a_host_until(|ms| 70 + ms), ["handle 70", "model 34"]);
        assert_eq!(path_in_a_host_until(|_| 120), ["handle 120"]);
        assert_eq!(path_in_a_host_until(|ms| 3 * ms), ["handle 102"]);
    }

    #[test]
    fn a_shorter_branch_is_not_waited_for() {
        let example = Example::of(9, |frame| {
            let end = if frame.id == 4 { 98 } else { 60 };
            frame.stage("pre", 0, 0, 10).stage("detect", 1, 10, 100).stage("flow", 2, 11, end);
        });
        assert_eq!(example.path(4), ["pre 10", "detect 90"]);
    }
}
