//! Names the stage, or the wait, that changes as the latency does.

use std::collections::BTreeMap;

use super::Found;
use super::points::Part;

/// A part's change is at least this share of the latency's, and the other way round. One that
/// changes by much more lies on a branch that frames do not wait for.
const LEAST_SHARE: f64 = 0.6;

/// With its time on each side. `latencies` are those of the sides.
pub(super) fn find(found: &Found, latencies: [u64; 2]) -> Option<(Part, [u64; 2])> {
    let change = |[from, to]: [u64; 2]| to as f64 - from as f64;
    let slow_side = &found.sides[usize::from(latencies[1] > latencies[0])];
    let mut counts = BTreeMap::<Part, usize>::new();
    slow_side.iter().flat_map(|it| &it.parts).for_each(|it| *counts.entry(it.0).or_default() += 1);
    // A part that fewer frames have is 0 at the percentile.
    let least = slow_side.len() as f64 * (1.0 - found.share) / 2.0;
    let common = counts.into_iter().filter(|it| it.1 as f64 >= least);
    let matches = common.filter_map(|(part, _)| {
        let levels = found.levels(|point| point.time_in(part));
        let ratio = change(levels) / change(latencies);
        let likeness = ratio.min(ratio.recip());
        (likeness >= LEAST_SHARE).then_some((part, levels, likeness))
    });
    // An inner stage says more than the one around it.
    let best = matches.max_by(|a, b| a.0.is_inner.cmp(&b.0.is_inner).then(a.2.total_cmp(&b.2)));
    best.map(|(part, levels, _)| (part, levels))
}
