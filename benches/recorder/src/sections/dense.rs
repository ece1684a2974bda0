//! Spans flat out under `lateframe record`, and `lateframe report` on the trace that they make.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::job::Job;
use crate::procfs;
use crate::recorders::baseline::Floor;
use crate::recorders::lateframe::LiteralName;
use crate::report::Report;
use crate::span_loop::{Load, SPANS_PER_BATCH, run_batches};
use crate::spread::Spread;
use crate::table::{Table, verdict};

pub const SPANS: u64 = 50_000_000;
/// Memory is first read after this fraction of the spans: 1 M at full size.
const EARLY_DIVISOR: u64 = 50;
const FLOOR_DIVISOR: u64 = 10;

const MAX_BYTES_A_SPAN: f64 = 7.0;
/// A pool grows while events wait for the drain, up to its default size.
const MAX_GROWTH_MB: f64 = 16.8;
const MAX_REPORT_MB: f64 = 100.0;

#[derive(Serialize, Deserialize)]
pub struct Application {
    floor_ns: f64,
    /// From before the first span, and so any set-up that it does, to after the last.
    recording: Duration,
    early_resident_bytes: u64,
    final_resident_bytes: u64,
}

struct Sample {
    application: Application,
    /// All of `lateframe record`, which includes the child's floor and the closing summary.
    command: Duration,
    report: Report,
}

/// Runs in the child.
pub fn measure(batches: u64) -> Result<Application> {
    let floor = Load { threads: 1, batches: batches.div_ceil(FLOOR_DIVISOR) }.time(&Floor);
    let timed = |batches| {
        let start = Instant::now();
        run_batches(&LiteralName, 0, batches);
        start.elapsed()
    };
    let early_batches = batches.div_ceil(EARLY_DIVISOR);
    let early = timed(early_batches);
    let early_resident_bytes = procfs::resident_bytes()?;
    let rest = timed(batches - early_batches);
    Ok(Application {
        floor_ns: floor.wall_ns,
        recording: early + rest,
        early_resident_bytes,
        final_resident_bytes: procfs::resident_bytes()?,
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    let batches = bench.scaled(SPANS / SPANS_PER_BATCH);
    let mut samples = Vec::new();
    for round in 1..=bench.rounds {
        eprintln!("dense: round {round} of {}", bench.rounds);
        let trace = bench.trace_file()?;
        let start = Instant::now();
        let application = bench.record(&Job::Dense { batches }, &trace.path)?;
        let command = start.elapsed();
        samples.push(Sample { application, command, report: bench.report(&trace.path)? });
    }

    let spans = batches * SPANS_PER_BATCH;
    println!("\n## Dense spans\n");
    println!(
        "{spans} spans flat out on one thread, under `lateframe record` with default settings. \
         Rounds: {}. Times are judged by the median, and the rest by the worst round.",
        bench.rounds,
    );
    let mut table = Table::new(["Figure", "Measured", "Target", "Result"]);
    add_trace_rows(&mut table, &samples, spans);
    add_application_rows(&mut table, &samples, batches);
    add_report_rows(&mut table, &samples);
    println!("{table}");
    Ok(())
}

fn add_trace_rows(table: &mut Table<4>, samples: &[Sample], spans: u64) {
    let lost = Spread::of(samples, |sample| sample.report.lost_events as f64);
    table.row(["Lost events", &lost.show(0), "0", verdict(lost.max == 0.0)]);

    let kept = Spread::of(samples, |sample| sample.report.kept.spans as f64);
    let all_kept = samples.iter().all(|sample| sample.report.kept.spans == spans);
    table.row(["Spans in the report", &kept.show(0), &spans.to_string(), verdict(all_kept)]);

    let bytes = Spread::of(samples, |sample| sample.report.kept.bytes_a_span());
    table.row([
        "Bytes a span, whole file",
        &bytes.show(2),
        &format!("≤ {MAX_BYTES_A_SPAN}"),
        verdict(bytes.max <= MAX_BYTES_A_SPAN),
    ]);
}

fn add_application_rows(table: &mut Table<4>, samples: &[Sample], batches: u64) {
    let applications = || samples.iter().map(|sample| &sample.application);

    let early_spans = batches.div_ceil(EARLY_DIVISOR) * SPANS_PER_BATCH;
    let early = Spread::of(applications(), |app| megabytes(app.early_resident_bytes));
    let last = Spread::of(applications(), |app| megabytes(app.final_resident_bytes));
    let growth = Spread::of(applications(), |app| {
        megabytes(app.final_resident_bytes) - megabytes(app.early_resident_bytes)
    });
    table.row([&format!("Resident after {early_spans} spans, MB"), &early.show(1), "", ""]);
    table.row(["Resident at the end, MB", &last.show(1), "", ""]);
    table.row([
        "Growth between them, MB",
        &growth.show(2),
        &format!("≤ {MAX_GROWTH_MB}, the pool's limit"),
        verdict(growth.max <= MAX_GROWTH_MB),
    ]);

    let spans = (batches * SPANS_PER_BATCH) as f64;
    let wall = Spread::of(applications(), |app| app.recording.as_secs_f64());
    let ratio =
        Spread::of(applications(), |app| app.recording.as_nanos() as f64 / spans / app.floor_ns);
    let command = Spread::of(samples, |sample| sample.command.as_secs_f64());
    table.row(["Recording, wall s", &wall.show(3), "", ""]);
    table.row(["Recording, × floor", &ratio.show(2), "", ""]);
    table.row(["`record` from start to exit, wall s", &command.show(3), "", ""]);
}

fn add_report_rows(table: &mut Table<4>, samples: &[Sample]) {
    let cpu = Spread::of(samples, |sample| sample.report.cpu.as_secs_f64());
    let ratio = Spread::of(samples, |sample| {
        sample.report.cpu.div_duration_f64(sample.application.recording)
    });
    let peak = Spread::of(samples, |sample| megabytes(sample.report.peak_resident_bytes));
    table.row(["`report`, CPU s", &cpu.show(3), "", ""]);
    table.row(["`report`, × recording", &ratio.show(2), "≤ 1", verdict(ratio.median <= 1.0)]);
    table.row([
        "`report`, peak resident MB",
        &peak.show(1),
        &format!("≤ {MAX_REPORT_MB}"),
        verdict(peak.max <= MAX_REPORT_MB),
    ]);
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
