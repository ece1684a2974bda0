//! The figures of the last seconds or minutes, from a monitor's updates.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{RunUpdate, Totals, Update};
use crate::figures::Distribution;
use crate::model::Statistic;

const SLOT_NS: u64 = 500_000_000;
const SLOTS: u64 = Recent::LONGEST.as_nanos() as u64 / SLOT_NS + 1;
/// The runs that have been quiet for longest are forgotten beyond this many, and a slot has this many names of a kind.
const MOST_RUNS: usize = 64;
const MOST_NAMES: usize = 64;
const MOST_MISSED: usize = 1 << 14;

#[derive(Default)]
struct Slot {
    frames: u64,
    late: u64,
    dropped: u64,
    latency: Statistic,
    legs: IndexMap<(String, &'static str), Statistic>,
    stages: IndexMap<String, (u64, usize)>,
    causes: IndexMap<(String, String), u64>,
}

#[derive(Default)]
struct Run {
    slots: BTreeMap<u64, Slot>,
    deadline_ns: Option<u64>,
    has_deadline: bool,
    leg_deadlines_ns: IndexMap<(String, &'static str), Option<u64>>,
    last_end_ns: Option<u64>,
    in_flight: u64,
    stuck: u64,
    /// As in [`RunUpdate`], but in order and apart.
    missed: Vec<(u64, u64)>,
    until_ns: Option<u64>,
    totals: Option<Totals>,
}

#[derive(Default)]
pub struct Recent {
    runs: IndexMap<String, Run>,
    /// For how much of each slot every frame was counted.
    covered_ns: BTreeMap<u64, u64>,
    now_ns: u64,
}

pub struct RunView {
    pub name: String,
    pub deadline_ns: Option<u64>,
    /// Otherwise `late` counts outliers.
    pub has_deadline: bool,
    /// The figures are of all frames since a board started, and not of the window.
    pub is_since_start: bool,
    pub frames: u64,
    pub per_second: Option<f64>,
    pub late: u64,
    pub dropped: u64,
    pub in_flight: u64,
    pub stuck: u64,
    /// Since its last frame ended.
    pub quiet_ns: Option<u64>,
    /// p50, p99 and the greatest.
    pub latency_ns: [Option<u64>; 3],
    /// For each half second: the seconds from now, which are negative, its p50 and its greatest latency.
    pub plot: Vec<(f64, u64, u64)>,
    pub legs: Vec<LegView>,
    /// The busiest first.
    pub stages: Vec<StageView>,
    /// The late frames by stage and reason, the most first.
    pub causes: Vec<((String, String), u64)>,
}

pub struct LegView {
    pub name: String,
    pub kind: &'static str,
    pub deadline_ns: Option<u64>,
    pub times_ns: [Option<u64>; 3],
}

pub struct StageView {
    pub name: String,
    pub workers: usize,
    /// The share of their time that it took.
    pub load: f64,
}

fn slot_of(ns: u64) -> u64 {
    ns.saturating_sub(1) / SLOT_NS
}

/// Adds each of `values` to the statistic of its slot.
fn add_times(
    values: impl Iterator<Item = (u64, u64)>,
    slots: &mut BTreeMap<u64, Slot>,
    mut of: impl FnMut(&mut Slot) -> Option<&mut Statistic>,
) {
    let mut all = BTreeMap::<_, Distribution>::new();
    values.for_each(|(at_ns, ns)| all.entry(slot_of(at_ns)).or_default().add(ns));
    for (slot, mut times) in all {
        if let Some(statistic) = of(slots.entry(slot).or_default()) {
            times.absorb(statistic);
            *statistic = times.statistic([]);
        }
    }
}

/// `None` for a new name where there are enough.
fn capped<K: std::hash::Hash + Eq, V: Default>(all: &mut IndexMap<K, V>, key: K) -> Option<&mut V> {
    (all.len() < MOST_NAMES || all.contains_key(&key)).then(|| all.entry(key).or_default())
}

fn figures<'a>(statistics: impl Iterator<Item = &'a Statistic>) -> [Option<u64>; 3] {
    let mut all = Distribution::default();
    statistics.for_each(|it| all.absorb(it));
    let summary = all.summarise();
    [summary.p50_ns, summary.p99_ns, summary.max_ns]
}

impl Run {
    fn add_missed(&mut self, missed: &[(u64, u64)], from_ns: u64) {
        let all = self.missed.iter().chain(missed).copied().filter(|it| it.1 > from_ns.max(it.0));
        let join = |a: (u64, u64), b: (u64, u64)| {
            if b.0 <= a.1 { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) }
        };
        self.missed = all.sorted().coalesce(join).collect();
        self.missed.drain(..self.missed.len().saturating_sub(MOST_MISSED));
    }

    /// For how long between the two times its frames are not known.
    fn missed_ns(&self, from_ns: u64, to_ns: u64) -> u64 {
        let to_come = self.until_ns.map(|ns| (ns, to_ns));
        let inside = |(from, to): (u64, u64)| to.min(to_ns).saturating_sub(from.max(from_ns));
        self.missed.iter().copied().chain(to_come).map(inside).sum()
    }

    /// Leaves out what ended before `from_ns`, since that may be only the worst of its time.
    fn add(&mut self, update: &RunUpdate, from_ns: u64, to_ns: u64) {
        (self.deadline_ns, self.has_deadline) = (update.deadline_ns, update.has_deadline);
        (self.in_flight, self.stuck) = (update.in_flight, update.stuck);
        (self.until_ns, self.totals) = (update.until_ns, update.totals);
        self.add_missed(&update.missed, from_ns);
        self.last_end_ns = self.last_end_ns.max(update.ended.iter().map(|it| it.at_ns).max());
        let ended = || update.ended.iter().filter(|it| it.at_ns >= from_ns);
        let mut counts = ended().map(|it| slot_of(it.at_ns)).counts();
        update.ended.is_empty().then(|| counts.insert(slot_of(to_ns), 0));
        // Each slot gets its frames' share of the stages' time.
        for (&at, &count) in &counts {
            let slot = self.slots.entry(at).or_default();
            slot.frames += count as u64;
            for (name, &(ns, workers)) in &update.stages {
                let share_ns =
                    (ns as f64 * count.max(1) as f64 / update.ended.len().max(1) as f64) as u64;
                capped(&mut slot.stages, name.clone())
                    .into_iter()
                    .for_each(|it| *it = (it.0 + share_ns, it.1.max(workers)));
            }
        }
        for frame in ended().filter(|it| it.outcome == "dropped") {
            self.slots.entry(slot_of(frame.at_ns)).or_default().dropped += 1;
        }
        add_times(
            ended().filter_map(|it| Some((it.at_ns, it.latency_ns?))),
            &mut self.slots,
            |slot| Some(&mut slot.latency),
        );
        for (key, legs) in &update.legs {
            capped(&mut self.leg_deadlines_ns, key.clone())
                .into_iter()
                .for_each(|it| *it = legs.deadline_ns);
            let times = legs.times_ns.iter().copied().filter(|it| it.0 >= from_ns);
            add_times(times, &mut self.slots, |slot| capped(&mut slot.legs, key.clone()));
        }
    }
}

impl Recent {
    pub const LONGEST: Duration = Duration::from_secs(300);
    pub const SHORTEST_PLOT: Duration = Duration::from_secs(60);

    pub fn add(&mut self, update: &Update) {
        let first_slot = (slot_of(update.to_ns) + 1).saturating_sub(SLOTS);
        let from_ns = update.whole_from_ns.max(first_slot * SLOT_NS);
        let (new_ns, to_ns) = (from_ns.max(self.now_ns), update.to_ns);
        for slot in slot_of(new_ns)..=slot_of(to_ns) {
            *self.covered_ns.entry(slot).or_default() +=
                to_ns.min((slot + 1) * SLOT_NS).saturating_sub(new_ns.max(slot * SLOT_NS));
        }
        self.now_ns = to_ns;
        self.runs.values_mut().for_each(|run| (run.in_flight, run.stuck) = (0, 0));
        update.runs.iter().for_each(|(name, own)| {
            self.runs.entry(name.clone()).or_default().add(own, from_ns, to_ns)
        });
        // A frame that is still open is among the stuck, and counts here once it ends.
        for frame in
            update.late.iter().filter(|it| it.is_final && it.begin_ns + it.age_ns >= from_ns)
        {
            let at = slot_of((frame.begin_ns + frame.age_ns).min(to_ns));
            let slot = self.runs.entry(frame.run.clone()).or_default().slots.entry(at).or_default();
            slot.late += 1;
            capped(&mut slot.causes, (frame.stage.clone(), frame.reason.clone()))
                .into_iter()
                .for_each(|it| *it += 1);
        }
        self.covered_ns = self.covered_ns.split_off(&first_slot);
        self.runs.values_mut().for_each(|run| run.slots = run.slots.split_off(&first_slot));
        if self.runs.len() > MOST_RUNS {
            self.runs.sort_by_cached_key(|_, run| Reverse((run.in_flight > 0, run.last_end_ns)));
            self.runs.truncate(MOST_RUNS);
        }
    }

    fn first_slot(&self, window: Duration) -> u64 {
        self.now_ns.saturating_sub(window.as_nanos() as u64) / SLOT_NS
    }

    /// For how much of the last `window` it has every frame.
    pub fn covered_ns(&self, window: Duration) -> u64 {
        self.covered_ns.range(self.first_slot(window)..).map(|it| it.1).sum()
    }

    /// Each run in the last `window`: those with frames first, and by name.
    pub fn runs(&self, window: Duration) -> Vec<RunView> {
        let (first, covered_ns) = (self.first_slot(window), self.covered_ns(window));
        let view = |(name, run): (&String, &Run)| {
            let covered_ns = covered_ns.saturating_sub(run.missed_ns(first * SLOT_NS, self.now_ns));
            let slots = || run.slots.range(first..).map(|it| it.1);
            let (frames, mut stages, mut causes) = (
                slots().map(|it| it.frames).sum(),
                IndexMap::<_, (u64, usize)>::new(),
                IndexMap::new(),
            );
            for (name, (ns, workers)) in slots().flat_map(|it| &it.stages) {
                let sum = stages.entry(name).or_default();
                *sum = (sum.0 + ns, sum.1.max(*workers));
            }
            slots()
                .flat_map(|it| &it.causes)
                .for_each(|(key, count)| *causes.entry(key.clone()).or_insert(0) += count);
            let stages = stages.into_iter().map(|(name, (ns, workers))| StageView {
                name: name.clone(),
                workers,
                load: (ns as f64 / (covered_ns.max(1) * workers as u64) as f64).min(1.0),
            });
            let point = |(&at, slot): (&u64, &Slot)| {
                let [p50_ns, _, max_ns] = figures([&slot.latency].into_iter());
                Some((
                    self.now_ns.saturating_sub((at + 1) * SLOT_NS) as f64 / -1e9,
                    p50_ns?,
                    max_ns?,
                ))
            };
            let leg = |(key, &deadline_ns): (&(String, &'static str), _)| LegView {
                name: key.0.clone(),
                kind: key.1,
                deadline_ns,
                times_ns: figures(slots().filter_map(|it| it.legs.get(key))),
            };
            let totals = run.totals.unwrap_or_else(|| Totals {
                frames,
                late: slots().map(|it| it.late).sum(),
                dropped: slots().map(|it| it.dropped).sum(),
                per_second: (covered_ns > 0).then(|| frames as f64 * 1e9 / covered_ns as f64),
                latency_ns: figures(slots().map(|it| &it.latency)),
            });
            RunView {
                name: name.clone(),
                deadline_ns: run.deadline_ns,
                has_deadline: run.has_deadline,
                is_since_start: run.totals.is_some(),
                frames: totals.frames,
                per_second: totals.per_second,
                late: totals.late,
                dropped: totals.dropped,
                in_flight: run.in_flight,
                stuck: run.stuck,
                quiet_ns: run.last_end_ns.map(|ns| self.now_ns.saturating_sub(ns)),
                latency_ns: totals.latency_ns,
                plot: run
                    .slots
                    .range(self.first_slot(window.max(Self::SHORTEST_PLOT))..)
                    .filter_map(point)
                    .collect(),
                legs: run.leg_deadlines_ns.iter().map(leg).collect(),
                stages: stages.sorted_by(|a, b| b.load.total_cmp(&a.load)).collect(),
                causes: causes.into_iter().sorted_by_key(|it| Reverse(it.1)).collect(),
            }
        };
        self.runs
            .iter()
            .map(view)
            .sorted_by_key(|it| (it.frames + it.in_flight == 0, it.name.clone()))
            .collect()
    }
}
