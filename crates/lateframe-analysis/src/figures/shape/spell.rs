//! Finds the one stretch of a run in which nearly all the frames of a peak came.

use std::ops::Range;

use super::points::Point;
use super::{Found, ShapeFigure, ShapeKind};

/// A shorter spell is a burst of stalls.
const LEAST_FRAMES: usize = 150;
/// With fewer frames before it or after it, a stretch is warm-up or has not ended.
const LEAST_BESIDE: usize = 12;
/// The peak's frames are this many times as common in the stretch as outside it, and the stretch has
/// this share of them.
const LEAST_CONTRAST: f64 = 10.0;
const LEAST_HELD: f64 = 0.8;
/// Were they as common outside, there would be at least this many there.
const LEAST_EXPECTED: f64 = 20.0;
/// The share of a spell's frames that must be in the peak to move its p50, and its p90.
const P50_SHARE: f64 = 0.6;
const P90_SHARE: f64 = 0.15;

pub(super) struct Stretch {
    range: Range<usize>,
    /// Of its frames, that are in the peak.
    share: f64,
}

impl Stretch {
    /// `None` where the frames of the peak are spread over the run.
    pub(super) fn of(points: &[Point], is_in_peak: impl Fn(&Point) -> bool) -> Option<Self> {
        let count = |points: &[Point]| points.iter().filter(|it| is_in_peak(it)).count() as f64;
        let all = count(points);
        // Kadane's method finds the stretch that has most beyond its even share of them.
        let (mut best, mut range, mut sum, mut start) = (0.0, 0..0, 0.0, 0);
        for (at, point) in points.iter().enumerate() {
            sum += f64::from(is_in_peak(point)) - all / points.len() as f64;
            if sum <= 0.0 {
                (sum, start) = (0.0, at + 1);
            } else if sum > best {
                (best, range) = (sum, start..at + 1);
            }
        }
        let held = count(&points[range.clone()]);
        let share = held / range.len() as f64;
        let expected = share * (points.len() - range.len()) as f64;
        let is_alone = expected >= LEAST_EXPECTED.max(LEAST_CONTRAST * (all - held));
        (is_alone && held >= LEAST_HELD * all).then_some(Self { range, share })
    }

    /// `is_slow` says that the peak is the upper one.
    pub(super) fn spell(self, points: &[Point], is_slow: bool) -> Option<Found<'_>> {
        let (before, after) = (&points[..self.range.start], &points[self.range.end..]);
        let (figure, share) = match self.share {
            P50_SHARE.. => (ShapeFigure::P50, 0.5),
            P90_SHARE.. if is_slow => (ShapeFigure::P90, 0.9),
            _ => return None,
        };
        let is_spell =
            self.range.len() >= LEAST_FRAMES && before.len().min(after.len()) >= LEAST_BESIDE;
        is_spell.then(|| Found {
            kind: ShapeKind::Spell,
            figure,
            sides: [before.iter().chain(after).collect(), points[self.range].iter().collect()],
            share,
        })
    }
}
