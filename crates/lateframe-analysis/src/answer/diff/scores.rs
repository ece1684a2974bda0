//! How often a comparison is wrong, on seeded series. `--nocapture` prints the figures, and
//! `TRIALS=1000` makes them exact enough to quote.

use std::rc::Rc;

use super::hits::Hits;
use super::readings::{Evidence, Key, Reading, Readings};
use super::sample::Sample;
use super::series::Series;
use super::{MEDIAN_SHARES, MedianFrame, RISK, Trend, compare};
use crate::figures::Distribution;
use crate::model::Time;
use crate::workloads::{Draws, STEADY, Workload, trials};

const FIGURES: [(&str, f64); 3] = [("p50_ns", 0.5), ("p90_ns", 0.9), ("p99_ns", 0.99)];

/// As `--keep-late` leaves them: the slowest 0.5% and about 100 others have a time.
fn sifted(values: Vec<u64>) -> Sample {
    let (mut all, mut kept, count) = (Distribution::default(), Series::default(), values.len());
    values.iter().for_each(|&ns| all.add(ns));
    all.summarise();
    let limit = *values.clone().select_nth_unstable(count * 995 / 1000).1;
    let time = |at: usize| Time(at as i64 * 1_000_000);
    let is_kept = |&(at, &ns): &(usize, &u64)| ns > limit || at % count.div_ceil(100) == 0;
    values.iter().enumerate().filter(is_kept).for_each(|(at, &ns)| kept.add(time(at), ns));
    Sample::sifted(&all, &kept, (time(0), time(count)))
}

/// The verdicts on p50, p90 and p99, at the risk that they have beside two rates and a table of stages.
fn verdicts(pair: [Vec<u64>; 2], sample: fn(Vec<u64>) -> Sample) -> Vec<Trend> {
    let frame = MedianFrame { ns: pair[0][0], count: pair[0].len() as u64 };
    let key = |figure| Key { name: String::new(), run: None, domain: None, figure };
    let [before, after] = pair.map(|values| {
        let (count, sample) = (values.len(), Rc::new(sample(values)));
        let reading = |share: f64| Reading {
            value: sample.sorted[(share * (sample.sorted.len() - 1) as f64).round() as usize]
                as f64,
            count: count as u64,
            evidence: Evidence::Percentile(sample.clone(), share),
        };
        Readings::from(FIGURES.map(|(figure, share)| (key(figure), reading(share))))
    });
    let risk = RISK / 2.0 * (MEDIAN_SHARES + 2.0) / (MEDIAN_SHARES + 4.0);
    compare(before, after, frame, risk).iter().map(|it| it.verdict).collect()
}

/// For how many of `pairs` seeded pairs `is_it` holds, and how many there were. Both are printed too.
fn count(label: &str, pairs: u64, mut is_it: impl FnMut(&mut Draws) -> bool) -> [u64; 2] {
    let pairs = trials(pairs);
    let found = (0..pairs).filter(|&seed| is_it(&mut Draws::new(label, seed))).count() as u64;
    println!("{label}: {found} of {pairs}");
    [found, pairs]
}

fn share(label: &str, pairs: u64, is_it: impl FnMut(&mut Draws) -> bool) -> f64 {
    let [found, pairs] = count(label, pairs, is_it);
    found as f64 / pairs as f64
}

#[test]
fn few_pairs_of_one_workload_are_called_different() {
    type Keep = fn(Vec<u64>) -> Sample;
    for (kept, sample) in [("whole", Sample::in_order as Keep), ("sifted", sifted)] {
        for (name, workload) in STEADY {
            let (mut wrong, mut all) = (0, 0);
            for (frames, pairs) in [(30, 40), (100, 40), (200, 30), (1000, 10), (5000, 2)] {
                let label = format!("{kept}, {name}, {frames} frames");
                let [found, pairs] = count(&label, pairs, |draws| {
                    let pair = [(); 2].map(|()| workload(draws, frames));
                    verdicts(pair, sample).iter().any(|it| it.is_change())
                });
                (wrong, all) = (wrong + found, all + pairs);
            }
            assert!(wrong * 20 <= all, "{kept}, {name}: {wrong} of {all}");
        }
    }
}

/// The verdict on the share of values over `deadline_ns`, at the risk that it has beside three percentiles.
fn miss_verdict(pair: [Vec<u64>; 2], deadline_ns: u64) -> Trend {
    let frame = MedianFrame { ns: pair[0][0], count: pair[0].len() as u64 };
    let [before, after] = pair.map(|values| {
        let hits = Hits::InOrder(values.iter().map(|&ns| ns > deadline_ns).collect());
        let key = Key { name: String::new(), run: None, domain: None, figure: "miss_rate" };
        let (value, count) = (hits.share(), hits.count());
        Readings::from([(key, Reading { value, count, evidence: Evidence::Rate(hits) })])
    });
    compare(before, after, frame, RISK / 2.0 / (MEDIAN_SHARES + 4.0))[0].verdict
}

#[test]
fn few_miss_rates_of_one_workload_are_called_different() {
    for (name, workload) in STEADY {
        let mut usual = workload(&mut Draws::new(name, 0), 20_000);
        usual.sort_unstable();
        let (mut wrong, mut all) = (0, 0);
        for (frames, late) in [(400, 0.5), (400, 0.2), (400, 0.02), (1500, 0.1)] {
            let deadline_ns = usual[(usual.len() as f64 * (1.0 - late)) as usize];
            let [found, pairs] =
                count(&format!("{late} late, {name}, {frames} frames"), 25, |draws| {
                    miss_verdict([(); 2].map(|()| workload(draws, frames)), deadline_ns).is_change()
                });
            (wrong, all) = (wrong + found, all + pairs);
        }
        assert!(wrong * 50 <= all, "{name}: {wrong} of {all}");
    }
}

fn scaled(values: Vec<u64>, factor: f64) -> Vec<u64> {
    values.into_iter().map(|ns| (ns as f64 * factor) as u64).collect()
}

#[test]
fn a_tenth_on_the_median_is_found_in_200_frames() {
    for (spread, memory) in [(0.05, 0.0), (0.12, 0.0), (0.06, 0.5)] {
        let found = share(&format!("p50, spread {spread}, memory {memory}"), 100, |draws| {
            let [before, after] = [(); 2].map(|()| draws.lognormal(200, spread, memory));
            verdicts([before, scaled(after, 1.1)], Sample::in_order)[0] == Trend::Worse
        });
        assert!(found >= 0.95, "{found} with a spread of {spread} and a memory of {memory}");
    }
}

#[test]
fn twice_the_p99_is_found_in_5000_frames() {
    // Each with the share of its frames, from the slowest, that take twice as long afterwards.
    let workloads: [(&str, f64, Workload); 5] = [
        ("noise", 0.02, |draws, frames| draws.lognormal(frames, 0.1, 0.0)),
        ("wide noise", 0.03, |draws, frames| draws.lognormal(frames, 0.5, 0.0)),
        ("memory 0.9", 0.05, |draws, frames| draws.lognormal(frames, 0.1, 0.9)),
        ("memory 0.97", 1.0, |draws, frames| draws.lognormal(frames, 0.07, 0.97)),
        ("Pareto 2.5", 1.0, |draws, frames| draws.pareto(frames, 2.5)),
    ];
    for (name, slowed, workload) in workloads {
        let found = share(&format!("p99, {name}, {slowed} slowed"), 20, |draws| {
            let [before, after] = [(); 2].map(|()| workload(draws, 5000));
            let limit = *after.clone().select_nth_unstable((5000.0 * (1.0 - slowed)) as usize).1;
            let after = after.into_iter().map(|ns| if ns >= limit { 2 * ns } else { ns });
            verdicts([before, after.collect()], Sample::in_order)[2] == Trend::Worse
        });
        assert!(found >= 0.95, "{found} for {name}");
    }
}

#[test]
fn a_ninefold_gain_is_better_while_both_sides_drift() {
    for (frames, drift) in [(20, 0.1), (50, 0.1), (100, 0.1), (100, 0.5), (2000, 0.5)] {
        let mut draws = Draws::new("ninefold", 0);
        let pair = [9.0, 1.0].map(|level| {
            let rise = |at| level * (1.0 + drift * at as f64 / frames as f64);
            let values = draws.lognormal(frames, 0.01, 0.0).into_iter().enumerate();
            values.map(|(at, ns)| (ns as f64 * rise(at)) as u64).collect()
        });
        let figures = if frames >= 100 { 2 } else { 1 };
        for sample in [Sample::in_order, sifted] {
            let found = verdicts(pair.clone(), sample);
            assert_eq!(found[..figures], [Trend::Better; 2][..figures], "{frames}, {drift}");
        }
    }
}

#[test]
fn a_tail_that_is_gone_is_better_although_what_is_left_comes_in_bursts() {
    for frames in [1000, 3000, 10_000] {
        let found = share(&format!("tail, {frames} frames"), 5, |draws| {
            let pair = [0.04, 0.0].map(|chance| {
                let mut values = draws.lognormal(frames, 0.02, 0.0);
                values[frames / 3..][..frames / 80].iter_mut().for_each(|ns| *ns += *ns / 3);
                values[frames / 2] *= 30;
                draws.with_stalls(values, chance, 20.0)
            });
            verdicts(pair, Sample::in_order)[2] == Trend::Better
        });
        assert!(found >= 0.95, "{found} with {frames} frames");
    }
}
