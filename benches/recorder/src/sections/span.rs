//! What a span costs the thread that records it.

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::job::Job;
use crate::recorders::{Case, Sample};
use crate::span_loop::{Load, SPANS_PER_BATCH};
use crate::spread::Spread;
use crate::table::{Table, verdict};

/// Enough to go round lateframe's pool, so that the drain has to keep up.
const SPANS_PER_THREAD: u64 = 5_000_000;
const MAX_RATIO: f64 = 1.25;
const MAX_RATIO_OFF: f64 = 0.05;

struct Row {
    case: Case,
    samples: Vec<Sample>,
}

impl Row {
    /// Each sample is set against its own child's floor, which cancels drift between rounds.
    fn ratio(&self) -> Spread {
        Spread::of(&self.samples, |sample| sample.cost.wall_ns / sample.floor.wall_ns)
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    for threads in [1, 2] {
        let load = Load { threads, batches: bench.scaled(SPANS_PER_THREAD / SPANS_PER_BATCH) };
        let mut rows: Vec<_> =
            Case::all().into_iter().map(|case| Row { case, samples: Vec::new() }).collect();
        for round in 0..bench.rounds {
            eprintln!("span, {threads} at a time: round {} of {}", round + 1, bench.rounds);
            let mut order: Vec<_> = rows.iter_mut().collect();
            // Going back and forth keeps any case from always running in the wake of one other.
            if round % 2 == 1 {
                order.reverse();
            }
            for row in order {
                row.samples.push(sample(bench, row.case, load).context(row.case.label())?);
            }
        }
        print(&rows, load, bench.rounds);
    }
    Ok(())
}

fn sample(bench: &Bench, case: Case, load: Load) -> Result<Sample> {
    let trace = bench.trace_file()?;
    let job = Job::Span { case, load, trace: trace.path.clone() };
    let mut sample: Sample = match case {
        Case::UnderRecord | Case::RunTimeName => bench.record(&job, &trace.path)?,
        _ => bench.run(&job)?,
    };
    if matches!(case, Case::InProcess | Case::UnderRecord | Case::RunTimeName) {
        sample.kept = Some(bench.report(&trace.path)?.kept);
    }
    if let Some(kept) = sample.kept {
        ensure!(
            (1..=load.total_spans()).contains(&kept.spans),
            "the output holds {} spans, but {} were recorded",
            kept.spans,
            load.total_spans(),
        );
    }
    Ok(sample)
}

fn print(rows: &[Row], load: Load, rounds: usize) {
    let threads = if load.threads == 1 { "thread" } else { "threads" };
    println!("\n## A span, begin and end: {} {threads}\n", load.threads);
    println!(
        "Spans a thread: {}. Rounds: {rounds}. Time is wall time on a recording thread, with \
         nothing subtracted; \"On CPU\" leaves out the time that the thread was preempted or \
         blocked. \"Kept\" is counted in the output, for the worst round.",
        load.batches * SPANS_PER_BATCH,
    );

    let mut table = Table::new([
        "Case",
        "ns a span",
        "× floor",
        "On CPU, ns",
        "Kept",
        "Bytes a span",
        "Target",
        "Result",
    ]);
    let floors = || rows.iter().flat_map(|row| &row.samples).map(|sample| sample.floor);
    table.row([
        "Floor",
        &Spread::of(floors(), |floor| floor.wall_ns).show(1),
        "1",
        &format!("{:.1}", Spread::of(floors(), |floor| floor.cpu_ns).median),
        "",
        "",
        "",
        "",
    ]);

    let best_peer = rows
        .iter()
        .filter(|row| matches!(row.case, Case::Peer(_)))
        .map(|row| row.ratio().median)
        .min_by(f64::total_cmp);
    for row in rows {
        let kept = || row.samples.iter().filter_map(|sample| sample.kept);
        let fewest_kept = kept().map(|kept| kept.spans).min();
        let (share, bytes) = fewest_kept
            .map(|fewest| {
                let bytes = Spread::of(kept(), |kept| kept.bytes_a_span()).median;
                (share(fewest, load.total_spans()), format!("{bytes:.1}"))
            })
            .unwrap_or_default();

        let ratio = row.ratio();
        let (target, result) = match row.case {
            Case::Off => (format!("≤ {MAX_RATIO_OFF}×"), verdict(ratio.median <= MAX_RATIO_OFF)),
            Case::InProcess | Case::UnderRecord => {
                let met = ratio.median <= MAX_RATIO && fewest_kept == Some(load.total_spans());
                (format!("≤ {MAX_RATIO}×, all kept"), verdict(met))
            }
            _ => Default::default(),
        };

        let extra_decimals = usize::from(fewest_kept.is_none());
        let cpu_ns = Spread::of(&row.samples, |sample| sample.cost.cpu_ns).median;
        table.row([
            row.case.label(),
            &Spread::of(&row.samples, |sample| sample.cost.wall_ns).show(1 + extra_decimals),
            &ratio.show(2 + extra_decimals),
            &format!("{cpu_ns:.*}", 1 + extra_decimals),
            &share,
            &bytes,
            &target,
            result,
        ]);
    }
    println!("{table}\n");

    let slower_mode = rows
        .iter()
        .filter(|row| matches!(row.case, Case::InProcess | Case::UnderRecord))
        .map(|row| row.ratio().median)
        .fold(0.0, f64::max);
    match best_peer {
        Some(peer) => println!(
            "Ahead of every peer: {} ({slower_mode:.2}× in lateframe's slower mode, {peer:.2}× \
             for the fastest peer).",
            verdict(slower_mode < peer),
        ),
        None => println!("Ahead of every peer: not measured, as this build has no peers."),
    }
}

/// Rounds down, so that a single lost span cannot read as 100%.
fn share(kept: u64, attempted: u64) -> String {
    if kept == attempted {
        return "all".to_owned();
    }
    format!("{:.1}%", (kept * 1000 / attempted) as f64 / 10.0)
}
