//! What many processes and threads cost, where each records little.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::spread::Spread;
use crate::table::{Table, verdict};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/c/many.c");

const FORKS: u64 = 2000;
const PROCESSES: u64 = 200;
const THREADS: u64 = 2000;

struct Round {
    /// Bare, under `record`, and with `LATEFRAME_OUTPUT`.
    fork_ns: [f64; 3],
    /// Bare, and under `record`.
    bytes: [f64; 2],
    frames_lost: f64,
}

pub fn run(bench: &Bench) -> Result<()> {
    let folder = bench.trace_file()?;
    let program = folder.path.with_file_name("many");
    bench.compile(SOURCE, &program)?;
    let command = |job: &str, count: u64| {
        let mut command = Command::new(&program);
        command.args([job, &count.to_string()]);
        command
    };
    // Gives its reply, and the spans that its trace has.
    let recorded = |job, count, is_supervised| -> Result<(f64, u64)> {
        let trace = bench.trace_file()?;
        let reply = match is_supervised {
            true => bench.record_command(&[], &command(job, count), &trace.path)?,
            false => bench.run_command(command(job, count), Some(&trace.path))?,
        };
        Ok((reply, bench.report(&trace.path)?.kept.spans))
    };
    let round = |_| {
        let bare = |job, count| bench.run_command::<f64>(command(job, count), None);
        let bare_ns = bare("forks", FORKS)?;
        let [supervised, alone] =
            [recorded("forks", FORKS, true)?, recorded("forks", FORKS, false)?];
        let (bytes, spans) = recorded("processes", PROCESSES, true)?;
        ensure!(
            [supervised.1, alone.1, spans] == [FORKS, FORKS, 10 * PROCESSES],
            "a process was not recorded"
        );
        let (frames, kept) = recorded("threads", THREADS, true)?;
        Ok(Round {
            fork_ns: [bare_ns, supervised.0, alone.0],
            bytes: [bare("processes", PROCESSES)?, bytes],
            frames_lost: frames - kept as f64,
        })
    };
    eprintln!("many processes and threads");
    let rounds = (0..bench.rounds).map(round).collect::<Result<Vec<_>>>()?;

    let mut table = Table::new(["Figure", "Measured", "Target", ""]);
    let mut row = |label, figure: &dyn Fn(&Round) -> f64, decimals, most: Option<f64>| {
        let spread = Spread::of(&rounds, figure);
        let target = most.map_or(String::new(), |most| format!("≤ {most}"));
        table.row([
            label,
            &spread.show(decimals),
            &target,
            most.map_or("", |most| verdict(spread.median <= most)),
        ]);
    };
    row("A bare fork and wait, µs", &|it| it.fork_ns[0] / 1e3, 0, None);
    row("With one span under `record`, × that", &|it| it.fork_ns[1] / it.fork_ns[0], 2, Some(2.0));
    row(
        "With one span and `LATEFRAME_OUTPUT`, × that",
        &|it| it.fork_ns[2] / it.fork_ns[0],
        2,
        Some(2.0),
    );
    row("200 processes unrecorded, MB", &|it| it.bytes[0] / 1e6, 1, None);
    row("With 40 events each, and `record` itself, MB", &|it| it.bytes[1] / 1e6, 1, Some(100.0));
    row("Stages lost by 2,000 live threads", &|it| it.frames_lost, 0, Some(0.0));
    println!("\n## Many processes and threads\n");
    println!("Memory is each process's share of its pages, and its page tables.");
    println!("{table}");
    Ok(())
}
