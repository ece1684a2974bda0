//! Records a paced pipeline for a long time under `--keep-late`, and fails if its memory grows.
//! Its arguments are the command's path and the minutes.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use explain_bench::resident_mb;
use lateframe::{Run, span, stage};

const MOST_GROWTH_MB: f64 = 0.5;
/// The pool, the program, and the ten times the file's size that sifting takes.
const MOST_RECORD_MB: f64 = 17.0 + 10.0 + 50.0;

/// Each frame has a thread of its own, run-time names and an argument. One in 500 is late.
fn application(length: Duration) -> Result<()> {
    let (camera, start) =
        (Run::new("camera").with_deadline(Duration::from_millis(20)), Instant::now());
    let (record, mut own_mb) = (std::os::unix::process::parent_id(), Vec::new());
    println!(
        "| Minute | Frames | The application's MB | `record`'s MB | The file's MB |\n|---|---|---|---|---|"
    );
    while own_mb.len() < 10 {
        let frame = camera.begin_frame();
        let infer = move || {
            let _stage = stage!("inference", frame);
            (0..100).for_each(|layer| drop(span!(format!("layer {layer}"), size = layer)));
            thread::sleep(Duration::from_millis(if frame.id() % 500 == 499 { 30 } else { 5 }));
        };
        ensure!(thread::spawn(infer).join().is_ok());
        frame.finish();
        if start.elapsed() >= length / 10 * (own_mb.len() as u32 + 1) {
            let (own, theirs) = (resident_mb(std::process::id())?, resident_mb(record)?);
            let file = std::fs::metadata("trace.lft")?.len() as f64 / 1e6;
            let minute = start.elapsed().as_secs_f64() / 60.0;
            println!("| {minute:.0} | {} | {own:.1} | {theirs:.1} | {file:.1} |", frame.id() + 1);
            ensure!(theirs <= MOST_RECORD_MB && file <= 5.0, "`record` or its file has grown");
            own_mb.push(own);
        }
    }
    ensure!(own_mb.iter().all(|mb| mb - own_mb[0] <= MOST_GROWTH_MB), "the memory has grown");
    Ok(())
}

fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [minutes] => application(Duration::from_secs_f64(minutes.parse::<f64>()? * 60.0)),
        [lateframe, minutes] => {
            let folder = tempfile::tempdir()?;
            let mut record = Command::new(std::path::absolute(lateframe)?);
            record.current_dir(&folder).args(["record", "--keep-late", "5MB", "--"]);
            ensure!(record.arg(std::env::current_exe()?).arg(minutes).status()?.success());
            Ok(())
        }
        _ => bail!("give the path of the lateframe command, and the minutes"),
    }
}
