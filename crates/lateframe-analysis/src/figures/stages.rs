//! Time by run and stage, the wait before each and the sizes of its batches, over the frames that are not set apart.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::distribution::{Distribution, Summary};
use crate::frames::Frame;
use crate::model::units::printable;
use crate::model::{Aggregate, DomainId, FrameStep, NameId, RunId, Subject, Tables};

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct StageRow {
    /// `None` where it is of several.
    pub(crate) run: Option<String>,
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
    pub(crate) wait: WaitRow,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) batches: Option<BatchRow>,
    #[serde(skip)]
    pub(crate) times: Distribution,
}

#[derive(Debug, Serialize)]
pub(crate) struct WaitRow {
    pub(crate) count: u64,
    pub(crate) inferred: u64,
    pub(crate) resource: Option<String>,
    pub(crate) total_ns: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
    #[serde(skip)]
    pub(crate) times: Distribution,
}

#[derive(Debug, Serialize)]
pub(crate) struct BatchRow {
    pub(crate) count: u64,
    pub(crate) size: Sizes,
    pub(crate) fill: Summary,
}

#[derive(Debug, Serialize)]
pub(crate) struct Sizes {
    pub(crate) min: Option<u64>,
    pub(crate) mean: f64,
    pub(crate) p50: Option<u64>,
    pub(crate) max: Option<u64>,
}

/// An older trace's statistics do not say which run they are of.
type Key = (Option<RunId>, NameId, DomainId);

#[derive(Clone, Default)]
struct Stage {
    time: Distribution,
    wait: Distribution,
    inferred: u64,
    resource: Option<NameId>,
    /// The size of each batch, and of each frame's wait the part for which the worker was idle.
    sizes: Distribution,
    fill: Distribution,
    /// The sum of its starts, each from its frame's begin, which puts the stages in order.
    offsets_ns: u128,
}

#[derive(Default)]
pub(crate) struct Stages {
    stages: FxHashMap<Key, Stage>,
    /// Whether each stage that a finished frame was said to be ready for ever followed.
    awaited: BTreeMap<NameId, bool>,
}

impl Stages {
    pub(crate) fn add(&mut self, frame: &Frame, tables: &Tables) {
        for event in
            frame.events.iter().filter(|_| frame.is_finished() && frame.lifetime().is_some())
        {
            if let FrameStep::Ready { stage, .. } = event.step {
                let followed = self.awaited.entry(stage).or_default();
                *followed = *followed || frame.visits.iter().any(|visit| visit.name == stage);
            }
        }
        let Some(first) = frame.visits.first().filter(|_| !frame.is_apart()) else { return };
        for (visit, wait) in frame.waits() {
            let stage =
                self.stages.entry((Some(frame.id.run), visit.name, visit.domain)).or_default();
            stage.time.add(visit.end.ns_since(visit.start));
            visit.is_first.then(|| stage.sizes.add(visit.batch_size.into()));
            stage.offsets_ns +=
                u128::from(visit.start.ns_since(frame.begin.unwrap_or(first.start)));
            if let Some(wait) = wait.filter(|_| !frame.is_remnant(tables)) {
                stage.wait.add(wait.ns);
                stage.fill.add(wait.ns.min(visit.idle_ns));
                stage.inferred += u64::from(!wait.is_recorded);
                stage.resource = wait.resource.or(stage.resource);
            }
        }
    }

    pub(crate) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        match *subject {
            Subject::Stage { run, name, domain } if statistic.count > 0 => {
                let stage = self.stages.entry((run, name, domain)).or_default();
                stage.time.absorb(statistic);
                stage.offsets_ns =
                    stage.offsets_ns.saturating_add_signed((statistic.sum(0) as i64).into());
            }
            Subject::Wait { run, name, domain, resource } if statistic.count > 0 => {
                let stage = self.stages.entry((run, name, domain)).or_default();
                stage.wait.absorb(statistic);
                stage.inferred = stage.inferred.wrapping_add(statistic.sum(0));
                stage.resource = stage.resource.or(resource);
            }
            Subject::BatchSize { run, name, domain } => {
                self.stages.entry((Some(run), name, domain)).or_default().sizes.absorb(statistic)
            }
            Subject::BatchFill { run, name, domain } => {
                self.stages.entry((Some(run), name, domain)).or_default().fill.absorb(statistic)
            }
            _ => {}
        }
    }

    pub(crate) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.stages.iter().flat_map(|(&(run, name, domain), stage)| {
            let offsets_ns = stage.offsets_ns.min(i64::MAX as u128) as u64;
            let batches = run.filter(|_| stage.is_batched()).map(|run| {
                [
                    (Subject::BatchSize { run, name, domain }, stage.sizes.statistic([])),
                    (Subject::BatchFill { run, name, domain }, stage.fill.statistic([])),
                ]
            });
            [
                (Subject::Stage { run, name, domain }, stage.time.statistic([offsets_ns])),
                (
                    Subject::Wait { run, name, domain, resource: stage.resource },
                    stage.wait.statistic([stage.inferred]),
                ),
            ]
            .into_iter()
            .chain(batches.into_iter().flatten())
        })
    }

    /// A warning for each name in `ready_for` that no stage has, which is most likely misspelt.
    pub(crate) fn stray_waits(&self, tables: &Tables) -> Vec<String> {
        let stray = self.awaited.iter().filter(|(_, followed)| !**followed).take(5);
        let name = |name: &NameId| printable(&tables[*name]);
        stray
            .map(|(it, _)| format!("frames were ready for \"{}\", but met no such stage", name(it)))
            .collect()
    }

    /// By the name of the run, and then over all runs if that differs.
    pub(crate) fn finish(self, tables: &Tables) -> (Vec<StageRow>, Option<Vec<StageRow>>) {
        let mut stages: Vec<_> = self.stages.into_iter().collect();
        stages.sort_unstable_by_key(|it| it.0);
        // Each run is counted with the first of its name.
        let mut firsts = FxHashMap::default();
        for ((run, ..), _) in &mut stages {
            *run = run.map(|run| *firsts.entry(&tables[run].name).or_insert(run));
        }
        let only = firsts.values().next().copied().filter(|_| firsts.len() == 1);
        if only.is_some() || stages.iter().any(|it| it.0.0.is_none()) {
            return (rows(stages, |_| only, tables), None);
        }
        let pooled = rows(stages.clone(), |_| None, tables);
        (rows(stages, |run| run, tables), Some(pooled))
    }
}

/// Those that `run_of` gives one run are added up. They are by run, in the order in which a frame meets them.
fn rows(
    stages: Vec<(Key, Stage)>,
    run_of: impl Fn(Option<RunId>) -> Option<RunId>,
    tables: &Tables,
) -> Vec<StageRow> {
    let mut sums = FxHashMap::<Key, Stage>::default();
    for ((run, name, domain), stage) in stages {
        match sums.entry((run_of(run), name, domain)) {
            Entry::Occupied(sum) => sum.into_mut().merge(&stage),
            Entry::Vacant(place) => _ = place.insert(stage),
        }
    }
    let mut stages: Vec<_> = sums.into_iter().collect();
    stages.sort_by_key(|(key, stage)| {
        (key.0, stage.offsets_ns / u128::from(stage.time.count().max(1)), *key)
    });
    stages.into_iter().map(|(key, stage)| stage.finish(key, tables)).collect()
}

impl Stage {
    fn is_batched(&self) -> bool {
        self.sizes.max_ns() > Some(1)
    }

    fn merge(&mut self, other: &Self) {
        for (own, other) in [
            (&mut self.time, &other.time),
            (&mut self.wait, &other.wait),
            (&mut self.sizes, &other.sizes),
            (&mut self.fill, &other.fill),
        ] {
            own.merge(other);
        }
        self.inferred = self.inferred.wrapping_add(other.inferred);
        self.offsets_ns = self.offsets_ns.saturating_add(other.offsets_ns);
        self.resource = other.resource.or(self.resource);
    }

    fn finish(mut self, (run, name, domain): Key, tables: &Tables) -> StageRow {
        let batches = self.is_batched().then(|| {
            let (count, sizes) = (self.sizes.count(), self.sizes.summarise());
            let mean = self.sizes.total_ns() as f64 / count as f64;
            BatchRow {
                count,
                size: Sizes { min: sizes.min_ns, mean, p50: sizes.p50_ns, max: sizes.max_ns },
                fill: self.fill.summarise(),
            }
        });
        StageRow {
            run: run.map(|run| tables[run].name.clone()),
            name: tables[name].into(),
            domain: tables[domain].into(),
            count: self.time.count(),
            total_ns: self.time.total_ns(),
            time: self.time.summarise(),
            wait: WaitRow {
                count: self.wait.count(),
                inferred: self.inferred,
                resource: self.resource.map(|name| tables[name].into()),
                total_ns: self.wait.total_ns(),
                time: self.wait.summarise(),
                times: self.wait,
            },
            batches,
            times: self.time,
        }
    }
}
