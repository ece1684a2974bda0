//! A camera pipeline that looks for a person, instrumented with lateframe.
//!
//! There is no set-up call: the instrumentation is inert until `lateframe record` runs the program.
//! Start reading at [`pipeline`].

mod camera;
mod network;
mod pipeline;
mod preprocess;
mod presence;
mod scene;

use clap::{Parser, value_parser};

/// Runs a pretrained person detector on a synthetic camera.
#[derive(Parser)]
struct Args {
    /// How many frames to capture
    #[arg(long, default_value_t = 150, value_parser = value_parser!(u32).range(1..))]
    frames: u32,

    /// Frames a second; raise it to overload the pipeline
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..=1000))]
    fps: u32,
}

fn main() {
    let Args { frames, fps } = Args::parse();
    let tally = pipeline::run(frames, fps);
    eprintln!(
        "person-detect: processed {} of {frames} synthetic frames, with a person present in {}",
        tally.processed, tally.with_person
    );
}
