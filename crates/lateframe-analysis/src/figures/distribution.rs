//! Durations summed up: exact counts, totals and extremes, and percentiles at p × (n − 1).

use itertools::Itertools;
use serde::Serialize;

use crate::model::{Scale, Statistic};
use crate::spill::{encode, items};

/// Up to this many values are kept, so that percentiles are exact.
const EXACT_VALUES: usize = 2048;
/// [`Durations`] packs its values when it has this many.
const PACKED_VALUES: usize = 1 << 18;

/// All `None` for no values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Summary {
    pub(crate) min_ns: Option<u64>,
    pub(crate) mean_ns: Option<u64>,
    pub(crate) p50_ns: Option<u64>,
    pub(crate) p90_ns: Option<u64>,
    pub(crate) p95_ns: Option<u64>,
    pub(crate) p99_ns: Option<u64>,
    pub(crate) p999_ns: Option<u64>,
    pub(crate) max_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) quartiles_ns: Option<[u64; 2]>,
}

/// Of `count` values, of which there is at least one.
pub(crate) fn percentile(count: u64, per_mille: u64, mut at_rank: impl FnMut(u64) -> u64) -> u64 {
    let place = u128::from(count - 1) * u128::from(per_mille);
    let (rank, fraction) = ((place / 1000) as u64, place % 1000);
    let (below, above) = (at_rank(rank), at_rank((count - 1).min(rank + 1)));
    below + ((u128::from(above - below) * fraction + 500) / 1000) as u64
}

pub(crate) fn mean(count: u64, total: u128) -> u64 {
    (total.saturating_add(u128::from(count / 2)) / u128::from(count)) as u64
}

impl Summary {
    /// Where outliers begin: at Tukey's outer fence, and at least a fifth over the median so that a
    /// steady series has none.
    pub(crate) fn fence_ns(&self) -> Option<u64> {
        let ([low, high], median) = (self.quartiles_ns?, self.p50_ns?);
        let fence = high.saturating_add((high - low).saturating_mul(3));
        Some(fence.max(median.saturating_add(median / 5)))
    }

    pub(crate) fn exact(values: &mut [u64]) -> Self {
        values.sort_unstable();
        let total = values.iter().map(|&value| u128::from(value)).sum();
        Self::from_ranks(values.len() as u64, total, |rank| values[rank as usize])
    }

    fn from_ranks(count: u64, total: u128, mut at_rank: impl FnMut(u64) -> u64) -> Self {
        let Some(last) = count.checked_sub(1) else { return Self::default() };
        let (min_ns, max_ns) = (Some(at_rank(0)), Some(at_rank(last)));
        let mut per_mille = |share| Some(percentile(count, share, &mut at_rank));
        Self {
            min_ns,
            mean_ns: Some(mean(count, total)),
            p50_ns: per_mille(500),
            p90_ns: per_mille(900),
            p95_ns: per_mille(950),
            p99_ns: per_mille(990),
            p999_ns: per_mille(999),
            max_ns,
            quartiles_ns: per_mille(250).zip(per_mille(750)).map(<[u64; 2]>::from),
        }
    }

    pub(crate) fn columns(&self) -> [Option<u64>; 7] {
        [
            self.min_ns,
            self.mean_ns,
            self.p50_ns,
            self.p90_ns,
            self.p99_ns,
            self.p999_ns,
            self.max_ns,
        ]
    }
}

/// Takes any number of durations in bounded memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Distribution {
    count: u64,
    total: u128,
    min: u64,
    max: u64,
    /// Empty once the buckets are in use.
    values: Vec<u64>,
    /// Where [`Durations`] made it, more values than `values` has.
    packed: Vec<Packed>,
    /// The counts from bucket `first_bucket` on.
    buckets: Vec<u64>,
    first_bucket: usize,
    /// Some were counted with no histogram, so there are no percentiles.
    is_unranked: bool,
    /// Some were counted with no extremes either.
    is_unbounded: bool,
}

#[inline(always)]
fn bucket(value: u64) -> usize {
    Scale::FINE.bucket(value) as usize
}

fn middle(bucket: usize) -> u64 {
    Scale::FINE.middle(bucket as u64)
}

#[cold]
#[inline(never)]
fn keep(values: &mut Vec<u64>, value: u64) {
    values.push(value);
}

impl Distribution {
    #[inline]
    pub(crate) fn add(&mut self, value: u64) {
        self.add_all([value.min(i64::MAX as u64)].into_iter());
    }

    /// Their sum is below 2^63.
    #[inline(always)]
    pub(crate) fn add_all(&mut self, values: impl ExactSizeIterator<Item = u64>) {
        let (mut min, mut max) = if self.count == 0 { (u64::MAX, 0) } else { (self.min, self.max) };
        let (mut total, first_bucket, buckets) = (0, self.first_bucket, &mut self.buckets[..]);
        self.count += values.len() as u64;
        for value in values {
            (min, max, total) = (min.min(value), max.max(value), total + value);
            match buckets.get_mut(bucket(value).wrapping_sub(first_bucket)) {
                Some(count) => *count += 1,
                None => keep(&mut self.values, value),
            }
        }
        (self.min, self.max, self.total) = (min, max, self.total + u128::from(total));
        if !self.values.is_empty() && (self.count > EXACT_VALUES as u64 || !self.buckets.is_empty())
        {
            self.widen_buckets();
        }
    }

    fn widen_buckets(&mut self) {
        let (first, last) = (bucket(self.min), bucket(self.max));
        let below = if self.buckets.is_empty() { 0 } else { self.first_bucket - first };
        self.buckets.splice(..0, std::iter::repeat_n(0, below));
        self.buckets.resize(last + 1 - first, 0);
        self.first_bucket = first;
        for value in std::mem::take(&mut self.values) {
            self.buckets[bucket(value) - first] += 1;
        }
    }

    pub(crate) fn absorb(&mut self, other: &Statistic) {
        if other.count == 0 {
            return;
        }
        let is_unbounded = other.min > other.max;
        let bounds =
            if is_unbounded { [other.total / other.count; 2] } else { [other.min, other.max] };
        let [min, max] = bounds.map(|it| it.min(i64::MAX as u64));
        self.is_unbounded |= is_unbounded;
        self.min = if self.count == 0 { min } else { self.min.min(min) };
        (self.max, self.count) = (self.max.max(max), self.count.saturating_add(other.count));
        self.total += u128::from(other.total);
        self.is_unranked |= other.buckets.is_empty() || is_unbounded;
        self.widen_buckets();
        for (&value, &count) in &other.buckets {
            let place = &mut self.buckets[bucket(value.clamp(min, max)) - self.first_bucket];
            *place = place.saturating_add(count);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        match other.buckets.is_empty() {
            true => other.values.iter().for_each(|&value| self.add(value)),
            false => self.absorb(&other.statistic([])),
        }
    }

    pub(crate) fn statistic(&self, sums: impl Into<Vec<u64>>) -> Statistic {
        let mut all = self.clone();
        if all.count > 0 {
            all.widen_buckets();
        }
        let buckets = (all.first_bucket..).map(middle).zip(all.buckets).filter(|it| it.1 > 0);
        let Self { count, min, max, .. } = *self;
        Statistic {
            count,
            total: self.total_ns(),
            min,
            max,
            sums: sums.into(),
            buckets: buckets.collect(),
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn total_ns(&self) -> u64 {
        self.total.try_into().unwrap_or(u64::MAX)
    }

    pub(crate) fn max_ns(&self) -> Option<u64> {
        (self.count > 0 && !self.is_unbounded).then_some(self.max)
    }

    pub(crate) fn has_percentiles(&self) -> bool {
        !self.is_unranked
    }

    /// Each value with how often it came, the least first, as [`Distribution::summarise`] has
    /// ranked them.
    pub(crate) fn ranked(&self) -> impl Iterator<Item = (u64, u64)> {
        let (has_buckets, mut below) = (!self.buckets.is_empty(), 0u64);
        let inner = self.buckets.iter().zip(self.first_bucket..).map(move |(&count, at)| {
            let first = below.max(1);
            below = below.saturating_add(count);
            (middle(at).clamp(self.min, self.max), below.min(self.count - 1).saturating_sub(first))
        });
        let least = has_buckets.then_some((self.min, 1));
        let greatest = (has_buckets && self.count > 1).then_some((self.max, 1));
        let packed = self.packed.iter().map(Packed::values).kmerge();
        let exact = self.values.iter().map(|&value| (value, 1)).merge(packed);
        exact.chain(least).chain(inner.filter(|it| it.1 > 0)).chain(greatest)
    }

    pub(crate) fn summarise(&mut self) -> Summary {
        if self.buckets.is_empty() && self.packed.is_empty() {
            return Summary::exact(&mut self.values);
        }
        if self.is_unranked {
            let mean_ns = Summary::from_ranks(self.count, self.total, |_| 0).mean_ns;
            return Summary {
                min_ns: Some(self.min).filter(|_| !self.is_unbounded),
                mean_ns,
                max_ns: self.max_ns(),
                ..Summary::default()
            };
        }
        // Only the values at the ranks that a summary asks for are kept from one sweep through all.
        let mut ranks = Vec::new();
        Summary::from_ranks(self.count, self.total, |rank| {
            ranks.push((rank, self.max));
            0
        });
        ranks.sort_unstable();
        let (mut values, mut passed, mut value) = (self.ranked(), 0u64, self.max);
        for (rank, found) in &mut ranks {
            while passed <= *rank {
                let count;
                (value, count) = values.next().unwrap_or((self.max, u64::MAX));
                passed = passed.saturating_add(count);
            }
            *found = value;
        }
        let at_rank = |rank| ranks[ranks.partition_point(|it| it.0 < rank)].1;
        Summary::from_ranks(self.count, self.total, at_rank)
    }
}

/// Sorted values, each as the step from the one before and its count. Most take two bytes.
#[derive(Clone, Debug)]
struct Packed(std::sync::Arc<[u8]>);

impl Packed {
    /// Empties `values`.
    fn take(values: &mut Vec<u64>) -> Self {
        values.sort_unstable();
        let (mut bytes, mut last) = (Vec::new(), 0);
        for (count, value) in values.drain(..).dedup_with_count() {
            encode(&(value - std::mem::replace(&mut last, value), count), &mut bytes);
        }
        Self(bytes.into())
    }

    fn values(&self) -> impl Iterator<Item = (u64, u64)> {
        items::<(u64, u64)>(&self.0).scan(0, |value, (step, count)| {
            *value += step;
            Some((*value, count))
        })
    }
}

/// Durations that are all kept, and so exact, unless a statistic stands in for some.
#[derive(Clone, Default)]
pub(crate) struct Durations {
    /// With no buckets.
    kept: Distribution,
    discarded: Distribution,
}

impl Durations {
    #[inline]
    pub(crate) fn add(&mut self, value: u64) {
        let kept = &mut self.kept;
        kept.min = if kept.count == 0 { value } else { kept.min.min(value) };
        (kept.max, kept.count) = (kept.max.max(value), kept.count + 1);
        kept.total += u128::from(value);
        kept.values.push(value);
        if kept.values.len() >= PACKED_VALUES {
            kept.packed.push(Packed::take(&mut kept.values));
        }
    }

    pub(crate) fn absorb(&mut self, other: &Statistic) {
        self.discarded.absorb(other);
    }

    fn each_kept(&self) -> impl Iterator<Item = u64> {
        self.kept.ranked().flat_map(|(value, count)| std::iter::repeat_n(value, count as usize))
    }

    pub(crate) fn append(&mut self, other: &Self) {
        other.each_kept().for_each(|value| self.add(value));
        self.discarded.merge(&other.discarded);
    }

    pub(crate) fn count(&self) -> u64 {
        self.discarded.count.saturating_add(self.kept.count)
    }

    pub(crate) fn pooled(&self) -> Distribution {
        let mut all = self.discarded.clone();
        self.each_kept().for_each(|value| all.add(value));
        all
    }

    pub(crate) fn summary(self) -> Summary {
        self.into_distribution().summarise()
    }

    /// Nothing more may be added to it, since that would make it inexact.
    pub(crate) fn into_distribution(mut self) -> Distribution {
        self.kept.values.sort_unstable();
        if self.discarded.count > 0 { self.pooled() } else { self.kept }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_stay_exact_when_they_are_packed() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut values: Vec<_> =
            (0..3 * PACKED_VALUES + 7).map(|_| random.u64(9..1 << 22)).collect();
        let mut durations = Durations::default();
        values.iter().for_each(|&value| durations.add(value));
        assert_eq!(durations.summary(), Summary::exact(&mut values));
    }

    #[test]
    fn percentiles_interpolate_between_neighbours() {
        let summary = Summary::exact(&mut [4000, 1000, 2000, 3000]);
        let expected = [1000, 2500, 2500, 3700, 3970, 3997, 4000];
        assert_eq!(summary.columns(), expected.map(Some));
    }

    #[test]
    fn a_histogram_is_within_half_a_percent_and_exact_at_its_ends() {
        // Falling as well as rising, so that the buckets grow in both directions.
        let mut values: Vec<u64> = (0..50_000u64)
            .map(|n| if n % 2 == 0 { 1_000_000 + n * n * n } else { 1_000_000 / n })
            .collect();
        let mut distribution = Distribution::default();
        values.iter().for_each(|&value| distribution.add(value));
        let (found, exact) = (distribution.summarise(), Summary::exact(&mut values));
        for (found, exact) in found.columns().into_iter().flatten().zip(exact.columns()) {
            assert!(found.abs_diff(exact.unwrap()) * 200 <= exact.unwrap(), "{found} {exact:?}");
        }
        assert_eq!(
            (found.min_ns, found.mean_ns, found.max_ns),
            (exact.min_ns, exact.mean_ns, exact.max_ns)
        );
    }
}
