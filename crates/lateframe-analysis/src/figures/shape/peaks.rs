//! Finds two heaps of latencies with a valley between them, and whether one of them is a single spell.

use super::points::Point;
use super::spell::Stretch;
use super::{Found, ShapeFigure, ShapeKind, best_cut, tamed_logarithms};

/// A peak has at least this share of the frames, and this many. Fewer are outliers.
const LEAST_SHARE: f64 = 0.08;
const LEAST_FRAMES: usize = 12;
/// Between the medians of the peaks.
const LEAST_FACTOR: f64 = 1.25;
/// The valley has at most half of the frames of the lesser peak in the same width, and falls short
/// of it by this many standard errors.
const LEAST_ERRORS: f64 = 3.5;
/// A small peak whose frames came in fewer stretches than this is warm-up, or a few stalls.
const LEAST_STRETCHES: usize = 8;
const LARGE_PEAK: usize = 150;

pub(super) fn find(points: &[Point]) -> Option<Found<'_>> {
    let mut sorted: Vec<_> = points.iter().map(|it| it.ns).collect();
    sorted.sort_unstable();
    let least = ((sorted.len() as f64 * LEAST_SHARE) as usize).max(LEAST_FRAMES);
    let (lower, upper) = sorted.split_at(valley(&sorted, least)?);
    let is_upper = |point: &Point| point.ns >= upper[0];
    let stretch = |side| Some((Stretch::of(points, |it| is_upper(it) == side)?, side));
    if let Some((stretch, is_slow)) = stretch(true).or_else(|| stretch(false)) {
        return stretch.spell(points, is_slow);
    }
    let stretches = points.chunk_by(|a, b| is_upper(a) == is_upper(b)).count() / 2;
    let is_mixed = stretches >= LEAST_STRETCHES || lower.len().min(upper.len()) >= LARGE_PEAK;
    let has_third = || valley(lower, least).or(valley(upper, least)).is_some();
    (is_mixed && !has_third()).then(|| Found {
        kind: ShapeKind::TwoPeaks,
        figure: ShapeFigure::P50,
        sides: [false, true].map(|side| points.iter().filter(|it| is_upper(it) == side).collect()),
        share: 0.5,
    })
}

/// How many of `sorted` lie below a valley that has at least `least` on each side.
fn valley(sorted: &[u64], least: usize) -> Option<usize> {
    let cuts = Some(least..sorted.len().checked_sub(least)? + 1).filter(|it| !it.is_empty())?;
    let cut = best_cut(&tamed_logarithms(sorted.iter().copied(), LEAST_SHARE / 2.0), cuts)?;
    let [low, high] = [cut / 2, cut.midpoint(sorted.len())].map(|at| sorted[at] as f64);
    (high > low * LEAST_FACTOR).then_some(())?;
    let below = |way: f64| sorted.partition_point(|&ns| (ns as f64) < low + way * (high - low));
    // Each window is a third as wide as the way from one median to the other.
    let around = |way: f64| below(way + 1.0 / 6.0) - below(way - 1.0 / 6.0);
    let deepest = [0.5, 1.0 / 3.0, 2.0 / 3.0].into_iter().min_by_key(|&way| around(way))?;
    let (floor, peak) = (around(deepest) as f64, around(0.0).min(around(1.0)) as f64);
    let is_deep = 2.0 * floor <= peak && peak - floor >= LEAST_ERRORS * (peak + floor).sqrt();
    Some(below(deepest)).filter(|&cut| is_deep && cut.min(sorted.len() - cut) >= least)
}
