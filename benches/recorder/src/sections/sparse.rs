//! The size of spans that are too long and too far apart for the format's short records.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::bench::Bench;
use crate::job::Job;
use crate::spread::Spread;
use crate::table::{Table, verdict};

/// Each span length, and how many spans of it to record.
const CASES: [(Duration, u64); 2] =
    [(Duration::from_micros(100), 10_000), (Duration::from_millis(10), 1_000)];
/// A round takes over 20 s, and sizes hardly depend on noise.
const MAX_ROUNDS: usize = 3;
const MAX_BYTES_A_SPAN: f64 = 12.0;

/// Runs in the child.
pub fn spin_spans(spans: u64, length: Duration) {
    for _ in 0..spans {
        {
            let _span = lateframe::span!("work");
            spin(length);
        }
        spin(length);
    }
}

fn spin(length: Duration) {
    let start = Instant::now();
    while start.elapsed() < length {
        std::hint::spin_loop();
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let rounds = bench.rounds.min(MAX_ROUNDS);
    let mut cases = CASES.map(|(length, spans)| (length, bench.scaled(spans), Vec::new()));
    for round in 1..=rounds {
        eprintln!("sparse: round {round} of {rounds}");
        for (length, spans, samples) in &mut cases {
            let trace = bench.trace_file()?;
            bench.record::<()>(&Job::Sparse { spans: *spans, length: *length }, &trace.path)?;
            samples.push(bench.report(&trace.path)?.kept);
        }
    }

    println!("\n## Sparse spans\n");
    println!(
        "Spinning spans with gaps of the same length, under `lateframe record`. Sizes are of the \
         whole file. Rounds: {rounds}, judged by the worst."
    );
    let mut table =
        Table::new(["Span", "Spans kept", "File, bytes", "Bytes a span", "Target", "Result"]);
    for (length, spans, samples) in &cases {
        let kept = Spread::of(samples, |kept| kept.spans as f64);
        let all_kept = samples.iter().all(|kept| kept.spans == *spans);
        let bytes = Spread::of(samples, |kept| kept.bytes_a_span());
        table.row([
            &format!("{length:?}"),
            &format!("{} of {spans}", kept.show(0)),
            &Spread::of(samples, |kept| kept.bytes as f64).show(0),
            &bytes.show(2),
            &format!("≤ {MAX_BYTES_A_SPAN}, all kept"),
            verdict(all_kept && bytes.max <= MAX_BYTES_A_SPAN),
        ]);
    }
    println!("{table}");
    Ok(())
}
