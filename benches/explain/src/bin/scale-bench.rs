//! 500 million spans, and 10 million frames, beside a tenth of each. Its argument is the command's path.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use explain_bench::{measure, resident_mb};
use lateframe::{Run, span, stage};

/// Each with its frames, and the spans in each frame.
const SHAPES: [(&str, u64, u64); 2] = [("spans", 50_000, 10_000), ("frames", 10_000_000, 3)];

/// One frame in 2,000 is late. Prints its memory after the first hundredth, and at the end.
fn application(frames: u64, spans: u64) -> Result<()> {
    let deadline = Duration::from_micros(spans / 5 + 200);
    let (camera, mut early_mb) = (Run::new("camera").with_deadline(deadline), 0.0);
    for id in 0..frames {
        let frame = camera.begin_frame();
        let stage = stage!("inference", frame);
        (2..spans).for_each(|_| drop(span!("layer")));
        drop(stage);
        let stage = stage!("postprocess", frame);
        let start = (id % 2000 == 1000).then(Instant::now);
        while start.is_some_and(|start| start.elapsed() < deadline) {}
        drop(stage);
        frame.finish();
        if id == frames / 100 {
            early_mb = resident_mb(std::process::id())?;
        }
    }
    println!("{early_mb:.1}, {:.1}", resident_mb(std::process::id())?);
    Ok(())
}

fn main() -> Result<()> {
    let lateframe = match &std::env::args().collect::<Vec<_>>()[1..] {
        [lateframe] => std::path::absolute(lateframe)?,
        [frames, spans] => return application(frames.parse()?, spans.parse()?),
        _ => bail!("give the path of the lateframe command"),
    };
    // Beside the program, since the temporary folder may be in RAM.
    let own = std::env::current_exe()?;
    let folder = tempfile::tempdir_in(own.with_file_name(""))?;
    let run = |arguments: &str| {
        let mut command = Command::new(&lateframe);
        command.current_dir(&folder).args(arguments.split(' '));
        command
    };
    println!("| Spans, frames | Recorder's MB: early, last | `report` | `explain` | Parquet |");
    println!("|---|---|---|---|---|");
    for (table, frames, spans) in SHAPES {
        for frames in [frames / 10, frames] {
            let mut record = run("record --pool-size 256MiB --");
            let recorded =
                record.arg(&own).args([frames, spans].map(|it| it.to_string())).output()?;
            let summary = String::from_utf8(recorded.stderr)?;
            ensure!(recorded.status.success() && summary.contains(" 0 lost"), "{summary}");
            print!(
                "| {}, {frames} | {} |",
                frames * spans,
                String::from_utf8(recorded.stdout)?.trim()
            );
            let export =
                format!("export trace.lft --format parquet --table {table} -o out.parquet");
            for arguments in ["report trace.lft", "explain trace.lft", &export] {
                let start = Instant::now();
                let [cpu, megabytes] = measure(&mut run(arguments))?;
                let wall = start.elapsed().as_secs_f64();
                print!(" {wall:.1} s ({cpu:.1} of CPU), {megabytes:.0} MB |");
            }
            println!();
        }
    }
    Ok(())
}
