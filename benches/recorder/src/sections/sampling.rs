//! How much sampling counters every millisecond slows a busy thread.
//!
//! Two runs of a program differ by more than the target. So one process does the same work with the
//! sampler on and off in turn, and each turn is set against its neighbour.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lateframe::counters::{Counter, Counters};

use crate::bench::Bench;
use crate::job::Job;
use crate::span_loop::opaque;
use crate::spread::Spread;
use crate::table::{Table, verdict};

const COUNTERS: &str = "task-clock,page-faults,memory";
const TURNS: u64 = 40;
/// About 20 ms.
const STEPS: u64 = 15_000_000;
const MAX_PERCENT: f64 = 1.0;

fn time_work() -> f64 {
    let start = Instant::now();
    opaque((0..STEPS).fold(1, |value: u64, step| opaque(value).wrapping_mul(value | 1) ^ step));
    start.elapsed().as_secs_f64()
}

/// Runs in the child, and gives the median ratio. With `by_record`, the sampler is its parent's,
/// which it holds still for the turns without.
pub fn measure(turns: u64, by_record: bool) -> Result<f64> {
    let own = if by_record { Vec::new() } else { Counter::list(COUNTERS)? };
    let counters = Arc::new(Counters::of_process(own)?);
    // SAFETY: neither call touches memory.
    let signal_record = |signal| by_record.then(|| unsafe { libc::kill(libc::getppid(), signal) });
    let mut ratios = Vec::new();
    for _ in 0..turns {
        signal_record(libc::SIGSTOP);
        let without = time_work();
        signal_record(libc::SIGCONT);
        let start = || Arc::clone(&counters).sample_every(Duration::from_millis(1));
        let _sampler = (!by_record).then(start).transpose()?;
        ratios.push(time_work() / without);
    }
    Ok(Spread::of(ratios, |ratio| ratio).median)
}

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(["Sampler", "Slower by, %", "Target", "", "Samples, fewest"]);
    let cases: [(_, &[&str]); 2] = [
        ("`Counters::sample_every`", &[]),
        ("`record --sample 1ms`", &["--counters", COUNTERS, "--sample", "1ms"]),
    ];
    for (label, options) in cases {
        eprintln!("sampling: {label}");
        let job = Job::Sampling { turns: bench.scaled(TURNS), by_record: !options.is_empty() };
        let (mut ratios, mut fewest) = (Vec::<f64>::new(), u64::MAX);
        for _ in 0..bench.rounds {
            let trace = bench.trace_file()?;
            ratios.push(bench.record_command(options, &job.command()?, &trace.path)?);
            fewest = fewest.min(bench.report(&trace.path)?.samples);
        }
        ensure!(fewest > 0, "{label} recorded nothing");
        let percent = Spread::of(ratios, |ratio| 100.0 * (ratio - 1.0));
        let (target, met) = (format!("≤ {MAX_PERCENT}"), percent.median <= MAX_PERCENT);
        table.row([label, &percent.show(2), &target, verdict(met), &fewest.to_string()]);
    }
    println!("\n## Sampling every millisecond\n");
    println!("A busy thread's wall time, while {COUNTERS} are sampled for its process.");
    println!("{table}");
    Ok(())
}
