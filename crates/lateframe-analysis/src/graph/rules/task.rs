//! A task cannot go on while another task has their thread.
//!
//! When a task became ready is not recorded. So it is taken to have waited for those spans of other
//! tasks that ran back to back, with no `await` inside, right up to its own next event.

use itertools::Itertools;

use crate::graph::draft::{Draft, Pause, Point};
use crate::model::{Time, TrackId};
use crate::window::{Form, JobId, ThreadHold};

/// An event loop takes less than this to go from one task to the next. After a long span it has
/// timers to catch up on and cold caches, so it may take `SWITCH_PART` of that span.
const SWITCH_NS: i64 = 500_000;
const SWITCH_PART: i64 = 10;
/// A shorter span keeps nothing waiting that is worth a name.
const LEAST_NS: i64 = 100_000;
const MOST_SPANS: usize = 16;

pub(in crate::graph) fn link(draft: &mut Draft) {
    let (window, hosts) = (&draft.window, &draft.window.tables.hosts);
    let thread = |track: TrackId| hosts.get(&track).copied().unwrap_or(track);
    let holds: Vec<_> =
        window.holds.iter().copied().sorted_by_key(|it| (thread(it.track), it.end)).collect();
    if holds.is_empty() {
        return;
    }
    let real =
        (0..window.jobs.len()).filter(|&job| window[job].is_recorded() && !window[job].is_copy);
    let by_track: Vec<_> =
        real.map(|job| (window[job].track, window[job].start, job)).sorted().collect();
    let holder = |hold: &ThreadHold| {
        let earlier =
            &by_track[..by_track.partition_point(|it| (it.0, it.1) <= (hold.track, hold.start))];
        let mut near = earlier.iter().rev().take(MOST_SPANS).take_while(|it| it.0 == hold.track);
        near.find(|it| window[it.2].end >= hold.end).map(|it| Point { job: it.2, time: hold.end })
    };
    let mut pauses = Vec::new();
    let mut wait = |job: JobId, track: TrackId, from: Time, mut to: Time| {
        let earlier =
            &holds[..holds.partition_point(|it| (thread(it.track), it.end) <= (thread(track), to))];
        for hold in earlier.iter().rev().take(MOST_SPANS) {
            let is_rival = thread(hold.track) == thread(track) && hold.track != track;
            if !is_rival || hold.end <= from {
                break;
            }
            // A longer span before this one may still be near enough.
            if to - hold.end > SWITCH_NS.max((hold.end - hold.start) / SWITCH_PART) {
                continue;
            }
            to = hold.start.max(from);
            let until = holder(hold).filter(|_| hold.end - to >= LEAST_NS);
            pauses.extend(until.map(|until| Pause { job, since: to, until, is_rival: true }));
        }
    };

    let mut free: Vec<_> = draft.arrivals.iter().map(|arrival| arrival.ready).collect();
    for two in draft.workers.iter().flat_map(|worker| worker.jobs.windows(2)) {
        free[two[1]] = free[two[1]].max(window[two[0]].end);
    }
    for (id, job) in window.jobs.iter().enumerate() {
        let Some(frame) = job.frame else { continue };
        if job.form == Form::End {
            // After its last stage, which may have run on a worker thread, a frame goes back to its task.
            let task = window
                .spans_of(frame)
                .rfind(|&it| window.is_on_task(it))
                .map(|it| window[it].track);
            let task = task.or(window.frame(frame).track.filter(|it| hosts.contains_key(it)));
            task.inspect(|&task| wait(id, task, free[id], job.start));
        } else if job.is_recorded() && window.is_on_task(id) {
            wait(id, job.track, free[id], job.start);
            window.segments_of(id).iter().for_each(|it| wait(id, job.track, it.start, it.end));
        }
    }
    pauses
        .iter()
        .for_each(|it| draft.arrivals[it.job].start = draft.arrivals[it.job].start.min(it.since));
    draft.pauses.append(&mut pauses);
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    /// Frame 0 awaits something until 1,400 ms. The task of frame 1 holds the thread until `end`.
    fn path_with_a_hold_until(end: i64) -> Vec<String> {
        let example = Example::of_tasks(2, &["parse"], |frame| match frame.id {
            0 => _ = frame.stage("fetch", 0, 0, 1400),
            _ => _ = frame.stage("parse", 1, 0, end - 1000),
        });
        example.path(0)
    }

    #[test]
    fn a_task_waited_for_a_span_that_held_the_thread_up_to_its_next_event() {
        assert_eq!(path_with_a_hold_until(1399), ["fetch 1001", "queue 399"]);
    }

    #[test]
    fn a_short_span_in_between_does_not_hide_the_long_one() {
        let example = Example::of_tasks(2, &["parse", "log"], |frame| match frame.id {
            0 => _ = frame.stage("fetch", 0, 0, 1400),
            _ => _ = frame.stage("parse", 1, 0, 390).stage("log", 1, 392, 393),
        });
        assert_eq!(example.path(0), ["fetch 1010", "queue 390"]);
    }

    #[test]
    fn it_did_not_wait_for_one_that_ended_well_before() {
        assert_eq!(path_with_a_hold_until(1200), ["fetch 1400"]);
    }
}
