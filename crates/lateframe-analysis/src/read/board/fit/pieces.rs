//! Cuts messages that no one line fits into stretches that each have one.
//!
//! A line joins any two exchanges, so it would hide a step between them as a steep drift. A stretch
//! therefore has a drift of its own only where a third exchange bears that out. Any other keeps to
//! the drift that the clock usually has.

use std::ops::Range;

use itertools::Itertools;

use super::lines::{ANY_DRIFT, Constraint, Drifts, Line, Lines, has_both, round_trips};

/// How far a crystal's drift moves from the usual as it warms.
const WANDER: f64 = 20e-6;
/// A drift is not borne out if this much of its stretch lies between two messages.
const LONGEST_SILENCE: f64 = 0.6;
/// A drift is pinned down if the doubt in it comes to no more than this many round trips.
const PINNED_ROUND_TRIPS: f64 = 16.0;

pub(super) struct Piece {
    /// Its constraints, by their places.
    pub(super) range: Range<usize>,
    pub(super) lines: Lines,
    pub(super) line: Line,
}

/// In order, and never none. `all` are in order of `x`, and have both floors and ceilings.
pub(super) fn cut(all: &[Constraint]) -> Vec<Piece> {
    let lines = Lines::new(all, ANY_DRIFT);
    let whole = Piece { range: 0..all.len(), line: lines.middle(0.0), lines };
    if whole.lines.exist() {
        return vec![whole];
    }
    let usual = usual_drift(all);
    let (mut pieces, mut end, near) = (Vec::<Piece>::new(), 0, usual - WANDER..=usual + WANDER);
    while end < all.len() {
        let (mut start, rest) = (end, &all[end..]);
        end += borne_out(&rest[..fitting(rest, &ANY_DRIFT)]).max(fitting(rest, &near));
        let is_near = Lines::new(&all[start..end], near.clone()).exist();
        // The piece before may have taken the first half of this one's only exchange.
        if !has_both(&all[start..end]) {
            let earliest = pieces.last().map_or(start, |it| it.range.start + 1);
            let other = (earliest..start).rfind(|&at| all[at].is_floor != all[start].is_floor);
            start = other.unwrap_or(start);
        }
        let lines = Lines::new(&all[start..end], if is_near { near.clone() } else { ANY_DRIFT });
        if has_both(&all[start..end]) && lines.exist() {
            pieces.push(Piece { range: start..end, line: lines.middle(usual), lines });
        }
    }
    if pieces.is_empty() { vec![whole] } else { pieces }
}

/// How many of the first constraints one line fits. It is at least 1.
fn fitting(constraints: &[Constraint], drifts: &Drifts) -> usize {
    let fits = |len: usize| {
        len <= constraints.len() && Lines::new(&constraints[..len], drifts.clone()).exist()
    };
    let (mut good, mut bad) = (1, 2);
    while fits(bad) {
        (good, bad) = (bad, 2 * bad);
    }
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        *(if fits(middle) { &mut good } else { &mut bad }) = middle;
    }
    good
}

/// The time that the floors cover, or the ceilings if that is shorter.
fn length(constraints: &[Constraint]) -> f64 {
    let of = |is_floor| {
        let times = constraints.iter().filter(|it| it.is_floor == is_floor).map(|it| it.x);
        times
            .clone()
            .next()
            .zip(times.clone().next_back())
            .map_or(0.0, |(first, last)| last - first)
    };
    of(true).min(of(false))
}

fn is_pinned(constraints: &[Constraint], round_trip: f64) -> bool {
    let ((least, most), ns) = (Lines::new(constraints, ANY_DRIFT).drifts(), length(constraints));
    ns > 0.0 && (most - least) * ns <= PINNED_ROUND_TRIPS * round_trip
}

/// How many of the first of these bear a drift out, which may be none.
fn borne_out(constraints: &[Constraint]) -> usize {
    let Some((first, last)) = constraints.first().zip(constraints.last()) else { return 0 };
    let (from, ns) = (first.x, last.x - first.x);
    if length(constraints) == 0.0 {
        return 0;
    }
    let places = |is_floor| constraints.iter().positions(move |it| it.is_floor == is_floor);
    let mut neighbours = [true, false].into_iter().flat_map(|kind| places(kind).tuple_windows());
    let is_silence =
        |&(a, b): &(usize, usize)| constraints[b].x - constraints[a].x > LONGEST_SILENCE * ns;
    if let Some((_, after)) = neighbours.find(is_silence) {
        return borne_out(&constraints[..after]);
    }
    // A lone floor or ceiling at an end fits many a wrong line, so each end must show the drift itself.
    let line = Lines::new(constraints, ANY_DRIFT).middle(0.0);
    let trips: Vec<_> = round_trips(constraints, line).sorted_by(f64::total_cmp).collect();
    let at = |part: f64| constraints.partition_point(|it| it.x < from + part * ns);
    let ends = [&constraints[..at(LONGEST_SILENCE)], &constraints[at(1.0 - LONGEST_SILENCE)..]];
    if ends.iter().all(|end| is_pinned(end, trips[trips.len() / 2])) {
        constraints.len()
    } else {
        0
    }
}

/// That of the longest stretch that bears one out, or else the least that any long stretch has.
fn usual_drift(all: &[Constraint]) -> f64 {
    let (mut stretches, mut rest) = (Vec::new(), all);
    while !rest.is_empty() {
        let own = &rest[..fitting(rest, &ANY_DRIFT)];
        let borne_out = borne_out(own);
        stretches.extend([(&own[..borne_out], true), (own, false)]);
        rest = &rest[borne_out.max(own.len() / 4).max(1)..];
    }
    let line = |own| Lines::new(own, ANY_DRIFT).middle(0.0);
    let quickest = |own| round_trips(own, line(own)).fold(f64::INFINITY, f64::min);
    stretches
        .retain(|&(own, is_sure)| length(own) > 0.0 && (is_sure || is_pinned(own, quickest(own))));
    // A burst of messages is too short to show a drift.
    let least = stretches.iter().map(|it| length(it.0)).fold(0.0, f64::max) / 4.0;
    stretches.retain(|it| length(it.0) >= least);
    let drift = |own| line(own).drift;
    let sure =
        stretches.iter().filter(|it| it.1).max_by(|a, b| length(a.0).total_cmp(&length(b.0)));
    let slightest =
        || stretches.iter().map(|it| drift(it.0)).min_by(|a, b| a.abs().total_cmp(&b.abs()));
    sure.map(|it| drift(it.0)).or_else(slightest).unwrap_or(0.0)
}
