//! How far a percentile or a rate may be from its long-run value.
//!
//! A percentile has two intervals, each with half of the risk, and lies in both. One goes by ranks
//! and assumes nothing of the values' scale, but has no bound where a drift or a burst leaves too few
//! independent values. The other goes by how far the percentile moves from one section to the next.

use super::hits::{Hits, Spread, binomial_error, parts};
use super::sample::Sample;

const SECTIONS: std::ops::RangeInclusive<usize> = 3..=10;
/// A section has at least this many values above its percentile.
const LEAST_ABOVE: f64 = 2.0;
/// How many times the lower end of a high percentile is worked out again.
const LOWERINGS: usize = 2;
/// A shorter half of a series may lie wholly within one burst.
const LEAST_HALF: usize = 200;
/// The share of a rate's risk that goes to each half.
const HALF_RISK: f64 = 0.05;

/// How far below and above its estimate a figure may be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Margin {
    pub(super) below: f64,
    pub(super) above: f64,
}

/// For the share of values that are hits. It is wrong once in 1 / `risk` times.
///
/// A rate that steps within a series leaves the whole with few independent batches. Each half of a
/// long series bounds the rate too, even with the other half taken at its worst.
pub(super) fn of_rate(hits: &Hits, risk: f64) -> Option<Margin> {
    let all = match hits {
        Hits::InOrder(all) if all.len() >= 2 * LEAST_HALF => all,
        _ => return by_batches(hits, risk),
    };
    let (mut margin, share) = (by_batches(hits, risk * (1.0 - 2.0 * HALF_RISK))?, hits.share());
    for half in parts(all, 2) {
        let (weight, half) = (half.len() as f64 / all.len() as f64, Hits::InOrder(half.to_vec()));
        let own = by_batches(&half, risk * HALF_RISK)?;
        let least = weight * (half.share() - own.below);
        let most = 1.0 - weight * (1.0 - half.share() - own.above);
        margin.below = margin.below.min(share - least).max(0.0);
        margin.above = margin.above.min(most - share).max(0.0);
    }
    Some(margin)
}

fn by_batches(hits: &Hits, risk: f64) -> Option<Margin> {
    let ((width, errors), share) = (hits.half_width(risk)?, hits.share());
    // As in Wilson's interval, so that seeing none does not prove that there are none.
    let unseen = errors * errors / (hits.count() as f64 + errors * errors);
    Some(Margin {
        below: (width + unseen * share).min(share),
        above: (width + unseen * (1.0 - share)).min(1.0 - share),
    })
}

/// For the percentile at `share`. The upper side may have no bound.
pub(super) fn of_percentile(sample: &Sample, share: f64, risk: f64) -> Option<Margin> {
    let estimate = *sample.sorted.get(place(sample.sorted.len(), share))?;
    let sectioned = by_sections(&sample.in_time_order, estimate, share, risk / 2.0);
    let risk = if sectioned.is_some() { risk / 2.0 } else { risk };
    let [low, high] = by_ranks(sample, estimate, share, risk)?;
    let [least, most] = sectioned.unwrap_or([low, high]);
    Some(Margin {
        below: (estimate as f64 - low.max(least)).max(0.0),
        above: (high.min(most) - estimate as f64).max(0.0),
    })
}

fn place(count: usize, share: f64) -> usize {
    (share * count.saturating_sub(1) as f64).round() as usize
}

/// The interval of the share of values below `estimate`, read back through the sorted values
/// (Woodruff's method).
fn by_ranks(sample: &Sample, estimate: u64, share: f64, risk: f64) -> Option<[f64; 2]> {
    let hits = sample.split_at(estimate, share);
    let (width, errors) = hits.half_width(risk)?;
    // With few values a high percentile is the greatest, and that all lie below it proves nothing.
    let width = width.max(errors * binomial_error(share, hits.count() as f64));
    let (sorted, last) = (&sample.sorted, (sample.sorted.len() - 1) as f64);
    let (mut low, high) = (share - width, share + width);
    // The highest values may be scattered over bursts, which show only further down. So the lower
    // end takes the likeness of neighbours at its own level, where that is greater.
    for _ in 0..if share > 0.5 { LOWERINGS } else { 0 } {
        let level = low.max(0.5);
        let hits = sample.split_at(sorted[place(sorted.len(), level)], level);
        let scale = binomial_error(share, 1.0) / binomial_error(level, 1.0);
        low = low.min(share - hits.half_width(risk)?.0 * scale);
    }
    Some([
        if low >= 0.0 { sorted[(low * last).floor() as usize] as f64 } else { 0.0 },
        if high <= 1.0 { sorted[(high * last).ceil() as usize] as f64 } else { f64::INFINITY },
    ])
}

/// Student's interval for the logarithm of each section's own percentile.
fn by_sections(values: &[u64], estimate: u64, share: f64, risk: f64) -> Option<[f64; 2]> {
    let above = (values.len() as f64 * (1.0 - share)).round();
    let count = ((above / LEAST_ABOVE) as usize).min(*SECTIONS.end());
    SECTIONS.contains(&count).then_some(())?;
    let logarithm = |section: &[u64]| {
        (*section.to_vec().select_nth_unstable(place(section.len(), share)).1 as f64).ln_1p()
    };
    let each: Vec<_> = parts(values, count).map(logarithm).collect();
    let width = Spread::of(&each, values.len() as u64).half_width(risk);
    // Where the tail comes in bursts, most sections lack it and their mean is far from the estimate.
    let (mean, own) = (each.iter().sum::<f64>() / count as f64, (estimate as f64).ln_1p());
    Some([mean.min(own) - width, mean.max(own) + width].map(f64::exp_m1))
}

/// That of the second less the first, where the two are independent.
pub(super) fn of_difference(before: Margin, after: Margin) -> Margin {
    Margin { below: after.below.hypot(before.above), above: after.above.hypot(before.below) }
}
