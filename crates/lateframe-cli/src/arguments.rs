//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, ValueEnum};
use lateframe_analysis::{ExportFormat, Options, ReportFormat};

/// A latency profiler for inference pipelines.
#[derive(Parser)]
#[command(name = "lateframe", version, max_term_width = 100)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a command, and record it and its child processes to one trace
    Record(Record),
    /// Show frame latency, and where the time went
    Report(Report),
    /// Convert a trace for a timeline viewer
    Export(Export),
    /// Save what a running recording holds now, without disturbing it
    Snapshot {
        /// The file that the recording was given
        trace: PathBuf,
        /// Where to save the snapshot
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Move a killed recording's last events into its file, and free its shared memory
    Recover {
        /// The file that the recording was given
        trace: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct Record {
    /// The trace to write
    #[arg(short, long, value_name = "FILE", default_value = "trace.lft")]
    pub(crate) output: PathBuf,
    /// Stop the file from growing past this size, such as 500MB, and only count later events
    #[arg(long, value_name = "SIZE")]
    pub(crate) max_size: Option<ByteSize>,
    /// Keep only the newest events, in memory, until a snapshot or the end
    #[arg(long)]
    pub(crate) ring: bool,
    /// The memory that each process records into, from 256KiB to 1GiB [default: 16MiB]
    #[arg(long, value_name = "SIZE")]
    pub(crate) pool_size: Option<ByteSize>,
    /// Record nothing until the program calls `resume`
    #[arg(long)]
    pub(crate) paused: bool,
    /// Stamp events with CLOCK_MONOTONIC, and not the processor's faster counter
    #[arg(long)]
    pub(crate) monotonic_clock: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Report {
    /// The trace to read
    pub(crate) trace: PathBuf,
    #[command(flatten)]
    pub(crate) frames: Frames,
    /// How to render the report
    #[arg(long, value_enum, ignore_case = true, default_value_t = ReportAs::Text)]
    pub(crate) format: ReportAs,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Export {
    /// The trace to read
    pub(crate) trace: PathBuf,
    #[command(flatten)]
    pub(crate) frames: Frames,
    /// What to convert to
    #[arg(long, value_enum, ignore_case = true)]
    pub(crate) format: ExportAs,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: PathBuf,
}

#[derive(Args)]
pub(crate) struct Frames {
    /// Take each span of this name as a frame
    #[arg(long, value_name = "NAME")]
    frame: Option<String>,
    /// Count a frame as late after this long, such as 33ms [default: the run's own]
    #[arg(long, value_name = "DURATION", value_parser = parse_deadline)]
    deadline: Option<Duration>,
    /// Set the first N frames of each run apart as warm-up [default: the run's own mark]
    #[arg(long, value_name = "N")]
    warmup: Option<u64>,
}

impl Frames {
    pub(crate) fn options(&self) -> Options {
        let options = self.frame.iter().fold(Options::new(), Options::frame_span);
        let options = self.deadline.into_iter().fold(options, Options::deadline);
        self.warmup.into_iter().fold(options, Options::warmup_frames)
    }
}

fn parse_deadline(text: &str) -> Result<Duration, String> {
    // To the parser, a capital M is a month.
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(Duration::ZERO) => Err("a deadline must be above zero".into()),
        Ok(deadline) => Ok(deadline),
        Err(_) => {
            Err("give a number and its unit (ns, us, ms or s), such as 33ms or 16.7ms".into())
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ReportAs {
    Text,
    Json,
    Csv,
}

impl From<ReportAs> for ReportFormat {
    fn from(format: ReportAs) -> Self {
        match format {
            ReportAs::Text => Self::Text,
            ReportAs::Json => Self::Json,
            ReportAs::Csv => Self::Csv,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ExportAs {
    /// Chrome trace JSON, for ui.perfetto.dev
    Chrome,
}

impl From<ExportAs> for ExportFormat {
    fn from(format: ExportAs) -> Self {
        match format {
            ExportAs::Chrome => Self::Chrome,
        }
    }
}
