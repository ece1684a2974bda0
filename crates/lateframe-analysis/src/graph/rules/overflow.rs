//! A queue drops frames when it is full, if nearly all that were dropped before it found it so.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::frames::Ending;
use crate::graph::draft::quartile;
use crate::graph::structure::{Graph, Overflow, QueueId, Turn};
use crate::model::Time;
use crate::window::Form;

const NEARLY_ALL: f64 = 0.8;
/// A frame had waited if it was dropped after this part of the time that a turn takes.
const WAIT_PART: i64 = 10;

pub(in crate::graph) fn set_limits(graph: &mut Graph) {
    let window = &graph.window;
    // For each queue: when the frames that were dropped before it came, and when they were dropped.
    let mut drops = FxHashMap::<QueueId, Vec<(Time, Time)>>::default();
    for frame in
        (0..window.frames.len()).filter(|&it| matches!(window.frame(it).ending, Ending::Dropped(_)))
    {
        let next =
            Some(window.end_of(frame) + 1).filter(|next| window.jobs_of(frame).contains(next));
        if let Some(turn) = next.and_then(|job| graph.turn_of(job)).map(|turn| &graph.turns[turn]) {
            drops.entry(turn.queue).or_default().push((turn.arrived, window.frame(frame).end));
        }
    }
    for (queue, drops) in drops {
        let is_served = |it: &&Turn| it.queue == queue && window[it.job].form != Form::Expected;
        let served: Vec<_> =
            graph.turns.iter().filter(is_served).sorted_by_key(|it| it.arrived).collect();
        let mut lengths: Vec<_> = served.iter().map(|it| it.end - it.start).collect();
        let Some(wait_ns) = quartile(&mut lengths, 2, 1).map(|ns| ns / WAIT_PART) else { continue };
        // A frame that is dropped at once is the newest. One that had waited made room for a later one.
        let drops_oldest =
            2 * drops.iter().filter(|it| it.1 - it.0 > wait_ns).count() > drops.len();
        let came = served
            .iter()
            .map(|it| it.arrived)
            .chain(drops.iter().map(|it| it.0).filter(|_| drops_oldest));
        let [came, left] = [
            came.sorted().collect::<Vec<_>>(),
            served.iter().map(|it| it.freed).sorted().collect(),
        ];
        let by = |all: &[Time], time| all.partition_point(|&it| it <= time);
        let held = |time| by(&came, time).saturating_sub(by(&left, time));
        // The time of a drop may be only when it was noticed, so this counts the frames in the queue
        // when one was taken from its head. One that found a worker idle shows no full queue.
        let workers = graph.queues[queue].workers.len();
        let behind = |it: &Turn| {
            if it.taken > it.queued {
                by(&came, it.taken) + 1 - by(&came, it.arrived) + workers
            } else {
                0
            }
        };
        let at_drop = |&(arrived, _): &(Time, Time)| match drops_oldest {
            true => served
                .get(served.partition_point(|it| it.arrived <= arrived))
                .map_or(0, |it| behind(it)),
            false => held(arrived),
        };
        let found: Vec<_> = drops.iter().map(at_drop).sorted().collect();
        let most = found[found.len() / 2];
        let is_within =
            |it: &&&Turn| most >= if drops_oldest { behind(it) } else { held(it.arrived) };
        let nearly_all = |count: usize, all: usize| count as f64 >= NEARLY_ALL * all as f64;
        let is_limit = most > 0
            && nearly_all(found.iter().filter(|&&count| count >= most).count(), found.len())
            && nearly_all(served.iter().filter(is_within).count(), served.len());
        graph.queues[queue].overflow = is_limit.then_some(Overflow { most, drops_oldest });
    }
}

#[cfg(test)]
mod tests {
    use super::Overflow;
    use crate::graph::example::Example;

    /// Every other frame is dropped, and the others take this long.
    fn overflow_with_a_stage_of(ms: i64) -> Option<Overflow> {
        let example = Example::of(20, |frame| match frame.id % 2 {
            0 => _ = frame.stage("net", 0, 0, ms),
            _ => frame.dropped(0),
        });
        example.with_graph(|graph| graph.queues[0].overflow)
    }

    #[test]
    fn frames_that_are_dropped_whenever_the_worker_is_busy_found_no_room() {
        assert_eq!(overflow_with_a_stage_of(1500), Some(Overflow { most: 1, drops_oldest: false }));
    }

    #[test]
    fn frames_that_are_dropped_after_a_wait_made_room_for_later_ones() {
        // The worker takes every other frame, when two more have come behind it.
        let example = Example::of(40, |frame| match frame.id % 2 {
            0 => _ = frame.stage("net", 0, 2500, 4500),
            _ => frame.dropped(3500),
        });
        let found = example.with_graph(|graph| graph.queues[0].overflow);
        assert_eq!(found, Some(Overflow { most: 4, drops_oldest: true }));
    }

    #[test]
    fn frames_that_are_dropped_with_the_worker_idle_did_not() {
        assert_eq!(overflow_with_a_stage_of(500), None);
    }
}
