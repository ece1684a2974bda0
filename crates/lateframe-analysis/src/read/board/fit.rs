//! Fits one clock to another from messages, each of which was received no earlier than it was sent.
//!
//! Messages one way put a floor under the offset between the clocks, and those the other way a
//! ceiling over it. Any straight line between them may be the truth. The middle one is taken, with
//! no drift if that fits, and
//! the error bound is how far any other can be from it. Where no line fits, because the drift
//! changed, the time is cut in two.

/// No oscillator that is worth timing by is further off than this.
const MOST_DRIFT: f64 = 0.02;
const STEPS: usize = 100;

/// At `x` on the clock being fitted, the other clock was at least, or at most, `offset` ahead.
#[derive(Clone, Copy)]
pub(super) struct Constraint {
    pub(super) x: f64,
    pub(super) offset: f64,
    pub(super) is_floor: bool,
}

#[derive(Clone, Copy)]
struct Line {
    /// From here up to the next line's.
    from: f64,
    offset: f64,
    drift: f64,
}

/// All in nanoseconds.
#[derive(Clone, Default)]
pub(super) struct Fit {
    lines: Vec<Line>,
    pub(super) error: f64,
}

impl Fit {
    /// For the times from `from` to `to`. `None` unless there are messages both ways.
    pub(super) fn new(mut constraints: Vec<Constraint>, from: f64, to: f64) -> Option<Self> {
        constraints.sort_by(|a, b| a.x.total_cmp(&b.x));
        let mut fit = Self::default();
        has_both(&constraints).then(|| fit.add(&constraints, from, to)).map(|()| fit)
    }

    pub(super) fn has_drift(&self) -> bool {
        self.lines.iter().any(|line| line.drift != 0.0)
    }

    /// What to add to `x` to get the other clock's time.
    pub(super) fn offset(&self, x: f64) -> f64 {
        let at = self.lines.partition_point(|line| line.from <= x).saturating_sub(1);
        self.lines.get(at).map_or(0.0, |line| line.offset + line.drift * (x - line.from))
    }

    fn add(&mut self, constraints: &[Constraint], from: f64, to: f64) {
        let (floors, ceilings) = (hull(constraints, true), hull(constraints, false));
        // The lowest and highest offset at `x` for lines of this drift.
        let range = |drift: f64, x: f64| {
            let moved = |it: &Constraint| it.offset - drift * (it.x - x);
            (
                floors.iter().map(moved).fold(f64::MIN, f64::max),
                ceilings.iter().map(moved).fold(f64::MAX, f64::min),
            )
        };
        let room = |drift| range(drift, from).1 - range(drift, from).0;
        let roomiest = highest(-MOST_DRIFT, MOST_DRIFT, room);
        let (first, second) = constraints.split_at(constraints.len() / 2);
        if room(roomiest) < 0.0 && has_both(first) && has_both(second) {
            self.add(first, from, second[0].x);
            return self.add(second, second[0].x, to);
        }

        let edge = |mut outside: f64| {
            let mut inside = roomiest;
            for _ in 0..STEPS {
                let middle = inside.midpoint(outside);
                *(if room(middle) >= 0.0 { &mut inside } else { &mut outside }) = middle;
            }
            inside
        };
        let (least, most) = (edge(-MOST_DRIFT), edge(MOST_DRIFT));
        let drift = if room(0.0) >= 0.0 { 0.0 } else { least.midpoint(most) };
        let offset = range(drift, from).0.midpoint(range(drift, from).1);
        // Two lines are furthest apart at one end or the other.
        for x in [from, to] {
            let own = offset + drift * (x - from);
            let top = range(highest(least, most, |drift| range(drift, x).1), x).1;
            let bottom = range(highest(least, most, |drift| -range(drift, x).0), x).0;
            self.error = self.error.max((top - own).abs()).max((own - bottom).abs());
        }
        self.lines.push(Line { from, offset, drift });
    }
}

fn has_both(constraints: &[Constraint]) -> bool {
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
    for _ in 0..STEPS {
        let (a, b) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        if function(a) < function(b) { low = a } else { high = b }
    }
    low.midpoint(high)
}
