//! The cause of a frame that no single change would have recovered much of: load, if it mostly
//! queued, and otherwise the largest of its own ordinary excesses.

use super::candidate::{Cause, Load};
use super::delays::gap_class;
use super::finding::Finding;
use super::load::Loads;
use super::slow_stages::describe;
use super::structural::batch_cause;
use crate::baseline::{Baseline, Measured};
use crate::graph::{Graph, TurnId};
use crate::model::{Class, Kind, Scope};
use crate::path::{Behind, Part, parts};
use crate::replay::Replay;
use crate::window::{Form, FrameNo};

/// Where a typical frame would be late, an excess is not why one is late if it is below this part of a
/// typical frame, or of the time over the deadline.
const NOISE_PART: u64 = 10;
const OVER_PART: u64 = 4;

pub(super) struct Unexplained<'a> {
    pub(super) graph: &'a Graph<'a>,
    pub(super) baseline: &'a Baseline,
    /// Made when first needed.
    pub(super) loads: Option<Loads<'a>>,
}

impl Unexplained<'_> {
    /// The queue in which the frame waited longest, unless another cannot keep up or holds that one up.
    fn load(
        &mut self,
        replay: &Replay,
        frame: FrameNo,
        longest: Option<(TurnId, i64)>,
    ) -> Option<Cause> {
        let (graph, loads) = (self.graph, self.loads.get_or_insert_with(|| Loads::new(self.graph)));
        let turns = || graph.window.jobs_of(frame).filter_map(|job| graph.turn_of(job));
        let (turn, wait_ns) =
            longest.or_else(|| turns().map(|it| (it, replay.wait_ns(it))).max_by_key(|it| it.1))?;
        let load =
            |turn: TurnId, wait_ns| (turn, loads.at(graph.turns[turn].queue, frame, wait_ns));
        let mut queues: Vec<_> = turns().collect();
        queues.dedup_by_key(|it| graph.turns[*it].queue);
        let waited = load(turn, wait_ns);
        let mut all: Vec<_> = queues.into_iter().take(64).map(|it| load(it, 0)).collect();
        all.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
        let busiest = all.first().copied();
        let is_held = loads.is_held(graph.turns[turn].queue);
        let is_limit = |it: &(_, Load)| is_held || it.1.is_too_much() && waited.1.burst.is_none();
        let (turn, load) = busiest
            .filter(|it| is_limit(it) && graph.turns[it.0].queue != graph.turns[turn].queue)
            .unwrap_or(waited);
        let cause = loads.cause(turn, frame, load);
        let others = all.iter().take(2).filter(|it| it.1.share > 1.0 && load.is_too_much());
        let mut others = others.map(|it| loads.cause(it.0, frame, it.1).class.stage);
        Some(Cause {
            also_overloaded: others.find(|&it| it != cause.class.stage).flatten(),
            ..cause
        })
    }

    /// `None` unless its queue could not keep up.
    pub(super) fn of_drop(&mut self, replay: &Replay, frame: FrameNo) -> Option<Cause> {
        self.load(replay, frame, None)
            .filter(|it| it.load.is_some_and(|load| load.is_too_much() || load.burst.is_some()))
    }

    /// `None` where the trace says nothing of the frame's time.
    pub(super) fn of_late(
        &mut self,
        replay: &Replay,
        &Finding { frame, sampling_ns, .. }: &Finding,
        over_ns: u64,
    ) -> Option<Cause> {
        let (graph, baseline, run) =
            (self.graph, self.baseline, self.graph.window.frame(frame).id.run);
        let parts = parts(graph, baseline, frame);
        let has_on_time = baseline.on_time(run) > 0;
        let queues = parts.iter().filter(|it| it.kind == Kind::Queue && has_on_time);
        let queued_ns =
            parts.iter().map(|it| it.queued_ns).sum::<u64>().saturating_sub(
                queues.map(|it| it.typical_ns).fold(sampling_ns, u64::saturating_add),
            );

        // The frame's time in each stage, and each wait that was no queueing.
        let unqueued = parts.iter().map(|it| Part { ns: it.ns - it.queued_ns.min(it.ns), ..*it });
        let unqueued: Vec<_> = unqueued
            .filter(|it| it.ns > 0 && it.ahead.is_none_or(|it| it.how == Behind::Batch))
            .collect();
        let groups =
            unqueued.chunk_by(|a, b| a.kind.is_work() && b.kind.is_work() && a.stage == b.stage);
        let total =
            |same: &[Part], of: fn(&Part) -> u64| same.iter().map(of).fold(0, u64::saturating_add);
        let excess =
            |same: &[Part]| total(same, |it| it.ns).saturating_sub(total(same, |it| it.typical_ns));
        let most = groups.clone().max_by_key(|same| excess(same));
        let excess_ns = most.map_or(0, excess);

        if queued_ns > excess_ns && (has_on_time || queued_ns >= over_ns / 2) {
            let by_stage = parts
                .chunk_by(|a, b| a.job == b.job)
                .map(|same| (same[0].job, total(same, |it| it.queued_ns)));
            let (job, wait_ns) = by_stage.max_by_key(|it| it.1)?;
            let turn = graph.turn_of(job).filter(|&it| {
                replay.wait_ns(it) as u64 >= wait_ns / 2 || graph.window[job].form == Form::Expected
            });
            return match turn {
                Some(turn) => self.load(replay, frame, Some((turn, wait_ns as i64))),
                // It waited for an event loop, or for a thread that ran other frames inside its stage.
                None => parts.iter().max_by_key(|it| it.queued_ns).map(|it| {
                    let class =
                        it.name.map_or(Class::new(Kind::Overload, it.stage, it.stage), |name| {
                            Class::new(Kind::OtherWork, Some(name), None)
                        });
                    Cause::new(graph, class, frame, it.job, [it.ns, it.typical_ns])
                }),
            };
        }
        let typical_ns = baseline.median(run, Measured::Latency);
        // A frame may have a deadline of its own that the on-time ones would miss too.
        let is_within_reach = has_on_time
            && graph.window.frame(frame).own_deadline_ns.is_none_or(|ns| ns >= typical_ns);
        let least_ns =
            if is_within_reach { 0 } else { (typical_ns / NOISE_PART).max(over_ns / OVER_PART) };
        let is_slow = excess_ns > least_ns;
        let same = if is_slow { most } else { groups.max_by_key(|same| total(same, |it| it.ns)) }?;
        let (first, times) = (same[0], [total(same, |it| it.ns), total(same, |it| it.typical_ns)]);
        let cause = |class| Cause::new(graph, class, frame, first.job, times);
        match first.kind {
            Kind::Run | Kind::OffCpu if is_slow => describe(graph, baseline, frame, same),
            Kind::Run | Kind::OffCpu => Some(cause(Class {
                scope: Scope::Usual,
                ..Class::new(Kind::Run, first.stage, first.stage)
            })),
            Kind::OtherWork => Some(cause(Class::new(Kind::OtherWork, first.name, None))),
            _ => {
                let is_filling = |&turn: &TurnId| {
                    graph.turns[turn].closed.ns_since(graph.turns[turn].taken) >= first.ns / 2
                };
                let batch = graph
                    .turn_of(first.job)
                    .filter(is_filling)
                    .and_then(|turn| batch_cause(graph, frame, turn, times));
                batch.or(Some(cause(gap_class(graph, first.job))))
            }
        }
    }
}
