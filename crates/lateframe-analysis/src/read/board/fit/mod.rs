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
use lines::{Line, has_both, round_trips};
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
    // A line may just miss a message of its own time that it was not fitted to.
    let rules_out = |line: Line| {
        move |it: &&Constraint| {
            it.breach(line.at(it.x)) > (a.line.at(it.x) - b.line.at(it.x)).abs() / 2.0
        }
    };
    let last = all[a.range.clone()].iter().rfind(rules_out(b.line));
    let first = all[b.range.clone()].iter().find(rules_out(a.line));
    let [last, first] =
        [last.unwrap_or(&all[a.range.end - 2]), first.unwrap_or(&all[b.range.start + 1])];
    [last.x.min(first.x), last.x.max(first.x)]
}

/// Of the piece in which it is slowest.
fn quickest_round_trip(all: &[Constraint], pieces: &[Piece]) -> f64 {
    let of_piece = |piece: &Piece| {
        round_trips(&all[piece.range.clone()], piece.line).fold(f64::INFINITY, f64::min)
    };
    pieces.iter().map(of_piece).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Spans of 5 ms are 200 ms apart, and messages cross around every tenth.
    #[test]
    fn random_steps_are_within_the_bound_and_change_no_span() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..120 {
            let (gaps, drift) = ([4, 6, 11, 40][case % 4], [0.0, 50e-6, -120e-6][case % 3]);
            let stepped = random.choose_multiple(0..gaps, case % 5 * gaps.min(8) / 10);
            let mut step = |gap: usize| {
                let ns = (4e6 + 36e6 * random.f64()) * if random.bool() { 1.0 } else { -1.0 };
                (10 * gap + random.usize(..10), ns)
            };
            let steps: Vec<_> = stepped.into_iter().map(&mut step).collect();
            let (mut constraints, mut events, mut starts) = (Vec::new(), Vec::new(), Vec::new());
            for span in 0..=10 * gaps {
                let gained: f64 = steps.iter().filter(|it| it.0 < span).map(|it| it.1).sum();
                for (time, is_floor) in
                    [(span as f64 * 2e8, true), (span as f64 * 2e8 + 5e6, false)]
                {
                    let (x, delay) = (time * (1.0 + drift) + gained, 2e4 + 1e5 * random.f64());
                    let offset = time - x + if is_floor { -delay } else { delay };
                    constraints.extend((span % 10 == 0).then_some(Constraint {
                        x,
                        offset,
                        is_floor,
                    }));
                    events.push((x, u32::from(is_floor)));
                    starts.extend(is_floor.then_some(time));
                }
            }
            let times = [events[0].0, events[events.len() - 1].0];
            let fit = Fit::new(constraints, times, || events.clone()).unwrap();
            let all: f64 = steps.iter().map(|it| it.1.abs()).sum();
            assert_eq!(fit.steps.is_empty(), steps.is_empty(), "case {case}");
            assert!(fit.error < 2.0 * all + 2e6, "case {case}: {}", fit.error);
            for (span, time) in events.chunks(2).zip(starts) {
                let [start, end] = [span[0].0, span[1].0].map(|x| x + fit.offset(x));
                assert!((start - time).abs() <= fit.error, "case {case} at {time}");
                assert!((end - start - 5e6).abs() < 1e4, "case {case} at {time}: {}", end - start);
            }
        }
    }
}
