//! The dense spans again, each timed by itself, to show the tail that a mean hides.
//!
//! Interrupts and preemption land in the tail whatever is timed, so the floor gets the same pass.

use std::time::Instant;

use anyhow::Result;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::dense;
use crate::bench::Bench;
use crate::clock;
use crate::job::Job;
use crate::recorders::baseline::Floor;
use crate::recorders::lateframe::LiteralName;
use crate::span_loop::{Recorder, work};
use crate::spread::Spread;
use crate::table::Table;

/// Minutes at any clock rate, so that the histogram never has to grow.
const MAX_TICKS: u64 = 1 << 40;
const SIGNIFICANT_DIGITS: u8 = 3;

#[derive(Serialize, Deserialize)]
pub struct Sample {
    floor: Calls,
    lateframe: Calls,
}

#[derive(Serialize, Deserialize)]
struct Calls {
    /// Kept out of the other figures, because the first span may set the recorder up.
    first_ns: f64,
    p50_ns: f64,
    p9999_ns: f64,
    worst_ns: f64,
}

/// Runs in the child.
pub fn measure(spans: u64) -> Result<Sample> {
    let floor = time_each(&Floor, spans)?;
    Ok(Sample { floor, lateframe: time_each(&LiteralName, spans)? })
}

#[inline(never)]
fn time_each(recorder: &impl Recorder, spans: u64) -> Result<Calls> {
    let mut histogram = Histogram::<u64>::new_with_max(MAX_TICKS, SIGNIFICANT_DIGITS)?;
    let mut first = 0;
    let (start, start_ticks) = (Instant::now(), clock::ticks());
    for index in 0..spans {
        // The two barriers keep the recorder's loads and stores between the clock reads.
        let before = clock::ticks();
        work();
        recorder.span(0);
        work();
        let ticks = clock::ticks().saturating_sub(before);
        if index == 0 {
            first = ticks;
        } else {
            histogram.saturating_record(ticks);
        }
    }
    let ns_per_tick = start.elapsed().as_nanos() as f64 / (clock::ticks() - start_ticks) as f64;
    let ns = |ticks: u64| ticks as f64 * ns_per_tick;
    Ok(Calls {
        first_ns: ns(first),
        p50_ns: ns(histogram.value_at_quantile(0.5)),
        p9999_ns: ns(histogram.value_at_quantile(0.9999)),
        worst_ns: ns(histogram.max()),
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    let spans = bench.scaled(dense::SPANS);
    let mut samples: Vec<Sample> = Vec::new();
    let mut fewest_kept = u64::MAX;
    for round in 1..=bench.rounds {
        eprintln!("dense, single calls: round {round} of {}", bench.rounds);
        let trace = bench.trace_file()?;
        samples.push(bench.record(&Job::SingleCalls { spans }, &trace.path)?);
        fewest_kept = fewest_kept.min(bench.report(&trace.path)?.kept.spans);
    }

    println!("\n## Dense spans, one call at a time\n");
    println!(
        "A separate pass of {spans} spans with a clock read on either side of each, which adds \
         about one read to every figure. The floor's tail is the machine's own noise. The first \
         span, which may set the recorder up, is shown apart. The worst round kept {fewest_kept} \
         spans."
    );
    let mut table = Table::new(["Case", "p50, ns", "p99.99, ns", "Worst, µs", "First span, µs"]);
    let floor: Vec<_> = samples.iter().map(|sample| &sample.floor).collect();
    let lateframe: Vec<_> = samples.iter().map(|sample| &sample.lateframe).collect();
    for (label, rounds) in [("Floor", floor), ("lateframe, under `record`", lateframe)] {
        table.row([
            label,
            &Spread::of(&rounds, |calls| calls.p50_ns).show(0),
            &Spread::of(&rounds, |calls| calls.p9999_ns).show(0),
            &Spread::of(&rounds, |calls| calls.worst_ns / 1e3).show(1),
            &Spread::of(&rounds, |calls| calls.first_ns / 1e3).show(1),
        ]);
    }
    println!("{table}");
    Ok(())
}
