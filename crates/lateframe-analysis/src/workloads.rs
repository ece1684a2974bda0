//! Seeded series of latencies, for the tests that measure how often a statistic is wrong.

use std::hash::BuildHasher;

/// The latencies of so many frames, in nanoseconds.
pub(crate) type Workload = fn(&mut Draws, usize) -> Vec<u64>;

const LEVEL_NS: f64 = 10e6;

/// None of these changes over time.
pub(crate) const STEADY: [(&str, Workload); 8] = [
    ("noise", |draws, frames| draws.lognormal(frames, 0.15, 0.0)),
    ("wide noise", |draws, frames| draws.lognormal(frames, 0.8, 0.0)),
    ("memory 0.9", |draws, frames| draws.lognormal(frames, 0.1, 0.9)),
    ("memory 0.97", |draws, frames| draws.lognormal(frames, 0.07, 0.97)),
    ("Pareto 1.5", |draws, frames| draws.pareto(frames, 1.5)),
    ("1% stalls", |draws, frames| {
        let values = draws.lognormal(frames, 0.03, 0.0);
        draws.with_stalls(values, 0.01, 10.0)
    }),
    ("bursts", |draws, frames| {
        let values = draws.lognormal(frames, 0.05, 0.0).into_iter().zip(draws.normal(frames, 0.95));
        values.map(|(ns, load)| if load > 2.1 { 5 * ns } else { ns }).collect()
    }),
    ("a queue at 70%", |draws, frames| draws.queue(frames, 0.7)),
];

/// `TRIALS` replaces the `usual` number, for figures that are exact enough to quote.
pub(crate) fn trials(usual: u64) -> u64 {
    std::env::var("TRIALS").map_or(usual, |it| it.parse().unwrap())
}

pub(crate) struct Draws(fastrand::Rng);

impl Draws {
    pub(crate) fn new(label: &str, seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((label, seed))))
    }

    fn exponential(&mut self) -> f64 {
        -(1.0 - self.0.f64()).ln()
    }

    /// Standard normal values, each with a correlation of `memory` to the one before.
    fn normal(&mut self, count: usize, memory: f64) -> Vec<f64> {
        let mut draw =
            || (2.0 * self.exponential()).sqrt() * (std::f64::consts::TAU * self.0.f64()).cos();
        let (mut value, fresh) = (draw(), (1.0 - memory * memory).sqrt());
        let next = |_| {
            value = value * memory + draw() * fresh;
            value
        };
        (0..count).map(next).collect()
    }

    /// `spread` is the standard deviation of the logarithm.
    pub(crate) fn lognormal(&mut self, frames: usize, spread: f64, memory: f64) -> Vec<u64> {
        let values = self.normal(frames, memory).into_iter();
        values.map(|it| (LEVEL_NS * (spread * it).exp()) as u64).collect()
    }

    pub(crate) fn pareto(&mut self, frames: usize, index: f64) -> Vec<u64> {
        (0..frames).map(|_| (LEVEL_NS * (self.exponential() / index).exp()) as u64).collect()
    }

    /// Each value has this `chance` of being `factor` times as long.
    pub(crate) fn with_stalls(&mut self, values: Vec<u64>, chance: f64, factor: f64) -> Vec<u64> {
        let stall = |ns| if self.0.f64() < chance { (ns as f64 * factor) as u64 } else { ns };
        values.into_iter().map(stall).collect()
    }

    /// One worker, with random arrivals and random work.
    fn queue(&mut self, frames: usize, load: f64) -> Vec<u64> {
        let mut latency = 0f64;
        let next = |_| {
            latency = (latency - self.exponential() / load).max(0.0) + self.exponential();
            (LEVEL_NS * latency) as u64
        };
        (0..frames).map(next).collect()
    }
}
