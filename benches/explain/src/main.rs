//! Times `lateframe explain` beside `lateframe report`, and a text report beside one in JSON. Its one argument is the command's path.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use explain_bench::measure;
use lateframe::{Frame, Options, Run, span, stage};

const ROUNDS: usize = 3;
const NAMES: u64 = 100_000;
const COMMANDS: [&[&str]; 3] = [&["report"], &["explain"], &["explain", "--format", "json"]];

fn spin(ns: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_nanos(ns) {}
}

/// Three stages on two threads, with four layers. One frame in 2,000 has a slow layer.
fn record(path: &Path, frames: u64, period_ns: u64) -> Result<()> {
    let recording = Options::new().pool_size(256 << 20).start(path)?;
    let camera = Run::new("camera").with_deadline(Duration::from_micros(100));
    let (sender, receiver) = channel::<Frame>();
    let worker = std::thread::spawn(move || {
        // Waking a thread would take longer than a frame does.
        let next = || std::iter::repeat_with(|| receiver.try_recv()).find_map(Result::ok);
        for frame in std::iter::from_fn(next).take(frames as usize) {
            let stage = stage!("inference", frame);
            drop((span!("conv_0"), spin(700)));
            drop((span!("conv_1"), spin(if frame.id() % 2000 == 1000 { 150_000 } else { 700 })));
            drop((span!("conv_2"), spin(700)));
            drop((span!("conv_3"), spin(700)));
            drop(stage);
            drop(stage!("postprocess", frame));
            frame.finish();
        }
    });
    for _ in 0..frames {
        let frame = camera.begin_frame();
        drop(stage!("preprocess", frame));
        frame.ready_for("inference", "queue");
        sender.send(frame)?;
        spin(period_ns);
    }
    ensure!(worker.join().is_ok());
    Ok(recording.finish()?)
}

/// Each frame has a stage with a name of its own.
fn record_names(path: &Path, names: u64) -> Result<()> {
    let recording = Options::new().pool_size(256 << 20).start(path)?;
    let camera = Run::new("camera").with_deadline(Duration::from_micros(20));
    for number in 0..names {
        let frame = camera.begin_frame();
        drop((
            stage!(&format!("stage {number}"), frame),
            spin(if number % 10 == 5 { 30_000 } else { 0 }),
        ));
        frame.finish();
    }
    Ok(recording.finish()?)
}

fn median(rounds: &[Vec<[f64; 2]>], figure: impl Fn(&[[f64; 2]]) -> f64) -> f64 {
    let mut values: Vec<_> = rounds.iter().map(|round| figure(round)).collect();
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}

/// For each round, the CPU time and peak memory of each command.
fn rounds(lateframe: &str, commands: &[&[&str]], trace: &Path) -> Result<Vec<Vec<[f64; 2]>>> {
    let one = |arguments: &&[&str]| measure(Command::new(lateframe).args(*arguments).arg(trace));
    (0..ROUNDS).map(|_| commands.iter().map(one).collect()).collect()
}

fn time_names(lateframe: &str, trace: &Path) -> Result<()> {
    ensure!(
        Command::new(std::env::current_exe()?)
            .arg(trace)
            .arg(NAMES.to_string())
            .status()?
            .success()
    );
    let rounds = rounds(lateframe, &[&["report", "--format", "json"], &["report"]], trace)?;
    let (seconds, peak) = (median(&rounds, |it| it[0][0]), median(&rounds, |it| it[1][1]));
    let ratio = median(&rounds, |it| it[1][0] / it[0][0]);
    println!("\n| Trace | `report` as JSON, CPU s | As text, × that | Peak MB |");
    println!("|---|---|---|---|");
    println!("| {NAMES} stage names | {seconds:.2} | {ratio:.2} | {peak:.0} |");
    Ok(())
}

fn main() -> Result<()> {
    let lateframe = match &std::env::args().collect::<Vec<_>>()[1..] {
        [lateframe] => lateframe.clone(),
        [path, names] => return record_names(path.as_ref(), names.parse()?),
        [path, frames, period_ns] => {
            return record(path.as_ref(), frames.parse()?, period_ns.parse()?);
        }
        _ => bail!("give the path of the lateframe command"),
    };
    let folder = tempfile::tempdir()?;
    let trace = folder.path().join("trace.lft");
    println!("| Trace | Late | `report`, CPU s | `explain`, × that | As JSON, × that | Peak MB |");
    println!("|---|---|---|---|---|---|");
    for (shape, period_ns, few) in [("rare faults", 15_000, 100_000), ("backlog", 1500, 25_000)] {
        for frames in [few, 10 * few] {
            // In a process of its own, since a child's peak memory is never below its parent's.
            let mut recorder = Command::new(std::env::current_exe()?);
            ensure!(
                recorder
                    .arg(&trace)
                    .args([frames, period_ns].map(|it| it.to_string()))
                    .status()?
                    .success()
            );
            let report = Command::new(&lateframe).arg("report").arg(&trace).output()?.stdout;
            let report = String::from_utf8(report)?;
            let late = report.split(['(', ')']).nth(1).context("the report has no late frames")?;
            let rounds = rounds(&lateframe, &COMMANDS, &trace)?;
            let (seconds, peak) = (median(&rounds, |it| it[0][0]), median(&rounds, |it| it[2][1]));
            let [text, json] = [1, 2].map(|at| median(&rounds, |it| it[at][0] / it[0][0]));
            println!(
                "| {frames} frames, {shape} | {late} | {seconds:.2} | {text:.2} | {json:.2} | {peak:.0} |"
            );
        }
    }
    time_names(&lateframe, &trace)
}
