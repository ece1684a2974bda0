//! How often a shape is found in seeded series that have none, and in those that have one.
//! `--nocapture` prints the figures, and `TRIALS=1000` makes them exact enough to quote.

use super::points::Point;
use super::{ShapeKind, find, quantile};
use crate::workloads::{Draws, STEADY, Workload, trials};

/// The deadline is twice the median.
fn kind_of(latencies: Vec<u64>) -> Option<ShapeKind> {
    let deadline_ns = 2 * quantile(latencies.iter().copied(), 0.5);
    let point = |ns| Point { ns, is_late: ns > deadline_ns, ..Point::default() };
    find(&latencies.into_iter().map(point).collect::<Vec<_>>()).map(|it| it.kind)
}

/// For each of `runs` seeded runs. The counts are printed too.
fn kinds(name: &str, workload: Workload, frames: usize, runs: u64) -> Vec<Option<ShapeKind>> {
    let label = format!("{name}, {frames} frames");
    let run = |seed| kind_of(workload(&mut Draws::new(&label, seed), frames));
    let all: Vec<_> = (0..trials(runs)).map(run).collect();
    let [steps, drifts, spells, peaks] =
        [ShapeKind::Step, ShapeKind::Drift, ShapeKind::Spell, ShapeKind::TwoPeaks]
            .map(|kind| all.iter().filter(|&&it| it == Some(kind)).count());
    println!(
        "{label}: {steps} steps, {drifts} drifts, {spells} spells, {peaks} with two peaks, of {}",
        all.len()
    );
    all
}

/// With 10% of noise, and multiplied by what `factor` gives for each frame's number and its place from 0 to 1.
fn shaped(draws: &mut Draws, frames: usize, factor: fn(usize, f64) -> f64) -> Vec<u64> {
    let values = draws.lognormal(frames, 0.1, 0.0).into_iter().enumerate();
    values.map(|(at, ns)| (ns as f64 * factor(at, at as f64 / frames as f64)) as u64).collect()
}

#[test]
fn steady_runs_seldom_have_a_shape() {
    let others: [(&str, Workload); 3] = [
        ("warm-up", |draws, frames| shaped(draws, frames, |at, _| if at < 15 { 6.0 } else { 1.0 })),
        ("fading warm-up", |draws, frames| {
            shaped(draws, frames, |at, _| 1.0 + 9.0 * 0.7f64.powi(at as i32))
        }),
        ("3% stalls", |draws, frames| {
            let values = draws.lognormal(frames, 0.05, 0.0);
            draws.with_stalls(values, 0.03, 4.0)
        }),
    ];
    let mut all = Vec::new();
    for (name, workload) in STEADY.into_iter().chain(others) {
        for (frames, runs) in [(20, 20), (60, 40), (200, 30), (1000, 6), (5000, 1)] {
            all.extend(kinds(name, workload, frames, runs));
        }
    }
    let wrong = all.iter().flatten().count();
    assert!(wrong * 200 <= all.len(), "{wrong} of {}", all.len());
}

#[test]
fn each_shape_is_found_through_noise_and_told_from_the_others() {
    use ShapeKind::{Drift, Spell, Step, TwoPeaks};
    let cases: [(&str, ShapeKind, usize, Workload); 9] = [
        ("a slow third among stalls", Spell, 600, |draws, frames| {
            let values = shaped(draws, frames, |at, _| if at / 200 == 1 { 3.0 } else { 1.0 });
            draws.with_stalls(values, 0.03, 3.0)
        }),
        ("half as slow again", Step, 200, |draws, frames| {
            shaped(draws, frames, |_, way| if way < 0.6 { 1.0 } else { 1.5 })
        }),
        ("twice as fast", Step, 1000, |draws, frames| {
            shaped(draws, frames, |_, way| if way < 0.1 { 2.0 } else { 1.0 })
        }),
        ("30% late at the end", Step, 2000, |draws, frames| {
            let [first, last] =
                [frames * 4 / 5, frames / 5].map(|it| draws.lognormal(it, 0.1, 0.0));
            [first, draws.with_stalls(last, 0.3, 6.0)].concat()
        }),
        ("a climb to twice", Drift, 200, |draws, frames| shaped(draws, frames, |_, way| 1.0 + way)),
        ("a fall of a third", Drift, 2000, |draws, frames| {
            shaped(draws, frames, |_, way| 1.0 - way / 3.0)
        }),
        ("a climb from halfway", Drift, 1000, |draws, frames| {
            shaped(draws, frames, |_, way| (4.0 * way - 1.0).max(1.0))
        }),
        ("every third twice as slow", TwoPeaks, 150, |draws, frames| {
            shaped(draws, frames, |at, _| if at % 3 == 0 { 2.0 } else { 1.0 })
        }),
        ("15% ten times as slow", TwoPeaks, 1000, |draws, frames| {
            let values = draws.lognormal(frames, 0.2, 0.0);
            draws.with_stalls(values, 0.15, 10.0)
        }),
    ];
    for (name, kind, frames, workload) in cases {
        let all = kinds(name, workload, frames, 20);
        let [right, none] =
            [Some(kind), None].map(|wanted| all.iter().filter(|&&it| it == wanted).count());
        assert!(right * 10 >= all.len() * 9, "{name}: {right} of {}", all.len());
        assert!((all.len() - right - none) * 100 <= all.len(), "{name} is taken for another shape");
    }
}

#[test]
fn three_peaks_are_not_called_two() {
    let three: Workload = |draws, frames| shaped(draws, frames, |at, _| [1.0, 3.0, 9.0][at % 3]);
    assert!(kinds("three peaks", three, 600, 10).iter().all(Option::is_none));
}
