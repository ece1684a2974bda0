//! The values that a figure came from, as far as the trace has them and their order.

use std::cmp::Reverse;

use super::hits::{BATCHES, Hits};
use super::series::{MOST, Series};
use crate::figures::Distribution;
use crate::model::Time;

pub(super) struct Sample {
    pub(super) sorted: Vec<u64>,
    pub(super) in_time_order: Vec<u64>,
    /// Where a trace kept only some frames: how many values `sorted` stands for, and those kept.
    sifted: Option<(u64, Kept)>,
}

/// The values whose detail is in a trace that kept only some frames. They are no fair sample.
pub(super) struct Kept {
    /// Each after the number of its batch.
    values: Vec<(usize, u64)>,
    /// How many each stands for.
    weight: f64,
}

impl Kept {
    /// `period` is the trace's first and last time.
    pub(super) fn of(series: &Series, (first, last): (Time, Time)) -> Self {
        let batch_ns = last.ns_since(first) / BATCHES as u64 + 1;
        let batch = |time: Time| (time.ns_since(first) / batch_ns).min(BATCHES as u64 - 1) as usize;
        let values = series.timed().map(|(time, value)| (batch(time), value)).collect();
        Self { values, weight: series.weight() }
    }

    /// `share` of all `count` values are above `limit`.
    pub(super) fn above(&self, limit: u64, share: f64, count: u64) -> Hits {
        let mut kept = Box::new([0.0; BATCHES]);
        self.values.iter().filter(|it| it.1 > limit).for_each(|it| kept[it.0] += self.weight);
        Hits::Sifted { count, share, kept }
    }

    /// `sorted` stands for all `count` values. Those that were kept go where they came, and the
    /// others in the order that leaves most in doubt: as if they had only ever risen.
    fn worst_order(&self, sorted: &[u64], count: u64) -> Vec<u64> {
        let mut placed: Vec<_> = sorted.iter().copied().enumerate().collect();
        let mut kept = self.values.clone();
        kept.sort_by_key(|it| Reverse(it.1));
        let each = self.weight * sorted.len() as f64 / count as f64;
        let (mut from_the_top, mut owed) = (placed.iter_mut().rev(), 0.5);
        for (batch, value) in kept {
            owed += each;
            while owed >= 1.0 {
                owed -= 1.0;
                // A histogram has a value to within a bucket.
                if let Some(own) = from_the_top.find(|it| it.1 <= value.saturating_add(value / 128))
                {
                    own.0 = (2 * batch + 1) * sorted.len() / (2 * BATCHES);
                }
            }
        }
        placed.sort_by_key(|it| it.0);
        placed.into_iter().map(|it| it.1).collect()
    }
}

impl Sample {
    pub(super) fn in_order(values: Vec<u64>) -> Self {
        let mut sorted = values.clone();
        sorted.sort_unstable();
        Self { sorted, in_time_order: values, sifted: None }
    }

    /// `all` has the values that were kept too. `period` is the trace's first and last time.
    pub(super) fn sifted(all: &Distribution, series: &Series, period: (Time, Time)) -> Self {
        if series.timed().count() as u64 == all.count() {
            return Self::in_order(series.in_time_order());
        }
        let kept = Kept::of(series, period);
        let (count, mut sorted, mut passed) = (all.count(), Vec::new(), 0u64);
        let len = count.min(MOST as u64);
        for (value, times) in all.ranked() {
            passed = passed.saturating_add(times).min(count);
            let due = u128::from(passed) * u128::from(len) / u128::from(count.max(1));
            sorted.resize(due as usize, value);
        }
        let in_time_order = kept.worst_order(&sorted, count);
        Self { sorted, in_time_order, sifted: Some((count, kept)) }
    }

    /// Which values are above `limit`, as `share` of them are.
    pub(super) fn above(&self, limit: u64, share: f64) -> Hits {
        match &self.sifted {
            None => Hits::InOrder(self.in_time_order.iter().map(|&it| it > limit).collect()),
            Some((count, kept)) => kept.above(limit, share, *count),
        }
    }

    /// Which values lie on one side of `estimate`, the percentile at `share`.
    pub(super) fn split_at(&self, estimate: u64, share: f64) -> Hits {
        if self.sifted.is_some() {
            return self.above(estimate, 1.0 - share);
        }
        let values = &self.in_time_order;
        // Values that tie with it are shared out, so that a coarse clock does not look certain.
        let ties = self.sorted.partition_point(|&it| it < estimate)
            ..self.sorted.partition_point(|&it| it <= estimate);
        let wanted = (share * values.len() as f64 - ties.start as f64) / ties.len() as f64;
        let mut owed = 0.5;
        let is_below = |&value: &u64| {
            owed += if value == estimate { wanted } else { 0.0 };
            value < estimate
                || value == estimate && owed >= 1.0 && {
                    owed -= 1.0;
                    true
                }
        };
        Hits::InOrder(values.iter().map(is_below).collect())
    }
}
