//! Finds a median that moves one way, little by little, over most of a run.

use itertools::Itertools;

use super::points::Point;
use super::{Found, ShapeFigure, ShapeKind, quantile};

const BLOCKS: usize = 12;
const LEAST_BLOCK: usize = 5;
/// Between the medians of the first and last block.
const LEAST_FACTOR: f64 = 1.25;
/// Two blocks are level if they differ by less than this share of the whole change.
const LEVEL: f64 = 0.05;
/// Of the 66 pairs of blocks, at least this many go the way of the drift and at most this many against it.
const LEAST_WITH: usize = 42;
const MOST_AGAINST: usize = 2;
/// No three blocks in a row span more of the change than this, as they would at a step or in warm-up.
const MOST_AT_ONCE: f64 = 0.6;

pub(super) fn find(points: &[Point]) -> Option<Found<'_>> {
    (points.len() >= BLOCKS * LEAST_BLOCK).then_some(())?;
    let edge = |at: usize| at * points.len() / BLOCKS;
    let medians: [f64; BLOCKS] = std::array::from_fn(|at| {
        quantile(points[edge(at)..edge(at + 1)].iter().map(|it| it.ns), 0.5) as f64
    });
    let (first, last) = (medians[0], medians[BLOCKS - 1]);
    (first.max(last) > first.min(last) * LEAST_FACTOR).then_some(())?;
    let ways = medians.map(|it| (it - first) / (last - first));
    let moves = || ways.iter().array_combinations().map(|[earlier, later]| later - earlier);
    let is_drift = moves().filter(|&it| it > LEVEL).count() >= LEAST_WITH
        && moves().filter(|&it| it < -LEVEL).count() <= MOST_AGAINST
        && ways.windows(3).all(|three| three[2] - three[0] <= MOST_AT_ONCE);
    is_drift.then(|| Found {
        kind: ShapeKind::Drift,
        figure: ShapeFigure::P50,
        sides: [points.iter().take(edge(2)).collect(), points.iter().rev().take(edge(2)).collect()],
        share: 0.5,
    })
}

/// `times` are those of two blocks, from the run's end inwards. The line through their medians is
/// followed to that end, and no further than the outer block's own times.
pub(super) fn level_at_end(times: &[u64]) -> u64 {
    let (outer, inner) = times.split_at(times.len() / 2);
    let [near, far] = [outer, inner].map(|block| quantile(block.iter().copied(), 0.5) as f64);
    let [least, most] = [0.0, 1.0].map(|share| quantile(outer.iter().copied(), share));
    ((near + (near - far) / 2.0) as u64).clamp(least, most)
}
