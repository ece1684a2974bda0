//! Finds what went at its usual speed and may still have made frames late: a batch that was slow to
//! fill, and another run's work that comes only now and then.

use rustc_hash::FxHashMap;

use super::candidate::{BatchFill, Candidate, Cause, least_ns};
use crate::baseline::{Baseline, Measured};
use crate::graph::{Graph, Slot, TurnId};
use crate::model::{Class, Kind, Scope};
use crate::replay::Edit;
use crate::window::FrameNo;

/// A run comes now and then if it has at most one in this many of a queue's turns.
const RARE_TURNS: usize = 4;

pub(super) fn batch_cause(
    graph: &Graph,
    frame: FrameNo,
    turn: TurnId,
    times: [u64; 2],
) -> Option<Cause> {
    let (id, batch) = (graph.turns[turn].job, graph.turns[turn].batch?);
    let class =
        Class { scope: Scope::Batch, ..Class::new(Kind::Gap, None, Some(graph.window[id].stage)) };
    let fill = BatchFill {
        size: graph.window[id].batch.map_or(1, |it| it.1 as usize),
        most: graph.batchings[batch.batching].most,
        resource: graph.arrivals[id].said.and_then(|ready| ready.resource),
    };
    Some(Cause { batch: Some(fill), ..Cause::new(graph, class, frame, id, times) })
}

pub(super) fn slow_batches(graph: &Graph, baseline: &Baseline) -> Vec<Candidate> {
    let candidate = |id: TurnId| {
        let (turn, job) = (&graph.turns[id], &graph.window[graph.turns[id].job]);
        let (batch, frame) = turn.batch.zip(job.frame).filter(|_| turn.lead == id)?;
        let usual_ns =
            baseline.median(graph.window.frame(frame).id.run, Measured::BatchFill(job.name));
        let ns = Some((turn.closed - turn.taken) - usual_ns as i64)
            .filter(|&ns| ns > least_ns(graph, baseline, frame))?;
        let timeout =
            graph.batchings[batch.batching].timeout(turn.queued, turn.taken) + batch.extra_fill_ns;
        let edit = Edit { slot: Slot::Fill(id), ns: timeout - (turn.closed + -ns) };
        let cause = batch_cause(graph, frame, id, [turn.closed.ns_since(turn.taken), usual_ns])?;
        Some(Candidate::new(cause, vec![edit], ns, (turn.taken, turn.closed)))
    };
    (0..graph.turns.len()).filter_map(candidate).collect()
}

pub(super) fn other_runs(graph: &Graph) -> Vec<Candidate> {
    let window = &graph.window;
    let turns = graph.worker_turns.iter().flatten().map(|&turn| &graph.turns[turn]);
    let turns = turns.filter_map(|turn| Some((turn, window[turn.job].frame?)));
    let (mut of_runs, mut of_queues) =
        (FxHashMap::<_, usize>::default(), vec![0; graph.queues.len()]);
    for (turn, frame) in turns.clone() {
        *of_runs
            .entry((turn.queue, window.frame(frame).id.run, window[turn.job].name))
            .or_default() += 1;
        of_queues[turn.queue] += 1;
    }
    let has_other_run = |queue, run| of_runs.keys().take(64).any(|it| it.0 == queue && it.1 != run);
    let candidate = |(turn, frame): (&crate::graph::Turn, FrameNo)| {
        let (job, run) = (&window[turn.job], window.frame(frame).id.run);
        let is_rare = of_runs[&(turn.queue, run, job.name)] * RARE_TURNS <= of_queues[turn.queue];
        (is_rare && has_other_run(turn.queue, run)).then_some(())?;
        let edits =
            graph.activities_of(turn.job).map(|it| Edit { slot: Slot::Work(it), ns: i64::MAX });
        let cause = Cause::new(
            graph,
            Class::new(Kind::OtherWork, Some(job.name), None),
            frame,
            turn.job,
            [job.ns() as u64, 0],
        );
        Some(Candidate {
            spares: Some(run),
            ..Candidate::new(cause, edits.collect(), job.ns(), (job.start, job.end))
        })
    };
    turns.filter_map(candidate).collect()
}
