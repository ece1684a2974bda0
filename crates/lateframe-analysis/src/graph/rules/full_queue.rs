//! A worker stands still while the queue after it is full.
//!
//! A thread that blocks on handing a frame over is in no span, so it looks idle. Two things give it
//! away: the frame that it last served is still waiting for its next stage, and it moves again just
//! as that stage takes a frame from the queue. That may be chance, so it must hold for at least half
//! of the worker's stalls.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::graph::structure::{Graph, QueueId, TurnId};
use crate::graph::turns::is_straight_on;
use crate::model::Time;

/// The worker moves again within this part of its idle time of the queue making room, and within
/// `WAKE_NS` or `TURN_PART` of the turn that made it.
const PROMPT_PART: i64 = 4;
const WAKE_NS: i64 = 1_000_000;
const TURN_PART: i64 = 10;
/// The frame's next stage is looked for among this many of its jobs.
const LATER_JOBS: usize = 8;

/// The turn that the frame of `id` went on to, on another worker.
fn next_turn(graph: &Graph, id: TurnId) -> Option<TurnId> {
    let (turn, last) = (&graph.turns[id], graph.activities[graph.turns[id].last].job);
    let later = (last + 1..graph.window.jobs_of(graph.window[last].frame?).end).take(LATER_JOBS);
    let next = later
        .filter(|&job| graph.arrivals[job].after == Some(last))
        .filter_map(|job| graph.turn_of(job));
    next.filter(|&it| graph.turns[it].worker != turn.worker).max_by_key(|&it| graph.turns[it].start)
}

pub(in crate::graph) fn find_blocks(graph: &mut Graph) {
    let (turns, mut blocks) = (&graph.turns, Vec::new());
    let name = |turn: TurnId| graph.window[turns[turn].job].name;
    let mut starts: Option<Vec<_>> = None;
    for (worker, own) in graph.workers.iter().zip(&graph.worker_turns) {
        let (mut stalls, earlier) = (0, blocks.len());
        for (&last, &turn) in own.iter().tuple_windows() {
            let (idle, resumed) = (turns[last].end, turns[turn].start);
            let early = resumed + -((resumed - idle) / PROMPT_PART);
            let has_waiter = !is_straight_on(resumed - idle, idle - turns[last].start)
                && turns[turn].ready < early;
            let next = has_waiter.then(|| next_turn(graph, last)).flatten();
            let Some(next) = next.filter(|&it| turns[it].start >= early) else { continue };
            let started = worker.jobs.partition_point(|&job| graph.window[job].start < resumed);
            if worker.jobs[..started].last().is_none_or(|&job| graph.window[job].frame.is_none()) {
                continue;
            }
            let all =
                graph.worker_turns.iter().flatten().map(|&it| (name(it), turns[it].start, it));
            let starts = starts.get_or_insert_with(|| all.sorted().collect());
            let after = starts.partition_point(|it| (it.0, it.1) < (name(next), resumed));
            let near =
                starts[after.saturating_sub(1)..].iter().take(2).filter(|&&(stage, start, id)| {
                    let slack_ns =
                        (resumed - early).min(WAKE_NS.max((turns[id].end - start) / TURN_PART));
                    // A start that comes only once this turn has ended may have waited for it, unless
                    // its frame was there before. Then the woken worker has only taken its core.
                    stage == name(next)
                        && (start - resumed).abs() <= slack_ns
                        && start <= turns[next].start
                        && (start < turns[turn].end || turns[id].ready < early)
                });
            let taken = near.min_by_key(|it| (it.1 - resumed).abs());
            blocks.extend(taken.map(|it| (last, next, it.2, it.1.min(resumed))));
            stalls += 1;
        }
        if 2 * (blocks.len() - earlier) < stalls {
            blocks.truncate(earlier);
        }
    }
    for (blocked, next, taken, time) in blocks {
        let turn = &mut graph.turns[blocked];
        (turn.next, turn.unblocked_by, turn.passed, turn.freed) =
            (Some(next), Some(taken), time, time);
    }
}

/// A queue that blocked its workers holds as many frames as it then did.
pub(in crate::graph) fn set_limits(graph: &mut Graph) {
    let blocked = graph.turns.iter().filter(|turn| turn.unblocked_by.is_some());
    // For each such queue, when its turns arrived and when they started.
    let mut times: FxHashMap<QueueId, [Vec<Time>; 2]> = blocked
        .filter_map(|turn| Some((graph.turns[turn.next?].queue, Default::default())))
        .collect();
    for turn in graph.turns.iter().filter(|turn| graph.window[turn.job].is_recorded()) {
        times.entry(turn.queue).and_modify(|[arrived, started]| {
            arrived.push(turn.arrived);
            started.push(turn.start);
        });
    }
    times.values_mut().flatten().for_each(|all| all.sort_unstable());
    let (mut most, mut feeders) = (FxHashMap::<_, (usize, usize)>::default(), Vec::new());
    for id in (0..graph.turns.len()).filter(|_| !times.is_empty()) {
        let Some(next) = next_turn(graph, id) else { continue };
        let (turn, queue) = (&graph.turns[id], graph.turns[next].queue);
        let Some(times) = times.get(&queue) else { continue };
        let time = turn.unblocked_by.map_or(turn.end, |taken| graph.turns[taken].start);
        let [arrived, started] = times.each_ref().map(|all| all.partition_point(|&it| it <= time));
        let (waiting, (limit, blocks)) =
            (arrived.saturating_sub(started), most.entry(queue).or_default());
        (*limit, *blocks) =
            (waiting.max(*limit), *blocks + usize::from(turn.unblocked_by.is_some()));
        feeders.push((id, next, waiting));
    }
    for (id, next, waiting) in feeders {
        let ((limit, blocks), turn) = (most[&graph.turns[next].queue], &mut graph.turns[id]);
        // One block may be chance, so it sets no limit for other turns.
        if turn.unblocked_by.is_some() || blocks > 1 {
            (turn.next, turn.room) =
                (Some(next), if turn.unblocked_by.is_some() { waiting } else { limit });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    /// `net` takes 2 s. `pre` of each frame starts at the time given, from the start of the trace.
    fn path_of_frame_8(pre: fn(i64) -> i64) -> Vec<String> {
        let example = Example::of(12, |frame| {
            let [pre, net] = [pre(frame.id), 100 + 2000 * frame.id]
                .map(|it| it.max(1000 * frame.id) - 1000 * frame.id);
            frame.stage("pre", 0, pre, pre + 100).stage("net", 1, net, net + 2000);
        });
        example.path(8)
    }

    #[test]
    fn a_worker_that_moves_as_the_next_stage_takes_a_frame_was_blocked() {
        let path = path_of_frame_8(|id| 100 + 2000 * (id - 2));
        assert!(path.iter().any(|part| part.starts_with("blocked")), "{path:?}");
    }

    #[test]
    fn so_was_one_that_is_done_before_the_thread_that_woke_it_goes_on() {
        let example = Example::of(12, |frame| {
            let [pre, net] = [2000 * (frame.id - 2), 100 + 2000 * frame.id]
                .map(|it| it.max(1000 * frame.id) - 1000 * frame.id);
            frame.stage("pre", 0, pre, pre + 10).stage("net", 1, net, net + 1890);
        });
        let path = example.path(8);
        assert!(path.iter().any(|part| part.starts_with("blocked")), "{path:?}");
    }

    #[test]
    fn one_that_moves_at_other_times_was_not() {
        let path = path_of_frame_8(|id| 1100 + 2000 * (id - 2));
        assert!(!path.iter().any(|part| part.starts_with("blocked")), "{path:?}");
    }
}
