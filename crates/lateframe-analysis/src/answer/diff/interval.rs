//! How far a percentile or a rate may be from its long-run value, when neighbours are correlated.
//!
//! The series is cut into batches long enough to be nearly independent, and the spread between them
//! gives the error of a proportion. A percentile's interval is that of the proportion below it,
//! read back through the sorted values (Woodruff's method).

use statrs::distribution::{ContinuousCDF, StudentsT};

const BATCHES: usize = 30;
/// With fewer values than this, nothing can be said.
const LEAST: usize = 8;
/// However a series of this length drifts, its median is taken to lie between its p10 and its p90.
const LONG: usize = 100;
const MOST_MEDIAN_MARGIN: f64 = 0.4;

/// How far below and above its estimate a figure may be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Margin {
    pub(super) below: f64,
    pub(super) above: f64,
}

/// The half-width for the share of `hits` that are true, which is wrong once in 1 / `risk` times.
fn share_margin(hits: &[bool], risk: f64) -> Option<(f64, f64)> {
    let (count, batches) = (hits.len(), BATCHES.min(hits.len()));
    let share = |hits: &[bool]| hits.iter().filter(|&&hit| hit).count() as f64 / hits.len() as f64;
    let mean = (count >= LEAST).then(|| share(hits))?;
    let offsets: Vec<_> = (0..batches)
        .map(|at| share(&hits[at * count / batches..(at + 1) * count / batches]) - mean)
        .collect();
    let squares: f64 = offsets.iter().map(|offset| offset * offset).sum();
    // Batches that still follow each other are worth fewer. A short series understates how much.
    let lagged: f64 = offsets.windows(2).map(|two| two[0] * two[1]).sum();
    let correlation =
        if squares > 0.0 { (lagged / squares + 1.0 / batches as f64).clamp(0.0, 0.9) } else { 0.0 };
    let worth = (batches as f64 * (1.0 - correlation) / (1.0 + correlation)).max(3.0);
    let independent = mean * (1.0 - mean) / count as f64;
    let variance = (squares / (batches - 1) as f64 / worth).max(independent);
    let t = StudentsT::new(0.0, 1.0, worth - 1.0).ok()?.inverse_cdf(1.0 - risk / 2.0);
    Some((t * variance.sqrt(), t))
}

/// For the share of `hits` that are true.
pub(super) fn of_rate(hits: &[bool], risk: f64) -> Option<Margin> {
    let (margin, t) = share_margin(hits, risk)?;
    // As in Wilson's interval, so that seeing none does not prove that there are none.
    let unseen = t * t / (hits.len() as f64 + t * t);
    let share = hits.iter().filter(|&&hit| hit).count() as f64 / hits.len() as f64;
    Some(Margin {
        below: (margin + unseen * share).min(share),
        above: (margin + unseen * (1.0 - share)).min(1.0 - share),
    })
}

/// For the percentile at `share` of `values`, which are in time order. A side that lies past the
/// values that were seen has no bound.
pub(super) fn of_percentile(values: &[u64], share: f64, risk: f64) -> Option<Margin> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    let last = sorted.len().checked_sub(1)? as f64;
    let estimate = sorted[(share * last).round() as usize];
    // Values that tie with it are shared out, so that a coarse clock does not look certain.
    let ties =
        sorted.partition_point(|&it| it < estimate)..sorted.partition_point(|&it| it <= estimate);
    let (wanted, mut owed) = ((share * (last + 1.0) - ties.start as f64) / ties.len() as f64, 0.5);
    let is_below = |&value: &u64| {
        owed += if value == estimate { wanted } else { 0.0 };
        value < estimate
            || value == estimate && owed >= 1.0 && {
                owed -= 1.0;
                true
            }
    };
    let (margin, t) = share_margin(&values.iter().map(is_below).collect::<Vec<_>>(), risk)?;
    // With few values a high percentile is the greatest, and that all lie below it proves nothing.
    let margin = margin.max(t * (share * (1.0 - share) / (last + 1.0)).sqrt());
    let is_long_median = share == 0.5 && values.len() >= LONG;
    let margin = if is_long_median { margin.min(MOST_MEDIAN_MARGIN) } else { margin };
    let (low, high) = (share - margin, share + margin);
    Some(Margin {
        below: if low < 0.0 {
            estimate as f64
        } else {
            (estimate - sorted[(low * last).floor() as usize].min(estimate)) as f64
        },
        above: if high > 1.0 {
            f64::INFINITY
        } else {
            (sorted[(high * last).ceil() as usize].max(estimate) - estimate) as f64
        },
    })
}

/// That of the second less the first, where the two are independent.
pub(super) fn of_difference(before: Margin, after: Margin) -> Margin {
    Margin { below: after.below.hypot(before.above), above: after.above.hypot(before.below) }
}
