//! A stage that many threads or tasks run, but only a few at a time, has a semaphore or a lock before it.
//!
//! It shows in jobs that wait with their own track free, and start just as one of the few ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use crate::graph::draft::{Draft, quartile};
use crate::model::Time;
use crate::window::JobId;

/// A job was let in by an end in this last part of its wait.
const PROMPT_PART: i64 = 5;
/// A wait counts from this, and from this part of the stage's median.
const LEAST_WAIT_NS: i64 = 100_000;
const WAIT_PART: i64 = 10;
/// At least this many jobs were let in so, and `TIMES` as many as waited long for no such reason.
const LEAST_JOBS: usize = 2;
const TIMES: usize = 4;

pub(in crate::graph) fn assign_places(draft: &mut Draft) {
    let window = &draft.window;
    let mut track_free: Vec<_> = draft.arrivals.iter().map(|arrival| arrival.ready).collect();
    for two in draft.workers.iter().flat_map(|worker| worker.jobs.windows(2)) {
        track_free[two[1]] = track_free[two[1]].max(window[two[0]].end);
    }
    let may_queue = |&job: &JobId| {
        window[job].is_recorded()
            && window[job].frame.is_some()
            && !window[job].is_copy
            && window.is_on_thread(job)
    };
    let all = (0..window.jobs.len())
        .filter(may_queue)
        .map(|job| (window[job].name, window[job].start, job));
    let all: Vec<_> = all.sorted().collect();
    let stages =
        all.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|it| it.2).collect::<Vec<_>>());
    let limited: Vec<_> = stages.filter_map(|jobs| places(draft, &jobs, &track_free)).collect();
    for places in &limited {
        let (mut family, track) = (None, draft.window[places[0][0]].track);
        for jobs in places {
            let worker = draft.add_worker(track, family);
            family.get_or_insert(worker);
            jobs.iter().for_each(|&job| draft.assign(job, worker));
        }
    }
    for (id, worker) in draft.workers.iter_mut().enumerate().filter(|_| !limited.is_empty()) {
        worker.jobs.retain(|&job| draft.arrivals[job].worker == Some(id));
    }
}

/// The jobs of each place in the semaphore, if `jobs`, which are of one stage and in order, show one.
fn places(draft: &Draft, jobs: &[JobId], track_free: &[Time]) -> Option<Vec<Vec<JobId>>> {
    let window = &draft.window;
    (!jobs.iter().map(|&job| window[job].track).all_equal()).then_some(())?;
    let (mut ends, mut most) = (BinaryHeap::new(), 0);
    for job in jobs.iter().map(|&job| &window[job]) {
        ends.peek().is_some_and(|&Reverse(end)| end <= job.start).then(|| ends.pop());
        ends.push(Reverse(job.end));
        most = ends.len();
    }
    (most < jobs.iter().map(|&job| window[job].track).sorted_unstable().dedup().count())
        .then_some(())?;

    let median_ns =
        quartile(&mut jobs.iter().map(|&job| window[job].ns()).collect::<Vec<_>>(), 2, 1)?;
    let least_ns = LEAST_WAIT_NS.max(median_ns / WAIT_PART);
    let mut free: BinaryHeap<_> = (0..most).map(|place| Reverse((Time::MIN, place))).collect();
    let (mut places, mut let_in, mut other_waits) = (vec![Vec::new(); most], 0, Vec::new());
    for &job in jobs {
        let (Reverse((end, place)), start) = (free.pop()?, window[job].start);
        free.push(Reverse((window[job].end, place)));
        places[place].push(job);
        match start - track_free[job] {
            wait_ns if wait_ns >= least_ns && start - end <= wait_ns / PROMPT_PART => let_in += 1,
            wait_ns => other_waits.push(wait_ns),
        }
    }
    let usual_ns = quartile(&mut other_waits, 2, 1).unwrap_or(0);
    let unexplained = other_waits.iter().filter(|&&ns| ns / 2 > usual_ns.max(least_ns)).count();
    (let_in >= LEAST_JOBS.max(TIMES * unexplained)).then_some(places)
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    /// Each frame has a thread of its own, and the stage takes 3 s.
    fn starting(start: fn(i64) -> i64) -> Example {
        Example::of(12, |frame| {
            _ = frame.stage("model", frame.id, start(frame.id), start(frame.id) + 3000)
        })
    }

    #[test]
    fn jobs_that_start_as_one_of_two_ends_share_two_places() {
        assert_eq!(starting(|id| id / 2 * 1001).workers("model"), 2);
    }

    #[test]
    fn jobs_that_never_wait_have_no_limit() {
        assert_eq!(starting(|_| 0).workers("model"), usize::MAX);
    }
}
