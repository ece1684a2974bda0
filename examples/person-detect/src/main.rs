//! A camera pipeline that looks for a person, instrumented with lateframe.
//!
//! There is no set-up call: the instrumentation is inert until `lateframe record` runs the program.
//! Start reading at [`pipeline`].

mod camera;
mod faults;
mod network;
mod pipeline;
mod preprocess;
mod presence;
mod scene;

use clap::{Parser, value_parser};

use faults::{Fault, Faults};

/// Runs a pretrained person detector on a synthetic camera.
#[derive(Parser)]
struct Args {
    /// How many frames to capture
    #[arg(long, default_value_t = 150, value_parser = value_parser!(u32).range(1..))]
    frames: u32,

    /// Frames a second; raise it to overload the pipeline
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..=1000))]
    fps: u32,

    /// Run the network this many times on each frame, which takes as long as a larger one would
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    passes: u32,

    /// Plant a fault in every twelfth frame
    #[arg(long, value_enum)]
    fault: Option<Fault>,

    #[arg(long, hide = true)]
    be_rival: bool,
}

fn main() -> std::io::Result<()> {
    let Args { frames, fps, passes, fault, be_rival } = Args::parse();
    let faults = Faults::plant(fault, fps)?;
    if be_rival {
        faults.be_rival();
        return Ok(());
    }
    let tally = pipeline::run(frames, fps, passes, &faults);
    eprintln!(
        "person-detect: processed {} of {frames} synthetic frames, with a person present in {}",
        tally.processed, tally.with_person
    );
    Ok(())
}
