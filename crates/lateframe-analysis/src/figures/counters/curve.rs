//! How a running counter grew over time, in fixed space.

use crate::model::Time;

const POINTS: usize = 4096;

/// The sum so far at some of one track's samples, the first and the last among them.
#[derive(Default)]
pub(super) struct Curve {
    points: Vec<(Time, f64)>,
    samples: u64,
    /// One sample in 2 to this power has a point.
    thinning: u32,
}

impl Curve {
    /// `delta` is for the time since the sample before, so the first's is not used.
    pub(super) fn add(&mut self, time: Time, delta: f64) {
        let sum = self.points.last().map_or(0.0, |(_, sum)| sum + delta);
        if self.samples > 0 && !(self.samples - 1).is_multiple_of(1 << self.thinning) {
            self.points.pop();
        }
        self.points.push((time, sum));
        self.samples += 1;
        if self.points.len() > POINTS && (self.samples - 1).is_multiple_of(2 << self.thinning) {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
    }

    pub(super) fn time_range(&self) -> (Time, Time) {
        let time = |point: Option<&(Time, f64)>| point.map_or(Time(0), |it| it.0);
        (time(self.points.first()), time(self.points.last()))
    }

    pub(super) fn growth(&self, from: Time, to: Time) -> f64 {
        self.at(to) - self.at(from)
    }

    fn at(&self, time: Time) -> f64 {
        let next = self.points.partition_point(|point| point.0 <= time);
        match (self.points[..next].last(), self.points.get(next)) {
            (Some(&(from, low)), Some(&(to, high))) => {
                low + (high - low) * time.ns_since(from) as f64 / to.ns_since(from).max(1) as f64
            }
            (last, _) => last.map_or(0.0, |point| point.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_keeps_its_shape_in_fixed_space() {
        let mut curve = Curve::default();
        (0..1_000_003).for_each(|at| curve.add(Time(at), if at > 600_000 { 3.0 } else { 1.0 }));
        assert!(curve.points.len() <= POINTS + 1);
        assert_eq!(curve.time_range(), (Time(0), Time(1_000_002)));
        assert_eq!(curve.growth(Time(100), Time(500_100)), 500_000.0);
        assert_eq!(curve.growth(Time(700_000), Time::MAX), 900_006.0);
    }
}
