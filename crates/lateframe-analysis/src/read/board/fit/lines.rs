//! The straight lines that pass between some floors and ceilings.

use std::ops::RangeInclusive;

/// No oscillator that is worth timing by is further off than this.
pub(super) const ANY_DRIFT: Drifts = -0.02..=0.02;
const ITERATIONS: usize = 100;

pub(super) type Drifts = RangeInclusive<f64>;

/// At `x` on the clock being fitted, the other clock was at least, or at most, `offset` ahead.
#[derive(Clone, Copy)]
pub(in crate::read::board) struct Constraint {
    pub(in crate::read::board) x: f64,
    pub(in crate::read::board) offset: f64,
    pub(in crate::read::board) is_floor: bool,
}

impl Constraint {
    /// By how much `offset` is on its wrong side. It is negative on the right side.
    pub(super) fn breach(&self, offset: f64) -> f64 {
        if self.is_floor { self.offset - offset } else { offset - self.offset }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) x: f64,
    pub(super) offset: f64,
    pub(super) drift: f64,
}

impl Line {
    pub(super) fn at(&self, x: f64) -> f64 {
        self.offset + self.drift * (x - self.x)
    }
}

/// All the lines that fit. If none does, it stands for the one that comes nearest.
pub(super) struct Lines {
    floors: Vec<Constraint>,
    ceilings: Vec<Constraint>,
    origin: f64,
    allowed: Drifts,
    roomiest: f64,
}

impl Lines {
    /// `constraints` are in order of `x`.
    pub(super) fn new(constraints: &[Constraint], allowed: Drifts) -> Self {
        let (floors, ceilings) = (hull(constraints, true), hull(constraints, false));
        let origin = constraints.first().map_or(0.0, |it| it.x);
        let lines = Self { floors, ceilings, origin, allowed, roomiest: 0.0 };
        let roomiest = highest(*lines.allowed.start(), *lines.allowed.end(), |it| lines.room(it));
        Self { roomiest, ..lines }
    }

    pub(super) fn exist(&self) -> bool {
        self.room(self.roomiest) >= 0.0
    }

    /// The lowest and highest offset at `x` for lines of this drift.
    fn offsets(&self, drift: f64, x: f64) -> (f64, f64) {
        let moved = |it: &Constraint| it.offset - drift * (it.x - x);
        (
            self.floors.iter().map(moved).fold(f64::NEG_INFINITY, f64::max),
            self.ceilings.iter().map(moved).fold(f64::INFINITY, f64::min),
        )
    }

    fn room(&self, drift: f64) -> f64 {
        let (lowest, highest) = self.offsets(drift, self.origin);
        highest - lowest
    }

    /// The least and the most.
    pub(super) fn drifts(&self) -> (f64, f64) {
        let edge = |mut outside: f64| {
            let mut inside = self.roomiest;
            for _ in 0..ITERATIONS {
                let middle = inside.midpoint(outside);
                *(if self.room(middle) >= 0.0 { &mut inside } else { &mut outside }) = middle;
            }
            inside
        };
        (edge(*self.allowed.start()), edge(*self.allowed.end()))
    }

    /// It has the `likely` drift if that fits. There must be both floors and ceilings.
    pub(super) fn middle(&self, likely: f64) -> Line {
        let (least, most) = self.drifts();
        let drift = if self.room(likely) >= 0.0 { likely } else { least.midpoint(most) };
        let (lowest, highest) = self.offsets(drift, self.origin);
        Line { x: self.origin, offset: lowest.midpoint(highest), drift }
    }

    /// The furthest that any of them gets from `line` between two times, which is at one of those.
    pub(super) fn spread(&self, line: &Line, times: [f64; 2]) -> f64 {
        let (least, most) = self.drifts();
        let at = |x: f64| {
            let top = self.offsets(highest(least, most, |it| self.offsets(it, x).1), x).1;
            let bottom = self.offsets(highest(least, most, |it| -self.offsets(it, x).0), x).0;
            (top - line.at(x)).abs().max((line.at(x) - bottom).abs())
        };
        at(times[0]).max(at(times[1]))
    }
}

/// The width of each gap between a floor and a ceiling that are neighbours, across `line`.
pub(super) fn round_trips(constraints: &[Constraint], line: Line) -> impl Iterator<Item = f64> {
    let margin = move |it: &Constraint| -it.breach(line.at(it.x));
    let pairs = constraints.windows(2).filter(|two| two[0].is_floor != two[1].is_floor);
    pairs.map(move |two| margin(&two[0]) + margin(&two[1]))
}

pub(super) fn has_both(constraints: &[Constraint]) -> bool {
    constraints.iter().any(|it| it.is_floor) && constraints.iter().any(|it| !it.is_floor)
}

/// Those floors, or ceilings, that some line can touch. `constraints` are in order of `x`.
fn hull(constraints: &[Constraint], is_floor: bool) -> Vec<Constraint> {
    let mut hull: Vec<Constraint> = Vec::new();
    for &next in constraints.iter().filter(|it| it.is_floor == is_floor) {
        while let [.., a, b] = hull[..] {
            let turn =
                (b.x - a.x) * (next.offset - a.offset) - (b.offset - a.offset) * (next.x - a.x);
            if turn == 0.0 || (turn > 0.0) != is_floor {
                break;
            }
            hull.pop();
        }
        hull.push(next);
    }
    hull
}

/// Where a function with a single peak is highest.
fn highest(mut low: f64, mut high: f64, function: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..ITERATIONS {
        let (a, b) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        if function(a) < function(b) { low = a } else { high = b }
    }
    low.midpoint(high)
}
