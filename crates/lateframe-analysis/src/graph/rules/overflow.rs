//! A queue drops frames when it is full, if nearly all that were dropped before it found it so.

use rustc_hash::FxHashMap;

use crate::frames::Ending;
use crate::graph::structure::{Graph, Overflow, QueueId};
use crate::model::Time;
use crate::window::Form;

const NEARLY_ALL: f64 = 0.8;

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
        let served = graph
            .turns
            .iter()
            .filter(|it| it.queue == queue && window[it.job].form != Form::Expected);
        let mut service: Vec<_> = served.clone().map(|it| it.end - it.start).collect();
        service.sort_unstable();
        // A frame that is dropped at once is the newest. One that had waited made room for a later one.
        let has_waited = |drop: &&(Time, Time)| {
            service.get(service.len() / 2).is_some_and(|ns| drop.1 - drop.0 > ns / 10)
        };
        let drops_oldest = 2 * drops.iter().filter(has_waited).count() > drops.len();
        let stays = served
            .map(|it| (it.arrived, it.freed))
            .chain(drops.iter().copied().filter(|_| drops_oldest));
        let (mut came, mut left): (Vec<_>, Vec<_>) = stays.unzip();
        came.sort_unstable();
        left.sort_unstable();
        let held = |time: Time| {
            came.partition_point(|&it| it <= time)
                .saturating_sub(left.partition_point(|&it| it <= time))
        };
        let mut found: Vec<_> = drops.iter().map(|drop| held(drop.1)).collect();
        found.sort_unstable();
        let most = found[found.len() / 2];
        let within = |count: usize, all: usize| count as f64 >= NEARLY_ALL * all as f64;
        let is_limit = most > 0
            && within(found.iter().filter(|&&count| count >= most).count(), found.len())
            && within(
                came.iter().filter(|&&time| held(time) <= most + usize::from(drops_oldest)).count(),
                came.len(),
            );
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
    fn frames_that_are_dropped_with_the_worker_idle_did_not() {
        assert_eq!(overflow_with_a_stage_of(500), None);
    }
}
