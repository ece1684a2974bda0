//! Fits one clock to another from messages, each of which was received no earlier than it was sent.
//!
//! Messages one way put a floor under the offset between the clocks, and those the other way a
//! ceiling over it. Any straight line between them may be the truth. The middle one is taken, with no
//! drift if that fits, and the error bound is how far any other can be from it.
//!
//! Where no line fits, a clock stepped or changed its rate, and the time is cut into pieces. Nothing
//! says when between two pieces the one line gave way to the other, so the bound takes in all of the
//! distance between them.

mod lines;
mod pauses;
mod pieces;

use itertools::Itertools;
pub(super) use lines::Constraint;
use lines::{Line, has_both};
pub(super) use pauses::Event;
use pauses::Moves;
use pieces::Piece;

/// Lines that are fewer round trips apart than this only follow a drift that wanders.
const STEP_ROUND_TRIPS: f64 = 3.0;

/// At some time between these two, the clock being fitted gained `ns` on the other, or lost them.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) between: [f64; 2],
    pub(super) ns: f64,
}

/// All in nanoseconds.
#[derive(Clone, Default)]
pub(super) struct Fit {
    /// Each from its `x` up to the next one's, where they meet.
    drifts: Vec<Line>,
    moves: Moves,
    pub(super) steps: Vec<Step>,
    pub(super) error: f64,
}

impl Fit {
    /// For the times from `from` to `to`. `None` unless there are messages both ways. `events` are
    /// those on the clock being fitted, and are asked for only where one line will not do.
    pub(super) fn new(
        mut constraints: Vec<Constraint>,
        [from, to]: [f64; 2],
        events: impl FnOnce() -> Vec<Event>,
    ) -> Option<Self> {
        constraints.sort_by(|a, b| a.x.total_cmp(&b.x));
        let pieces = has_both(&constraints).then(|| pieces::cut(&constraints))?;
        let joints: Vec<_> =
            pieces.iter().tuple_windows().map(|(a, b)| joint(a, b, &constraints)).collect();
        let spread = |(at, piece): (usize, &Piece)| {
            let start = joints[..at].last().map_or(from, |it| it[0]);
            piece.lines.spread(&piece.line, [start, joints.get(at).map_or(to, |it| it[1])])
        };
        let spreads: Vec<_> = pieces.iter().enumerate().map(spread).collect();

        let (mut drifts, mut changes) = (vec![pieces[0].line], Vec::new());
        for ((a, b), &[start, end]) in pieces.iter().tuple_windows().zip(&joints) {
            let last = drifts[drifts.len() - 1];
            let x = start.midpoint(end).max(last.x);
            drifts.push(Line { x, offset: last.at(x), drift: b.line.drift });
            changes.push(([start, end], b.line.at(x) - a.line.at(x)));
        }
        let moves =
            if changes.is_empty() { Moves::default() } else { Moves::new(&changes, &events()) };
        let mut fit = Self { drifts, moves, steps: Vec::new(), error: spreads[0] };

        // The truth is no straight line then, so it may lie anywhere within a round trip of one.
        let round_trip = quickest_round_trip(&constraints, &pieces);
        for (at, &(between, change)) in changes.iter().enumerate() {
            let (a, b) = (pieces[at].line, pieces[at + 1].line);
            let apart = between.map(|x| b.at(x) - a.at(x));
            let doubt = spreads[at].max(spreads[at + 1]) + round_trip;
            let owed = (fit.offset(between[0]) - a.at(between[0])).abs();
            // The change may be made at the very start of the joint, and then nothing is owed.
            let owed = owed.min((fit.offset(between[0]) - b.at(between[0])).abs());
            fit.error = fit.error.max(apart[0].abs().max(apart[1].abs()) + doubt + owed);
            let least = apart[0].abs().min(apart[1].abs());
            if apart[0] * apart[1] > 0.0 && least > STEP_ROUND_TRIPS * round_trip {
                fit.steps.push(Step { between, ns: -change });
            }
        }
        let breach = constraints.iter().map(|it| it.breach(fit.offset(it.x))).fold(0.0, f64::max);
        fit.error = fit.error.max(if breach >= 1.0 { breach + round_trip } else { 0.0 });
        Some(fit)
    }

    /// The mean between two times, without the steps. `None` where the clock has none.
    pub(super) fn drift_ppm(&self, from: f64, to: f64) -> Option<f64> {
        let other_ns = to - from + self.drifted(to) - self.drifted(from);
        (self.drifts.iter().any(|line| line.drift != 0.0) && to > from)
            .then(|| ((to - from) / other_ns - 1.0) * 1e6)
    }

    /// What to add to `x` to get the other clock's time.
    pub(super) fn offset(&self, x: f64) -> f64 {
        self.drifted(x) + self.moves.at(x)
    }

    fn drifted(&self, x: f64) -> f64 {
        let at = self.drifts.partition_point(|line| line.x <= x).saturating_sub(1);
        self.drifts.get(at).map_or(0.0, |line| line.at(x))
    }
}

/// From the last message that rules out the line of `b`, to the first that rules out that of `a`.
fn joint(a: &Piece, b: &Piece, all: &[Constraint]) -> [f64; 2] {
    let rules_out = |line: Line| move |it: &&Constraint| it.breach(line.at(it.x)) > 0.0;
    let last = all[a.range.clone()].iter().rfind(rules_out(b.line));
    let first = all[b.range.clone()].iter().find(rules_out(a.line));
    let [last, first] =
        [last.unwrap_or(&all[a.range.end - 1]), first.unwrap_or(&all[b.range.start])];
    [last.x.min(first.x), last.x.max(first.x)]
}

/// Of the piece in which it is slowest.
fn quickest_round_trip(all: &[Constraint], pieces: &[Piece]) -> f64 {
    let of_piece = |piece: &Piece| {
        let margin = |it: &Constraint| -it.breach(piece.line.at(it.x));
        let pairs = all[piece.range.clone()].iter().tuple_windows();
        let trips = pairs.filter(|(a, b)| a.is_floor != b.is_floor);
        trips.map(|(a, b)| margin(a) + margin(b)).fold(f64::INFINITY, f64::min)
    };
    pieces.iter().map(of_piece).fold(0.0, f64::max)
}
