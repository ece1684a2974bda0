//! Measures lateframe's host recorder against its targets, and prints Markdown tables.
//!
//! ```text
//! recorder-bench --lateframe PREFIX/bin/lateframe
//! recorder-bench --lateframe PREFIX/bin/lateframe --sections span --scale 0.1
//! ```
//!
//! Recorders are global to a process, so this process only directs: each measurement is a
//! [`Job`] for a fresh child. It runs on Linux, on x86-64 and AArch64.

mod bench;
mod clock;
mod job;
mod procfs;
mod recorders;
mod report;
mod sections;
mod span_loop;
mod spread;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::bench::Bench;
use crate::job::Job;
use crate::sections::Section;

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The `lateframe` command, as `cargo xtask install` leaves it from the same checkout
    #[arg(long, value_name = "PATH", required_unless_present = "job")]
    lateframe: Option<PathBuf>,

    /// The sections to run, separated by commas
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "span,dense,sparse,kernels,c,many,sampling"
    )]
    sections: Vec<Section>,

    /// Multiplies every span count; the targets are set for 1
    #[arg(long, default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,

    /// How many times each case runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// A folder on disk for temporary traces [default: beside this program, as /tmp may be in RAM]
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,

    #[arg(long, hide = true, exclusive = true)]
    job: Option<String>,
}

fn parse_scale(text: &str) -> Result<f64> {
    let scale: f64 = text.parse()?;
    ensure!(scale.is_finite() && scale > 0.0, "give a number above 0, such as 0.1");
    Ok(scale)
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(job) = options.job {
        return serde_json::from_str::<Job>(&job)?.run_here();
    }
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing useful; build with --release");

    let lateframe = options.lateframe.context("--lateframe is required")?;
    let bench = Bench::new(lateframe, options.dir, options.scale, options.rounds.into())?;

    println!("# Recorder benchmark\n");
    println!(
        "{}, {} cores. The floor is two reads of `{}`. Figures are medians over the rounds, \
         with the range in brackets.",
        procfs::cpu_model()?,
        std::thread::available_parallelism()?,
        clock::NAME,
    );
    if options.scale != 1.0 {
        println!("\n**Counts are scaled by {}**; the targets are set for 1.", options.scale);
    }
    for section in options.sections {
        section.run(&bench)?;
    }
    Ok(())
}
