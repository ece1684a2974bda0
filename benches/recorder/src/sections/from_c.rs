//! What spans and sections cost a C program, through the shared library.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::bench::Bench;
use crate::spread::Spread;
use crate::table::{Table, verdict};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/c/calls.c");

struct Floor {
    label: &'static str,
    max_ratio: f64,
    turns: u64,
    calls: u64,
}

/// In one turn, so that the drain does not slow the floor and flatter the ratio.
const CLOCK: Floor = Floor { label: "Two clock reads", max_ratio: 1.5, turns: 1, calls: 5_000_000 };
/// In many turns, since a system call's cost drifts by more than the target allows.
const GROUP: Floor = Floor { label: "Two group reads", max_ratio: 1.15, turns: 100, calls: 1000 };

/// Each with its name in the C program.
const CASES: [(&str, &str, &Floor); 5] = [
    ("unguarded", "`LATEFRAME_BEGIN`", &CLOCK),
    ("guarded", "`LATEFRAME_SPAN`", &CLOCK),
    ("itrace_plain", "`itrace_start_section_no_events`", &CLOCK),
    ("counted", "`LATEFRAME_SPAN` with counters", &GROUP),
    ("itrace_counted", "`itrace_start_section`", &GROUP),
];

#[derive(Deserialize)]
struct Sample {
    floor_ns: f64,
    ns: f64,
}

pub fn run(bench: &Bench) -> Result<()> {
    let folder = bench.trace_file()?;
    let program = folder.path.with_file_name("calls");
    bench.compile(SOURCE, &program)?;

    let mut table = Table::new(["Case", "ns", "Floor", "Its ns", "× floor", "Target", "", "Kept"]);
    for (case, label, floor) in CASES {
        eprintln!("from C: {case}");
        let calls = bench.scaled(floor.calls);
        let (mut samples, mut fewest_kept) = (Vec::<Sample>::new(), u64::MAX);
        for _ in 0..bench.rounds {
            let trace = bench.trace_file()?;
            let mut child = Command::new(&program);
            child.arg(case).args([floor.turns, calls].map(|count| count.to_string()));
            samples.push(bench.record_command(&[], &child, &trace.path).context(label)?);
            fewest_kept = fewest_kept.min(bench.report(&trace.path)?.kept.spans);
        }
        ensure!(fewest_kept > 0, "{label} recorded nothing");
        let all = (floor.turns * calls) as f64;
        let ratio = Spread::of(&samples, |sample| sample.ns / sample.floor_ns);
        table.row([
            label,
            &Spread::of(&samples, |sample| sample.ns / all).show(1),
            floor.label,
            &Spread::of(&samples, |sample| sample.floor_ns / all).show(1),
            &ratio.show(2),
            &format!("≤ {}", floor.max_ratio),
            verdict(ratio.median <= floor.max_ratio),
            &format!("{:.1}%", 100.0 * fewest_kept as f64 / (all + 1.0)),
        ]);
    }
    println!("\n## From C, with its end\n");
    println!(
        "Through the shared library, under `record`. The counters are task-clock and page-faults, \
         and a group read is one `read` of those two. \"Kept\" is for the worst round."
    );
    println!("{table}");
    Ok(())
}
