//! Counters and markers, by name.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Counter, Marker, NameId, Tables};

#[derive(Debug, Serialize)]
pub(crate) struct CounterRow {
    pub(crate) name: String,
    pub(crate) count: u64,
    pub(crate) min: f64,
    /// Over the samples, whatever the time between them.
    pub(crate) mean: f64,
    pub(crate) max: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct MarkerRow {
    pub(crate) name: String,
    pub(crate) count: u64,
}

#[derive(Default)]
pub(super) struct Instants {
    counters: BTreeMap<NameId, CounterRow>,
    markers: BTreeMap<NameId, u64>,
}

impl Instants {
    pub(super) fn add_counter(&mut self, counter: &Counter, tables: &Tables) {
        let Some(value) = counter.value.number() else { return };
        let row = self.counters.entry(counter.name).or_insert_with(|| CounterRow {
            name: tables[counter.name].into(),
            count: 0,
            min: value,
            mean: 0.0,
            max: value,
        });
        row.count += 1;
        row.mean += value / row.count as f64 - row.mean / row.count as f64;
        (row.min, row.max) = (row.min.min(value), row.max.max(value));
    }

    pub(super) fn add_marker(&mut self, marker: &Marker) {
        *self.markers.entry(marker.name).or_default() += 1;
    }

    pub(super) fn finish(self, tables: &Tables) -> (Vec<CounterRow>, Vec<MarkerRow>) {
        let marker = |(name, count): (NameId, u64)| MarkerRow { name: tables[name].into(), count };
        (self.counters.into_values().collect(), self.markers.into_iter().map(marker).collect())
    }
}
