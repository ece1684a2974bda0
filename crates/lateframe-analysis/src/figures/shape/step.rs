//! Finds a moment at which a figure moves from one steady level to another, and stays there.

use super::points::Point;
use super::{Found, ShapeFigure, ShapeKind, best_cut, late_share, quantile, tamed_logarithms};

/// Each side is cut into this many blocks. One of them may stray each way.
const BLOCKS: usize = 8;
/// The frames in a block, at least. A p90 takes twice as many.
const LEAST_BLOCK: usize = 5;
const LEAST_SIDE: usize = BLOCKS * LEAST_BLOCK;
/// The gap between the two sides' blocks is at least this share of the sum of their spreads.
const LEAST_GAP: f64 = 0.75;
/// The least factor for each percentile, and the least difference in the share that is late.
const P50_FACTOR: f64 = 1.2;
const P90_FACTOR: f64 = 1.5;
const LATE_DIFFERENCE: f64 = 0.05;
/// The shares of slow frames differ by this many standard errors. A few more of them on one side
/// can otherwise tip a percentile from one peak to another.
const LEAST_ERRORS: f64 = 4.5;

pub(super) fn find(points: &[Point]) -> Option<Found<'_>> {
    let cuts =
        Some(LEAST_SIDE..points.len().checked_sub(LEAST_SIDE)? + 1).filter(|it| !it.is_empty())?;
    let by_time = best_cut(&tamed_logarithms(points.iter().map(|it| it.ns), 0.005), cuts.clone());
    let lateness: Vec<f64> = points.iter().map(|it| u8::from(it.is_late).into()).collect();
    let by_lateness =
        points.iter().any(|it| it.is_late).then(|| best_cut(&lateness, cuts)).flatten();
    let candidates = [
        (ShapeFigure::P50, by_time),
        (ShapeFigure::P90, by_time),
        (ShapeFigure::LateShare, by_lateness),
    ];
    candidates.into_iter().find_map(|(figure, cut)| {
        let sides: [_; 2] = points.split_at(cut?).into();
        let most_late = late_share(sides[0].iter()).max(late_share(sides[1].iter()));
        is_step(figure, sides).then(|| Found {
            kind: ShapeKind::Step,
            figure,
            sides: sides.map(|side| side.iter().collect()),
            share: match figure {
                ShapeFigure::P50 => 0.5,
                ShapeFigure::P90 => 0.9,
                ShapeFigure::LateShare => 1.0 - most_late / 2.0,
            },
        })
    })
}

/// Whether the sides' shares of slow frames differ by more than chance would give.
fn differ(sides: [&[Point]; 2], is_slow: impl Fn(&Point) -> bool) -> bool {
    let [first, second] = sides.map(|side| side.len() as f64);
    let slow = sides.map(|side| side.iter().filter(|it| is_slow(it)).count() as f64);
    let share = (slow[0] + slow[1]) / (first + second);
    let error = (share * (1.0 - share) * (1.0 / first + 1.0 / second)).sqrt();
    (slow[0] / first - slow[1] / second).abs() > LEAST_ERRORS * error
}

fn is_step(figure: ShapeFigure, sides: [&[Point]; 2]) -> bool {
    let logarithm =
        |points: &[Point], share| (quantile(points.iter().map(|it| it.ns), share) as f64).ln_1p();
    let level = |points: &[Point]| match figure {
        ShapeFigure::P50 => logarithm(points, 0.5),
        ShapeFigure::P90 => logarithm(points, 0.9),
        ShapeFigure::LateShare => late_share(points.iter()),
    };
    let (least_change, least_side) = match figure {
        ShapeFigure::P50 => (P50_FACTOR.ln(), LEAST_SIDE),
        ShapeFigure::P90 => (P90_FACTOR.ln(), 2 * LEAST_SIDE),
        ShapeFigure::LateShare => (LATE_DIFFERENCE, LEAST_SIDE),
    };
    let ([before, after], short) = (sides.map(level), sides[0].len().min(sides[1].len()));
    let halfway_ns = before.midpoint(after).exp_m1();
    let is_slow = |point: &Point| match figure {
        ShapeFigure::LateShare => point.is_late,
        _ => point.ns as f64 > halfway_ns,
    };
    if (after - before).abs() < least_change || short < least_side || !differ(sides, is_slow) {
        return false;
    }
    // From here on 0 is the level before, and 1 the level after.
    let way = |points: &[Point]| (level(points) - before) / (after - before);
    let [mut first, mut second] = sides.map(|side| {
        let edge = |at: usize| at * side.len() / BLOCKS;
        std::array::from_fn::<_, BLOCKS, _>(|at| way(&side[edge(at)..edge(at + 1)]))
    });
    let lasts = first[0] < 0.5 && second[BLOCKS - 1] > 0.5;
    [&mut first, &mut second].into_iter().for_each(|blocks| blocks.sort_by(f64::total_cmp));
    let [(first_low, first_high), (second_low, second_high)] =
        [first, second].map(|blocks| (blocks[1], blocks[BLOCKS - 2]));
    let spreads = first_high - first_low + second_high - second_low;
    // Half of the change comes at once, or else this is a climb.
    let near = short / 4;
    let is_sharp = way(&sides[1][..near]) - way(&sides[0][sides[0].len() - near..]) > 0.5;
    // Where one side has a stretch like the other, that is one burst among others. Bursts are slow,
    // so the faster side must not have even a shorter one.
    let is_alone = || {
        let stretches = |side: usize| {
            let len = if (side == 0) == (after > before) { short / 2 } else { short };
            sides[side].windows(len).step_by(len / 2).map(way)
        };
        stretches(0).all(|it| it < 0.5) && stretches(1).all(|it| it > 0.5)
    };
    lasts && is_sharp && second_low - first_high > LEAST_GAP * spreads && is_alone()
}
