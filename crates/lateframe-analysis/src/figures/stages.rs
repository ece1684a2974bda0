//! Time by stage, and the wait before each, over the frames that are not set apart.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::distribution::{Distribution, Summary};
use crate::frames::Frame;
use crate::model::units::printable;
use crate::model::{Aggregate, DomainId, FrameStep, NameId, Subject, Tables};

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct StageRow {
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
    pub(crate) wait: WaitRow,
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

#[derive(Default)]
struct Stage {
    time: Distribution,
    wait: Distribution,
    inferred: u64,
    resource: Option<NameId>,
    /// The sum of its starts, each from its frame's begin, which puts the stages in order.
    offsets_ns: u128,
}

#[derive(Default)]
pub(crate) struct Stages {
    stages: FxHashMap<(NameId, DomainId), Stage>,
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
            let stage = self.stages.entry((visit.name, visit.domain)).or_default();
            stage.time.add(visit.end.ns_since(visit.start));
            stage.offsets_ns +=
                u128::from(visit.start.ns_since(frame.begin.unwrap_or(first.start)));
            if let Some(wait) = wait.filter(|_| !frame.is_remnant(tables)) {
                stage.wait.add(wait.ns);
                stage.inferred += u64::from(!wait.is_recorded);
                stage.resource = wait.resource.or(stage.resource);
            }
        }
    }

    pub(crate) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        match *subject {
            Subject::Stage { name, domain } if statistic.count > 0 => {
                let stage = self.stages.entry((name, domain)).or_default();
                stage.time.absorb(statistic);
                stage.offsets_ns =
                    stage.offsets_ns.saturating_add_signed((statistic.sum(0) as i64).into());
            }
            Subject::Wait { name, domain, resource } if statistic.count > 0 => {
                let stage = self.stages.entry((name, domain)).or_default();
                stage.wait.absorb(statistic);
                stage.inferred = stage.inferred.wrapping_add(statistic.sum(0));
                stage.resource = stage.resource.or(resource);
            }
            _ => {}
        }
    }

    pub(crate) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.stages.iter().flat_map(|(&(name, domain), stage)| {
            let offsets_ns = stage.offsets_ns.min(i64::MAX as u128) as u64;
            [
                (Subject::Stage { name, domain }, stage.time.statistic([offsets_ns])),
                (
                    Subject::Wait { name, domain, resource: stage.resource },
                    stage.wait.statistic([stage.inferred]),
                ),
            ]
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

    /// In the order in which a frame meets them.
    pub(crate) fn finish(self, tables: &Tables) -> Vec<StageRow> {
        let mut stages: Vec<_> = self.stages.into_iter().collect();
        stages.sort_by_key(|(key, stage)| {
            (stage.offsets_ns / u128::from(stage.time.count().max(1)), *key)
        });
        let row = |((name, domain), mut stage): ((NameId, DomainId), Stage)| StageRow {
            name: tables[name].into(),
            domain: tables[domain].into(),
            count: stage.time.count(),
            total_ns: stage.time.total_ns(),
            time: stage.time.summarise(),
            wait: WaitRow {
                count: stage.wait.count(),
                inferred: stage.inferred,
                resource: stage.resource.map(|name| tables[name].into()),
                total_ns: stage.wait.total_ns(),
                time: stage.wait.summarise(),
                times: stage.wait,
            },
            times: stage.time,
        };
        stages.into_iter().map(row).collect()
    }
}
