//! The pipelines on which causes and predictions are scored, each with its deadline in microseconds.

use crate::pipeline::{Batch, Pipeline, Stage, stage};

/// In these the trace cannot show which frame a fault goes with, once batches or calls fall otherwise.
/// So a prediction has to guess, and its error is reported and held to no bound.
pub(crate) const AMBIGUOUS: [&str; 2] = ["a pool of batchers", "a pool that calls a device"];

pub(crate) fn all() -> Vec<(&'static str, Pipeline, u64)> {
    let of =
        |stages: &[Stage]| Pipeline { frames: 2000, fault_chance: 0.03, ..Pipeline::of(stages) };
    let random = |stages: &[Stage]| Pipeline { is_random: true, fault: 60_000.0, ..of(stages) };
    let (pre, post) = (stage("pre", 0, 3000.0, &[]), stage("post", 2, 2000.0, &[1]));
    let infer = |micros| Stage { layers: 3, ..stage("infer", 1, micros, &[0]) };
    let batched = |most, timeout| Stage {
        batch: Some(Batch { most, timeout, each: 2000.0 }),
        ..infer(14_000.0)
    };
    let caller = Stage { calls: Some(1), ..stage("handle", 0, 16_000.0, &[]) };
    let branches =
        [pre, infer(12_000.0), stage("flow", 2, 8000.0, &[0]), stage("join", 3, 4000.0, &[1, 2])];
    let two_networks = [pre, infer(7000.0), post, stage("embed", 1, 4000.0, &[2])];
    let room = [2; 8];
    vec![
        ("a line", of(&[pre, infer(14_000.0), post]), 33_000),
        ("random arrivals", random(&[pre, infer(10_000.0), post]), 60_000),
        ("a pool", of(&[pre, infer(45_000.0), post]).with_workers(1, 3), 65_000),
        (
            "pools, random arrivals",
            random(&[pre, infer(44_000.0), post]).with_workers(0, 2).with_workers(1, 4),
            100_000,
        ),
        (
            "full batches",
            Pipeline { period: 10_000.0, ..of(&[pre, batched(4, 100_000.0), post]) },
            70_000,
        ),
        (
            "batches, random arrivals",
            Pipeline { period: 10_000.0, ..random(&[pre, batched(4, 10_000.0), post]) },
            70_000,
        ),
        (
            "a pool of batchers",
            Pipeline {
                period: 5000.0,
                ..random(&[pre, batched(8, 5000.0), post])
                    .with_workers(0, 2)
                    .with_workers(1, 2)
                    .with_workers(2, 2)
            },
            65_000,
        ),
        (
            "runs that share a device",
            Pipeline {
                runs: &["a", "b", "c"],
                period: 30_000.0,
                frames: 700,
                ..of(&[pre, infer(6000.0), post])
            },
            30_000,
        ),
        ("two networks on a device", random(&two_networks), 70_000),
        (
            "a pool that calls a device",
            random(&[caller, stage("infer", 1, 8000.0, &[])]).with_workers(0, 3),
            70_000,
        ),
        (
            "the same, in a span",
            random(&[Stage { call_span: Some("wait"), ..caller }, stage("infer", 1, 8000.0, &[])])
                .with_workers(0, 3),
            70_000,
        ),
        (
            "one thread, two stages",
            of(&[pre, infer(11_000.0), stage("post", 0, 6000.0, &[1])]),
            38_000,
        ),
        ("branches, random arrivals", random(&branches), 70_000),
        (
            "bounded queues",
            Pipeline { room, fault: 70_000.0, ..of(&[pre, infer(12_000.0), post]) },
            50_000,
        ),
        (
            "bursts of uneven work",
            Pipeline {
                burst: 4,
                spread: 0.4,
                ..of(&[pre, infer(20_000.0), post]).with_workers(1, 2)
            },
            75_000,
        ),
    ]
}
