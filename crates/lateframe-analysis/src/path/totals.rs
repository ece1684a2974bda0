//! Adds steps up into parts, and sets each beside its typical time.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::off_cpu;
use super::part::Part;
use super::walk::walk;
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::Kind;
use crate::window::FrameNo;

/// A step for all that the frame's spans did, in every branch.
pub(crate) fn work_steps<'a>(graph: &'a Graph, frame: FrameNo) -> impl Iterator<Item = Part> + 'a {
    graph.work_of(frame).flat_map(move |activity| {
        let job = graph.activities[activity].job;
        graph.pieces(activity).map(move |piece| Part::running(&piece, job))
    })
}

/// Those of the frame's path, which sum to its latency.
pub(crate) fn parts(graph: &Graph, baseline: &Baseline, frame: FrameNo) -> Vec<Part> {
    add_up(graph, baseline, frame, &walk(graph, frame), work_steps(graph, frame))
}

/// `steps` are some of the frame's, and `work` has all that their spans did for it. The parts are in the order in which each first came.
pub(crate) fn add_up(
    graph: &Graph,
    baseline: &Baseline,
    frame: FrameNo,
    steps: &[Part],
    work: impl Iterator<Item = Part>,
) -> Vec<Part> {
    let mut sums = IndexMap::<_, (Part, u64), FxBuildHasher>::default();
    for step in steps {
        let behind = step.ahead.map(|ahead| (ahead.frame, ahead.how as u8));
        let (sum, longest_ns) = sums
            .entry((step.key(), behind))
            .or_insert((Part { ns: 0, queued_ns: 0, calls: 0, ..*step }, 0));
        // A part is known by the job of its longest step.
        let known = if step.ns > *longest_ns { step } else { &*sum };
        *longest_ns = step.ns.max(*longest_ns);
        *sum = Part {
            ns: sum.ns.saturating_add(step.ns),
            queued_ns: sum.queued_ns + step.queued_ns,
            calls: sum.calls + step.calls,
            has_children: sum.has_children || step.has_children,
            ..*known
        };
    }
    let mut whole = FxHashMap::<_, (u64, u64)>::default();
    for step in work {
        let (ns, calls) = whole.entry(step.key()).or_default();
        (*ns, *calls) = (ns.saturating_add(step.ns), *calls + step.calls);
    }

    let (run, mut last_queue) = (graph.window.frame(frame).id.run, None);
    let mut parts: Vec<_> = sums.into_values().map(|it| it.0).collect();
    for part in &mut parts {
        if let Some((stage, name)) = part.stage.zip(part.name).filter(|_| part.kind == Kind::Run) {
            let [ns, calls] = [Measured::Span, Measured::Calls]
                .map(|what| baseline.median(run, what(stage, name)));
            // The steps may have only some of a span's calls, or only some of the time of one.
            let (all_ns, all_calls) = whole[&part.key()];
            (part.typical_ns, part.typical_calls) = match (1..all_calls).contains(&part.calls) {
                true => (
                    (ns as f64 * part.calls as f64 / calls.max(part.calls) as f64) as u64,
                    part.calls.min(calls),
                ),
                false => (ns.saturating_sub(all_ns.saturating_sub(part.ns)), calls),
            };
        // Of several frames ahead, the first stands beside the whole of the typical queue.
        } else if part.ahead.is_none() || last_queue.replace(part.stage) != Some(part.stage) {
            let (kind, stage, name) = part.key();
            part.typical_ns = baseline.median(run, Measured::Wait(kind, stage, name));
        }
    }
    off_cpu::carve(graph, baseline, run, steps, &mut parts);
    parts
}
