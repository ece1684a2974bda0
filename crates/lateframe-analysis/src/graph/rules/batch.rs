//! A stage that serves several frames at once starts when its batch is full, or when it has waited
//! for as long as its other short batches did.

use itertools::Itertools;

use crate::graph::draft::quartile;
use crate::graph::structure::{BatchTurn, Batching, Graph, Turn, TurnId};

/// A stage whose batches were all full is taken to wait this many times as long as it ever had to.
const PATIENCE: i64 = 4;
/// The time that a further frame adds is taken from this many sizes.
const SIZES: usize = 64;
/// A stage waits for its batch to fill if it is idle for this part of a batch's time before it.
const FILL_PART: i64 = 5;
const OFTEN_PART: usize = 10;

pub(in crate::graph) fn learn(graph: &mut Graph) {
    let window = &graph.window;
    let batched = window.batched_names();
    let turns = graph.turns.iter().enumerate().filter(|(_, turn)| {
        window[turn.job].is_recorded()
            && window[turn.job].frame.is_some()
            && batched.contains(&window[turn.job].name)
    });
    let key = |(id, turn): (TurnId, &Turn)| {
        (window[turn.job].name, turn.queue, turn.start, turn.lead, turn.queued, id)
    };
    let all: Vec<_> = turns.map(key).sorted().collect();
    for stage in all.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let batches =
            stage.chunk_by(|a, b| a.3 == b.3).map(|same| same.iter().map(|it| it.5).collect());
        let batches: Vec<Vec<TurnId>> = batches.collect();
        let (batching, id) = (policy(graph, &batches), graph.batchings.len());
        let cap = if has_cap(graph, &batches, &batching) { batching.most } else { usize::MAX };
        for (at, members) in batches.iter().enumerate() {
            let last_in = members[members.len() - 1];
            let (lead_id, last_queued) = (graph.turns[last_in].lead, graph.turns[last_in].queued);
            let (lead, size) = (&graph.turns[lead_id], size(graph, members));
            let (timeout, earliest) =
                (batching.timeout(lead.queued, lead.taken), last_queued.max(lead.taken));
            let latest = (lead.start + -lead.other_work_ns).max(earliest);
            let is_full = size == cap;
            let closed = if is_full { earliest } else { timeout.clamp(earliest, latest) };
            let leaves_some =
                batches.get(at + 1).is_some_and(|next| graph.turns[next[0]].queued <= closed);
            let own = BatchTurn {
                batching: id,
                limit: if is_full || leaves_some { members.len() } else { cap },
                extra_fill_ns: if is_full { (closed - timeout).max(0) } else { closed - timeout },
                last_in,
            };
            let (taken, tail_ns) = (lead.taken, lead.freed - lead.passed);
            for &member in members {
                let turn = &mut graph.turns[member];
                let other = BatchTurn { limit: cap, extra_fill_ns: 0, ..own };
                turn.batch = Some(if member == lead_id { own } else { other });
                (turn.taken, turn.closed, turn.freed) = (taken, closed, turn.passed + tail_ns);
            }
        }
        graph.batchings.push(batching);
    }
}

fn size(graph: &Graph, members: &[TurnId]) -> usize {
    graph.window[graph.turns[members[0]].job].batch.map_or(1, |(_, size)| size as usize)
}

/// The largest batch shows a limit if it left a frame waiting, came often, or cut short a wait to fill.
/// A continuous batcher that never met its limit shows none.
fn has_cap(graph: &Graph, batches: &[Vec<TurnId>], batching: &Batching) -> bool {
    let is_largest = |batch: &&Vec<TurnId>| size(graph, batch) == batching.most;
    let leaves_some = |two: &[Vec<TurnId>]| {
        is_largest(&&two[0]) && graph.turns[two[1][0]].queued < graph.turns[two[0][0]].taken
    };
    batching.from_queued_ns.max(batching.from_taken_ns) > batching.ns(1) / FILL_PART
        || batches.iter().filter(is_largest).count() * OFTEN_PART >= batches.len()
        || batches.windows(2).any(leaves_some)
}

fn policy(graph: &Graph, batches: &[Vec<TurnId>]) -> Batching {
    let leads =
        || batches.iter().map(|it| (size(graph, it), &graph.turns[graph.turns[it[0]].lead]));
    let most = leads().map(|it| it.0).max().unwrap_or(1);
    let short = || leads().filter(|it| it.0 < most).map(|it| it.1);
    let low = |mut all: Vec<i64>| quartile(&mut all, 1, 1);
    let on_idle_worker =
        low(short().filter(|it| it.taken == it.queued).map(|it| it.start - it.queued).collect());
    let longest_fill_ns = batches
        .iter()
        .map(|it| graph.turns[it[it.len() - 1]].queued - graph.turns[it[0]].queued)
        .max();
    let when_full =
        longest_fill_ns.filter(|_| short().next().is_none()).map(|ns| ns.saturating_mul(PATIENCE));
    let from_queued_ns = on_idle_worker.or(when_full).unwrap_or(0);
    let overdue = short().filter(|it| it.taken - it.queued > from_queued_ns);
    let from_taken_ns = low(overdue.map(|it| it.start - it.taken).collect()).unwrap_or(0);

    // Theil and Sen's line, which one slow batch does not bend, through each size's median.
    let times: Vec<_> =
        leads().map(|(size, lead)| (size as i64, lead.end - lead.start)).sorted().collect();
    let sizes: Vec<_> =
        times.chunk_by(|a, b| a.0 == b.0).map(|same| same[(same.len() - 1) / 2]).collect();
    let pairs = sizes.iter().step_by(sizes.len().div_ceil(SIZES)).array_combinations();
    let mut slopes: Vec<_> =
        pairs.map(|[small, large]| (large.1 - small.1) / (large.0 - small.0)).collect();
    let each_ns = quartile(&mut slopes, 2, 1).unwrap_or(0).clamp(0, sizes[0].1.max(0) / sizes[0].0);
    let mut rests: Vec<_> =
        times.iter().map(|(size, ns)| ns - each_ns.saturating_mul(*size)).collect();
    Batching {
        most,
        from_queued_ns,
        from_taken_ns,
        fixed_ns: quartile(&mut rests, 2, 1).unwrap_or(0),
        each_ns,
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::{Example, MS};

    #[test]
    fn the_timeout_and_the_cost_of_a_frame_come_from_the_batches() {
        // Two frames that come 100 ms apart fill a batch. One that comes alone waits for 300 ms.
        let example = Example::of(30, |frame| match frame.id % 3 {
            0 => frame.begins(900).batch("net", 0, 1000, 1070),
            1 => frame.ends(70),
            _ => _ = frame.stage("net", 0, 300, 350),
        });
        example.with_graph(|graph| {
            let found = &graph.batchings[0];
            assert_eq!((found.most, found.from_queued_ns), (2, 300 * MS));
            assert_eq!((found.fixed_ns, found.each_ns), (30 * MS, 20 * MS));
        });
        assert_eq!(example.path(3), ["batch 100", "net 70"]);
    }

    #[test]
    fn a_batch_that_was_large_once_and_left_nothing_waiting_shows_no_limit() {
        let example = Example::of(30, |frame| match frame.id {
            10 => frame.begins(1000).batch("net", 0, 1000, 1060),
            11 => frame.ends(60),
            _ => _ = frame.stage("net", 0, 0, 50),
        });
        example.with_graph(|graph| assert_eq!(graph.turns[0].batch.unwrap().limit, usize::MAX));
    }
}
