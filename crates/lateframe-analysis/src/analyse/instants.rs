//! Counters and markers, by name.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Counter, Marker, NameId, StandIn, Statistic, Subject, Tables};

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
        if let Some(value) = counter.value.number() {
            self.add_samples(counter.name, 1, [value; 3], tables);
        }
    }

    fn add_samples(
        &mut self,
        name: NameId,
        count: u64,
        [min, mean, max]: [f64; 3],
        tables: &Tables,
    ) {
        let new = || CounterRow { name: tables[name].into(), count: 0, min, mean: 0.0, max };
        let row = self.counters.entry(name).or_insert_with(new);
        row.count = row.count.saturating_add(count);
        let share = count as f64 / row.count as f64;
        row.mean += mean * share - row.mean * share;
        (row.min, row.max) = (row.min.min(min), row.max.max(max));
    }

    pub(super) fn absorb(&mut self, (subject, statistic): &StandIn, tables: &Tables) {
        let Statistic { count, total, min, max, .. } = *statistic;
        match *subject {
            Subject::Counter(name) if count > 0 => {
                let [min, total, max] = [min, total, max].map(f64::from_bits);
                self.add_samples(name, count, [min, total / count as f64, max], tables);
            }
            Subject::Marker(name) => {
                let all = self.markers.entry(name).or_default();
                *all = all.saturating_add(count);
            }
            _ => {}
        }
    }

    pub(super) fn stand_ins(&self) -> impl Iterator<Item = StandIn> {
        let counters = self.counters.iter().map(|(&name, row)| {
            let [min, total, max] =
                [row.min, row.mean * row.count as f64, row.max].map(f64::to_bits);
            (
                Subject::Counter(name),
                Statistic { total, min, max, ..Statistic::counting(row.count) },
            )
        });
        counters.chain(
            self.markers
                .iter()
                .map(|(&name, &count)| (Subject::Marker(name), Statistic::counting(count))),
        )
    }

    pub(super) fn add_marker(&mut self, marker: &Marker) {
        *self.markers.entry(marker.name).or_default() += 1;
    }

    pub(super) fn finish(self, tables: &Tables) -> (Vec<CounterRow>, Vec<MarkerRow>) {
        let marker = |(name, count): (NameId, u64)| MarkerRow { name: tables[name].into(), count };
        (self.counters.into_values().collect(), self.markers.into_iter().map(marker).collect())
    }
}
