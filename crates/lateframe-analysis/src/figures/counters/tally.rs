//! Sums up one counter's values, and says how far they can be trusted.

use serde::Serialize;

use crate::model::{CounterKey, CounterMode, Statistic, Tables};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Exact,
    Scaled,
    Unavailable,
}

/// `docs/counters.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CounterRow {
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) unit: String,
    pub(crate) mode: CounterMode,
    pub(crate) status: Status,
    pub(crate) coverage: f64,
    pub(crate) count: u64,
    pub(crate) min: Option<f64>,
    /// Over the values, whatever the time between them.
    pub(crate) mean: Option<f64>,
    pub(crate) max: Option<f64>,
    pub(crate) total: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) per_frame: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) problem: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Tally {
    count: u64,
    /// Kept beside the sum, which may overflow.
    mean: f64,
    sum: f64,
    min: f64,
    max: f64,
    /// Readings with no value.
    absent: u64,
    /// The sum of each reading's share of time that was not counted, in millionths.
    missed_ppm: u64,
}

impl Default for Tally {
    fn default() -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        Self { count: 0, mean: 0.0, sum: 0.0, min, max, absent: 0, missed_ppm: 0 }
    }
}

impl Tally {
    pub(super) fn add(&mut self, value: f64, coverage: f32) {
        self.missed_ppm += (f64::from(1.0 - coverage) * 1e6).round() as u64;
        match coverage > 0.0 {
            true => self.add_values(1, [value; 3]),
            false => self.absent += 1,
        }
    }

    fn add_values(&mut self, count: u64, [min, sum, max]: [f64; 3]) {
        self.count = self.count.saturating_add(count);
        let share = count as f64 / self.count as f64;
        self.mean += sum / count as f64 * share - self.mean * share;
        (self.min, self.sum, self.max) = (self.min.min(min), self.sum + sum, self.max.max(max));
    }

    pub(super) fn absorb(&mut self, statistic: &Statistic) {
        let Statistic { count, total, min, max, .. } = *statistic;
        if count > 0 {
            self.add_values(count, [min, total, max].map(f64::from_bits));
        }
        self.absent = self.absent.saturating_add(statistic.sum(0));
        self.missed_ppm = self.missed_ppm.saturating_add(statistic.sum(1));
    }

    pub(super) fn statistic(&self) -> Statistic {
        let [min, total, max] = [self.min, self.sum, self.max].map(f64::to_bits);
        let sums = vec![self.absent, self.missed_ppm];
        Statistic { total, min, max, sums, ..Statistic::counting(self.count) }
    }

    /// What makes up for the readings that have no value.
    pub(super) fn scale(&self) -> f64 {
        1.0 + self.absent as f64 / self.count.max(1) as f64
    }

    pub(super) fn row(&self, key: CounterKey, tables: &Tables) -> CounterRow {
        let info = tables.counter(key);
        let known = |value: f64| (self.count > 0 && value.is_finite()).then_some(value);
        let status = match (self.count, self.missed_ppm) {
            (0, _) => Status::Unavailable,
            (_, 0) => Status::Exact,
            _ => Status::Scaled,
        };
        let readings = self.count as f64 + self.absent as f64;
        let never =
            "it was never counting, since the PMU was busy with other events; ask for fewer";
        CounterRow {
            name: tables[key.1].into(),
            domain: tables[key.0].into(),
            unit: info.unit.clone(),
            mode: info.mode,
            status,
            coverage: known(1.0 - self.missed_ppm as f64 / 1e6 / readings).unwrap_or(0.0),
            count: self.count,
            min: known(self.min),
            mean: known(self.sum / self.count as f64).or(known(self.mean)),
            max: known(self.max),
            total: known(self.sum * self.scale()).filter(|_| info.mode == CounterMode::Delta),
            per_second: None,
            per_frame: None,
            problem: info.problem.clone().or((self.count == 0).then(|| never.into())),
        }
    }
}
