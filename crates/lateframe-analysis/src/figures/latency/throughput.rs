//! How many frames finish in a second, over the whole of a run or over a trace's last stretch.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::tally::Tally;
use crate::frames::covered_apart_ns;
use crate::model::{RunId, Tables, Time};

/// The part of a last stretch in which a service should have been finishing frames.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    /// `None` where it finished none before the stretch, so that its time starts at its first finish.
    from: Option<Time>,
    until: Time,
}

/// For each service that no later one of its name has taken over from. `whole` has every frame.
pub(super) fn stretches(
    whole: &BTreeMap<RunId, Tally>,
    tables: &Tables,
) -> BTreeMap<RunId, Stretch> {
    let mut finishes = BTreeMap::<RunId, Option<(Time, Time)>>::new();
    for (&run, tally) in whole {
        let all = finishes.entry(tables[run].service).or_default();
        *all =
            all.iter().copied().chain(tally.finishes).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
    let name = |run: RunId| (tables.timeline_of(run), &*tables[run].name);
    let mut latest_starts = FxHashMap::<_, Option<Time>>::default();
    for (&run, own) in &finishes {
        let latest = latest_starts.entry(name(run)).or_default();
        *latest = own.map(|it| it.0).max(*latest);
    }
    let current =
        finishes.into_iter().filter(|it| latest_starts[&name(it.0)] <= it.1.map(|it| it.1));
    let stretches = current.filter_map(|(run, own)| {
        let source = tables.source_of(run);
        let was_going = own.is_some_and(|it| it.0.max(source.whole_from) < source.since);
        Some((run, Stretch { from: was_going.then_some(source.since), until: source.until? }))
    });
    stretches.collect()
}

/// The runs' finishes, over the time in which any of them was finishing frames or should have been.
/// A finish that starts a run's time is not counted.
pub(super) fn throughput_hz<'a>(
    runs: impl Iterator<Item = (&'a RunId, &'a Tally)> + Clone,
    stretches: &BTreeMap<RunId, Stretch>,
    tables: &Tables,
) -> Option<f64> {
    let each = runs.filter_map(|(&id, run)| {
        let (stretch, after_first) =
            (stretches.get(&tables[id].service), run.finished().saturating_sub(1));
        let (finishes, from, until) = match stretch.copied() {
            Some(Stretch { from: Some(from), until }) => (run.finished(), from, until),
            Some(Stretch { from: None, until }) => (after_first, run.finishes?.0, until),
            None => (after_first, run.finishes?.0, run.finishes?.1),
        };
        Some((finishes as f64, (tables[id].source, from, until)))
    });
    let finishes: f64 = each.clone().map(|it| it.0).sum();
    Some(covered_apart_ns(each.map(|it| it.1), tables))
        .filter(|&ns| ns > 0)
        .map(|ns| finishes * 1e9 / ns as f64)
}
