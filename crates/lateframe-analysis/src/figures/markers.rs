//! Markers, by name.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Aggregate, Marker, NameId, Statistic, Subject, Tables};

#[derive(Debug, Serialize)]
pub(crate) struct MarkerRow {
    pub(crate) name: String,
    pub(crate) count: u64,
}

#[derive(Default)]
pub(super) struct Markers(BTreeMap<NameId, u64>);

impl Markers {
    pub(super) fn add(&mut self, marker: &Marker) {
        *self.0.entry(marker.name).or_default() += 1;
    }

    pub(super) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        if let Subject::Marker(name) = *subject {
            let all = self.0.entry(name).or_default();
            *all = all.saturating_add(statistic.count);
        }
    }

    pub(super) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.0.iter().map(|(&name, &count)| (Subject::Marker(name), Statistic::counting(count)))
    }

    pub(super) fn finish(self, tables: &Tables) -> Vec<MarkerRow> {
        let row = |(name, count): (NameId, u64)| MarkerRow { name: tables[name].into(), count };
        self.0.into_iter().map(row).collect()
    }
}
