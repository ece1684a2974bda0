//! The stacks of the delays that made frames late, beside those of the same stages when on time.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::Serialize;

use crate::model::{NameId, Sample, Tables};
use crate::reason::Period;

/// This many delays are drawn, and the calls that have this share of their time.
const MOST_DELAYS: usize = 20_000;
const LEAST_SHARE: f64 = 0.002;
const MOST_DEPTH: usize = 40;

#[derive(Serialize)]
pub(super) struct Flame<'a> {
    name: &'a str,
    depth: usize,
    /// For one delay, on average. The first is where it starts, after the calls to its left.
    start_ns: u64,
    late_ns: u64,
    on_time_ns: u64,
}

#[derive(Default)]
struct Node {
    /// Late, and on time.
    ns: [f64; 2],
    callees: IndexMap<Option<NameId>, Node, FxBuildHasher>,
}

#[derive(Default)]
pub(super) struct Flames {
    delays: FxHashSet<Period>,
    root: Node,
    /// By stage, how long the delays in it would have taken on time.
    typical_ns: IndexMap<NameId, f64, FxBuildHasher>,
}

impl Flames {
    pub(super) fn add(&mut self, period: Period, tables: &Tables) {
        let mut samples = tables
            .evidence
            .between(period.track, period.from, period.to)
            .filter(|it| it.stack.is_some())
            .peekable();
        if samples.peek().is_some() && self.delays.len() < MOST_DELAYS && self.delays.insert(period)
        {
            samples.for_each(|it| self.root.add(&it, period.stage, [it.ns as f64, 0.0], tables));
            period.stage.inspect(|&stage| {
                *self.typical_ns.entry(stage).or_default() += period.typical_ns as f64
            });
        }
    }

    /// Each call comes before those that it made.
    pub(super) fn finish(mut self, tables: &Tables) -> Vec<Flame<'_>> {
        for (&stage, typical_ns) in &self.typical_ns {
            let samples = tables.evidence.ordinary(Some(stage)).filter(|it| it.stack.is_some());
            let all_ns: f64 = samples.clone().map(|it| it.ns as f64).sum();
            samples.for_each(|it| {
                self.root.add(
                    it,
                    Some(stage),
                    [0.0, typical_ns * it.ns as f64 / all_ns.max(1.0)],
                    tables,
                )
            });
        }
        let (count, least_ns, mut flames) =
            (self.delays.len() as f64, LEAST_SHARE * self.root.ns[0], Vec::new());
        let mut waiting = vec![(None, &self.root, 0usize, 0.0)];
        while let Some((name, node, depth, start_ns)) = waiting.pop() {
            let [start, late_ns, on_time_ns] =
                [start_ns, node.ns[0], node.ns[1]].map(|ns| (ns / count).round() as u64);
            let name = name.map_or("outside the stages", |it| &tables[it]);
            flames.extend(depth.checked_sub(1).map(|depth| Flame {
                name,
                depth,
                start_ns: start,
                late_ns,
                on_time_ns,
            }));
            let mut next_ns = start_ns;
            for (&name, callee) in node.callees.iter().filter(|it| it.1.ns[0] > least_ns) {
                waiting.push((name, callee, depth + 1, next_ns));
                next_ns += callee.ns[0];
            }
        }
        flames
    }
}

impl Node {
    fn add(&mut self, sample: &Sample, stage: Option<NameId>, ns: [f64; 2], tables: &Tables) {
        let calls = tables.evidence.calls(sample.stack);
        // Of the library's calls, only the one that the program made is drawn.
        let last = calls
            .iter()
            .rposition(|it| !it.1.is_library)
            .map_or(calls.len().saturating_sub(1), |at| at + 1);
        let drawn = calls.iter().enumerate().filter(|(at, it)| !it.1.is_library || *at == last);
        let mut node = self;
        for name in
            [stage].into_iter().chain(drawn.map(|(_, it)| Some(it.1.function))).take(MOST_DEPTH)
        {
            node.ns = [0, 1].map(|at| node.ns[at] + ns[at]);
            node = node.callees.entry(name).or_default();
        }
        node.ns = [0, 1].map(|at| node.ns[at] + ns[at]);
    }
}
