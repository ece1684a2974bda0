//! Workers that run the same stage of a run share one queue, unless frames wait for one of them
//! while another is idle, or takes a later frame at once.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::graph::draft::WorkerId;
use crate::graph::structure::{Graph, Queue, Turn};
use crate::model::Time;
use crate::window::Purpose;

/// A wait counts if it is at least this part of the turn that follows it.
const WAIT_PART: i64 = 10;
/// What happens in fewer than one in this many turns may be chance.
const RARELY: usize = 50;
/// Workers that have fewer turns than this each, and no waits, are made for their frames.
const LEAST_TURNS: usize = 2;

pub(in crate::graph) fn form_queues(graph: &mut Graph, purpose: Purpose) {
    let mut groups: Vec<_> = graph.workers.iter().map(|worker| worker.family).collect();
    let find = |groups: &mut [WorkerId], mut worker: WorkerId| {
        while groups[worker] != worker {
            groups[worker] = groups[groups[worker]];
            worker = groups[worker];
        }
        worker
    };
    let mut firsts = FxHashMap::default();
    for turn in graph.worker_turns.iter().flatten().map(|&turn| &graph.turns[turn]) {
        let job = &graph.window[turn.job];
        let Some(run) = job.frame.map(|frame| graph.window.frame(frame).id.run) else { continue };
        let run = graph.window.tables.whole_run(run);
        let first = *firsts.entry((run, job.name)).or_insert(turn.worker);
        let [own, other] = [turn.worker, first].map(|worker| find(&mut groups, worker));
        groups[own.max(other)] = own.min(other);
    }
    let all: Vec<_> =
        (0..groups.len()).map(|worker| (find(&mut groups, worker), worker)).sorted().collect();
    for same in all.chunk_by(|a, b| a.0 == b.0) {
        let workers: Vec<_> = same.iter().map(|it| it.1).collect();
        let queue = |workers, is_unlimited| Queue { workers, is_unlimited, overflow: None };
        let may_share = workers.len() > 1
            && (purpose == Purpose::Predict || !waits_for_thread(graph, &workers));
        match may_share.then(|| share(graph, &workers)).flatten() {
            Some(is_unlimited) => graph.queues.push(queue(workers, is_unlimited)),
            None => {
                graph.queues.extend(workers.into_iter().map(|worker| queue(vec![worker], false)))
            }
        }
    }
    for (id, queue) in graph.queues.iter().enumerate() {
        queue.workers.iter().for_each(|&worker| groups[worker] = id);
    }
    graph.turns.iter_mut().for_each(|turn| turn.queue = groups[turn.worker]);
}

/// A task takes whichever track is free once its event loop gets to it. So one that waited on a track
/// while another was free was waiting for their thread, and a shared queue would have let it go at once.
fn waits_for_thread(graph: &Graph, workers: &[WorkerId]) -> bool {
    let is_task = |&worker: &WorkerId| {
        graph.workers[worker].family == worker
            && graph.window.tables.hosts.contains_key(&graph.workers[worker].track)
    };
    let all =
        || workers.iter().flat_map(|&it| &graph.worker_turns[it]).map(|&turn| &graph.turns[turn]);
    workers.iter().all(is_task) && {
        let sorted =
            |time: fn(&Turn) -> Time| all().map(time).sorted_unstable().collect::<Vec<_>>();
        let times = [sorted(|turn| turn.taken), sorted(|turn| turn.freed)];
        all().filter(|turn| turn.taken - turn.queued > turn.end - turn.start).any(|turn| {
            let [taken, freed] =
                times.each_ref().map(|all| all.partition_point(|&time| time <= turn.queued));
            taken < freed + workers.len()
        })
    }
}

/// `None` if the workers share no queue, and otherwise whether there is no end of them. A worker that
/// stood idle while frames waited is taken to have been stalled.
fn share(graph: &mut Graph, workers: &[WorkerId]) -> Option<bool> {
    let own = |worker: WorkerId| graph.worker_turns[worker].iter().map(|&turn| &graph.turns[turn]);
    let all = || workers.iter().flat_map(|&worker| own(worker));
    let sorted = |time: fn(&Turn) -> Time| all().map(time).sorted_unstable().collect::<Vec<_>>();
    let hired =
        workers.iter().filter_map(|&worker| Some(own(worker).next()?.taken)).sorted().collect();
    let times = [hired, sorted(|turn| turn.taken), sorted(|turn| turn.freed)];
    let has_idle_worker = |turn: &&Turn| {
        let middle = turn.queued + (turn.taken - turn.queued) / 2;
        let [hired, taken, freed] =
            times.each_ref().map(|all| all.partition_point(|&time| time <= middle));
        taken < freed + hired
    };
    let waited =
        all().filter(|turn| turn.taken - turn.queued > (turn.end - turn.start) / WAIT_PART);
    let at_once: Vec<_> =
        all().filter(|it| it.taken == it.queued).map(|it| it.taken).sorted().collect();
    let is_overtaken = |turn: &&Turn| {
        let margin_ns = (turn.end - turn.start) / WAIT_PART / 2;
        let next = at_once.get(at_once.partition_point(|&time| time <= turn.queued + margin_ns));
        next.is_some_and(|&time| time + margin_ns < turn.taken)
    };
    let overtaken = waited.clone().filter(is_overtaken).count();
    let (passed_over, waited) = (waited.clone().filter(has_idle_worker).count(), waited.count());
    (2 * passed_over <= waited || passed_over <= all().count() / RARELY).then_some(())?;
    (overtaken <= waited / WAIT_PART as usize || overtaken <= all().count() / RARELY)
        .then_some(())?;
    let is_task =
        |worker: &WorkerId| graph.window.tables.hosts.contains_key(&graph.workers[*worker].track);
    let is_unlimited =
        waited == 0 && (all().count() < LEAST_TURNS * workers.len() || workers.iter().all(is_task));

    // A frame with no context may have waited for workers that were serving frames which are left out.
    let has_context =
        |it: &&Turn| graph.window[it.job].frame.is_some_and(|it| graph.window.is_whole(it));
    // When each wait began, and the last end of any wait so far.
    let mut waits: Vec<_> = all()
        .filter(has_context)
        .filter(|it| it.taken > it.queued)
        .map(|it| (it.queued, it.taken))
        .sorted()
        .collect();
    (1..waits.len()).for_each(|at| waits[at].1 = waits[at].1.max(waits[at - 1].1));
    for (&last, &next) in
        workers.iter().flat_map(|&worker| graph.worker_turns[worker].iter().tuple_windows())
    {
        let queued = graph.turns[next].queued;
        let until = waits[..waits.partition_point(|it| it.0 < queued)]
            .last()
            .map_or(Time::MIN, |it| it.1.min(queued));
        let last = &mut graph.turns[last];
        let first_wait = waits.get(waits.partition_point(|it| it.1 <= last.freed));
        let since = first_wait.map_or(until, |it| it.0).max(last.freed);
        // A short wait is no sign that a worker which had long been idle was stalled all that time.
        if until - since > (since - last.freed).min((last.end - last.start) / 2) {
            (last.stall_ns, last.freed) = (until - since, until);
        }
    }
    Some(is_unlimited)
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn workers_that_are_all_busy_whenever_a_frame_waits_share_a_queue() {
        let example = Example::of(12, |frame| {
            let start = frame.id / 2 * 500;
            frame.stage("net", frame.id % 2, start, start + 2500);
        });
        assert_eq!(example.workers("net"), 2);
    }

    #[test]
    fn workers_that_take_every_other_frame_however_long_it_waits_do_not() {
        let example = Example::of(12, |frame| match frame.id % 2 {
            0 => _ = frame.stage("net", 0, frame.id * 500, frame.id * 500 + 3000),
            _ => _ = frame.stage("net", 1, 0, 100),
        });
        assert_eq!(example.workers("net"), 1);
    }

    #[test]
    fn a_task_that_waits_beside_a_free_track_waits_for_their_thread() {
        let example = Example::of_tasks(3, &["serve"], |frame| match frame.id {
            0 => _ = frame.stage("serve", 0, 0, 1900),
            1 => _ = frame.stage("serve", 0, 900, 910),
            _ => _ = frame.stage("serve", 1, 0, 10),
        });
        assert!(example.with_graph(|graph| super::waits_for_thread(graph, &[0, 1])));
    }

    #[test]
    fn one_frame_that_waits_by_chance_does_not_part_a_quiet_pool() {
        let example = Example::of(100, |frame| match frame.id {
            50 => _ = frame.stage("net", 1, 200, 1400),
            id => _ = frame.stage("net", id % 4, 0, 1200),
        });
        assert_eq!(example.workers("net"), 4);
    }
}
