//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use lateframe_analysis::{
    AnswerFormat, Changes, Condition, Options, ReportFormat, Selection, SpinnakerOptions,
    parse_duration,
};

use ureq::http::Uri;

use crate::values::{
    parse_address, parse_deadline, parse_factor, parse_function, parse_ids, parse_label,
    parse_period, parse_rate, parse_receiver, parse_scale, parse_workers, trace_file,
};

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
    /// Save what a board sends to a serial port, as blocks or as hex lines
    Capture(Capture),
    /// Watch a recording as it goes on: rates, percentiles, stuck frames, and why frames were late
    Top {
        /// The file that the recording was given, or that a board's bytes or log go to
        trace: PathBuf,
    },
    /// Show frame latency, and where the time went
    Report(Report),
    /// Say why frames were late or dropped
    Explain(Explain),
    /// Replay a trace with a faster stage, more workers or another rate, and give the new figures
    Predict(Predict),
    /// Show what changed between two recordings, and tell it from noise
    Diff(Diff),
    /// Hold traces to a budget; the status is 1 if it is broken
    Check(Check),
    /// Convert traces to a timeline, a flame graph or tables
    Export(Export),
    /// List the counters that this machine offers, and say why it lacks the others
    Counters {
        /// How to render the list
        #[arg(long, value_enum, ignore_case = true, default_value_t = TextOrJson::Text)]
        format: TextOrJson,
    },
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
    /// Print the script that completes lateframe's arguments in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("sampled").multiple(true).args(["counters", "cuda"]))]
#[command(group = ArgGroup::new("of_python").multiple(true).args(["python", "frame_function", "stage_function"]))]
#[command(group = ArgGroup::new("around").multiple(true).args(["keep_before", "keep_after"]))]
pub(crate) struct Record {
    /// The trace to write; an earlier one becomes FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "trace.lft")]
    pub(crate) output: PathBuf,
    /// Record a Python program as it is: its requests, camera loops and models
    #[arg(long)]
    pub(crate) python: bool,
    /// Make each call of this Python function a frame, such as app:Detector.process
    #[arg(long, value_name = "MODULE:NAME", value_parser = parse_function)]
    pub(crate) frame_function: Vec<String>,
    /// Make each call of this Python function a stage; may be repeated
    #[arg(long, value_name = "MODULE:NAME", value_parser = parse_function)]
    pub(crate) stage_function: Vec<String>,
    /// Give the frames that are found in Python this deadline, such as 33ms
    #[arg(long, value_name = "DURATION", requires = "of_python", value_parser = parse_deadline)]
    pub(crate) deadline: Option<Duration>,
    /// Record GStreamer's pipelines: each buffer is a frame, and each element a stage
    #[arg(long)]
    pub(crate) gstreamer: bool,
    /// Record CUDA's kernels and copies, NVTX ranges, and the GPUs' power and energy
    #[arg(long)]
    pub(crate) cuda: bool,
    /// Record the CUDA work of only one frame in N, since that slows a frame
    #[arg(long, value_name = "N", requires = "cuda")]
    pub(crate) cuda_every: Option<NonZeroU64>,
    /// Stop the file from growing past this size, such as 500MB, and only count later events
    #[arg(long, value_name = "SIZE")]
    pub(crate) max_size: Option<ByteSize>,
    /// Stay within this size for ever, such as 20MB: statistics for all frames, detail for the worst
    #[arg(long, value_name = "SIZE", conflicts_with_all = ["max_size", "ring"])]
    pub(crate) keep_late: Option<ByteSize>,
    /// With --keep-late, also keep all of this much time before each late frame, such as 2s
    #[arg(long, value_name = "DURATION", requires = "keep_late", value_parser = parse_deadline)]
    pub(crate) keep_before: Option<Duration>,
    /// The same for the time after each late frame
    #[arg(long, value_name = "DURATION", requires = "keep_late", value_parser = parse_deadline)]
    pub(crate) keep_after: Option<Duration>,
    /// Keep those times around each marker of this name too; may be repeated
    #[arg(long, value_name = "NAME", requires = "around")]
    pub(crate) keep_marker: Vec<String>,
    /// Serve Prometheus metrics at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS:PORT", value_parser = parse_address)]
    pub(crate) metrics: Option<SocketAddr>,
    /// Send each late frame as an OpenTelemetry trace to this OTLP/HTTP receiver, such as http://localhost:4318
    #[arg(long, value_name = "URL", value_parser = parse_receiver)]
    pub(crate) otlp: Option<Uri>,
    /// Keep only the newest events, in memory, until a snapshot or the end
    #[arg(long)]
    pub(crate) ring: bool,
    /// The most memory that each process records into, from 256KiB to 1GiB [default: 16MiB]
    #[arg(long, value_name = "SIZE")]
    pub(crate) pool_size: Option<ByteSize>,
    /// Record nothing until the program calls `resume`
    #[arg(long)]
    pub(crate) paused: bool,
    /// Stamp events with CLOCK_MONOTONIC, and not the processor's faster counter
    #[arg(long)]
    pub(crate) monotonic_clock: bool,
    /// Say why frames are late without taking stacks
    #[arg(long)]
    pub(crate) no_stacks: bool,
    /// Where perf events are refused, take running threads' stacks by a signal from a timer
    #[arg(long, conflicts_with = "no_stacks")]
    pub(crate) stack_timer: bool,
    /// Count these on every stage and over time, such as instructions,cycles,energy
    #[arg(long, value_name = "NAMES")]
    pub(crate) counters: Vec<String>,
    /// Count them on these spans too, such as 'resize,conv_*'
    #[arg(long, value_name = "NAMES", requires = "counters")]
    pub(crate) count_spans: Vec<String>,
    /// How often to sample the counters, for the whole command [default: 100ms]
    #[arg(long, value_name = "PERIOD", requires = "sampled", value_parser = parse_period)]
    pub(crate) sample: Option<Duration>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Capture {
    /// The port, such as /dev/ttyACM0
    pub(crate) port: PathBuf,
    /// Its rate, with 8 bits, no parity and 1 stop bit
    #[arg(long, default_value_t = 115_200, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) baud: u32,
    /// The file to write, which the other commands read as a trace
    #[arg(short, long, value_name = "FILE", default_value = "capture.lft", value_parser = trace_file())]
    pub(crate) output: PathBuf,
    /// End after this long, such as 30s, and not only at Ctrl-C
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) duration: Option<Duration>,
}

#[derive(Args)]
pub(crate) struct Report {
    #[command(flatten)]
    pub(crate) input: Input,
    /// Give the frames' figures for each value of this attribute; every frame has run and worker
    #[arg(long, value_name = "ATTRIBUTE")]
    pub(crate) by: Option<String>,
    /// How to render the report [default: as the output's name ends, or else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<ReportAs>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

impl Report {
    pub(crate) fn format(&self) -> ReportAs {
        self.format.or_else(|| named_by(self.output.as_deref()?)).unwrap_or(ReportAs::Text)
    }
}

/// The format that a file's extension names.
fn named_by<Format: ValueEnum>(file: &Path) -> Option<Format> {
    Format::from_str(file.extension()?.to_str()?, true).ok()
}

#[derive(Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    pub(crate) input: Input,
    /// Explain only these frames, late or not, such as 7,410-415
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = parse_ids)]
    id: Vec<RangeInclusive<u64>>,
    /// Explain only the frames of this run
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    #[command(flatten)]
    pub(crate) answer: Answer,
}

#[derive(Args)]
pub(crate) struct Predict {
    #[command(flatten)]
    pub(crate) input: Input,
    /// Multiply the time of a stage, span, layer or kernel, such as infer=0.5 for twice as fast
    #[arg(long, value_name = "NAME=FACTOR", value_parser = parse_scale)]
    scale: Vec<(String, f64)>,
    /// Give a stage this many workers in all, such as infer=2
    #[arg(long, value_name = "STAGE=COUNT", value_parser = parse_workers)]
    workers: Vec<(String, usize)>,
    /// Make frames come this many times as often, such as 1.5x
    #[arg(long, value_name = "FACTOR", allow_hyphen_values = true, value_parser = parse_factor)]
    rate: Option<f64>,
    #[command(flatten)]
    pub(crate) answer: Answer,
}

impl Predict {
    pub(crate) fn changes(&self) -> Changes {
        let changes = self.rate.into_iter().fold(Changes::new(), Changes::rate);
        let changes = self.scale.iter().fold(changes, |all, (name, by)| all.scale(name, *by));
        self.workers.iter().fold(changes, |all, (stage, count)| all.workers(stage, *count))
    }
}

#[derive(Args)]
pub(crate) struct Diff {
    /// The earlier trace
    pub(crate) before: PathBuf,
    /// The later trace
    pub(crate) after: PathBuf,
    #[command(flatten)]
    pub(crate) framing: Framing,
    #[command(flatten)]
    pub(crate) answer: Answer,
}

#[derive(Args)]
pub(crate) struct Check {
    #[command(flatten)]
    pub(crate) input: Input,
    /// The TOML file of limits, with lines such as p99 = "30ms" under [frames]
    #[arg(long, value_name = "FILE")]
    pub(crate) budget: PathBuf,
    #[command(flatten)]
    pub(crate) answer: Answer,
}

#[derive(Args)]
pub(crate) struct Answer {
    /// How to render the answer [default: as the output's name ends, or else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<TextOrJson>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

impl Answer {
    pub(crate) fn format(&self) -> AnswerFormat {
        self.format.or_else(|| named_by(self.output.as_deref()?)).unwrap_or(TextOrJson::Text).into()
    }
}

impl Explain {
    pub(crate) fn selection(&self) -> Selection {
        let selection = self.id.iter().cloned().fold(Selection::all(), Selection::frames);
        self.run.iter().fold(selection, Selection::run)
    }
}

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    pub(crate) input: Input,
    /// What to convert to
    #[arg(long, value_enum, ignore_case = true)]
    pub(crate) format: ExportAs,
    /// The file to write, or - for standard output; for tables, also a folder
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: PathBuf,
    /// Which table, for csv and parquet [default: spans, or all of them into a folder]
    #[arg(long, value_enum, ignore_case = true)]
    pub(crate) table: Option<TableName>,
    /// Leave out what is over by this long after the first event, such as 1.5s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    start: Option<Duration>,
    /// Leave out what begins later than this long after the first event
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    end: Option<Duration>,
    /// Keep only these frames, such as 7,410-415
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = parse_ids)]
    id: Vec<RangeInclusive<u64>>,
    /// Keep only the frames of this run
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Keep only the late frames; in a run with no deadline, the outliers
    #[arg(long)]
    late: bool,
}

impl Export {
    pub(crate) fn selection(&self) -> Selection {
        let selection = if self.late { Selection::all().late() } else { Selection::all() };
        let selection = self.start.into_iter().fold(selection, Selection::start);
        let selection = self.end.into_iter().fold(selection, Selection::end);
        let selection = self.id.iter().cloned().fold(selection, Selection::frames);
        self.run.iter().fold(selection, Selection::run)
    }
}

#[derive(Args)]
pub(crate) struct Input {
    /// lateframe's traces, boards' dumps, streams or logs, other tools' traces, or folders of them; - is standard input
    #[arg(required = true, value_name = "TRACE")]
    pub(crate) traces: Vec<PathBuf>,
    /// Keep to the frames of this much time at the trace's end, such as 60s
    #[arg(long, value_name = "DURATION", value_parser = parse_deadline)]
    last: Option<Duration>,
    #[command(flatten)]
    framing: Framing,
}

impl Input {
    /// `base` with what the flags say in its place.
    pub(crate) fn over(&self, base: Options) -> Options {
        self.last.into_iter().fold(self.framing.over(base), Options::last)
    }
}

#[derive(Args)]
pub(crate) struct Framing {
    /// Take each span of this name as a frame; * stands for any text, as in 'step*'
    #[arg(long, value_name = "NAME")]
    frame: Option<String>,
    /// Count a frame as late after this long, such as 33ms [default: the run's own]
    #[arg(long, value_name = "DURATION", value_parser = parse_deadline)]
    deadline: Option<Duration>,
    /// Set the first N frames of each run apart as warm-up [default: the run's own mark]
    #[arg(long, value_name = "N")]
    warmup: Option<u64>,
    /// Keep to the frames with such an attribute, as in route=/chat or 'tokens>500'; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<Condition>,
    /// The format, for the one that cannot be told by its content
    #[arg(long, value_enum, ignore_case = true, value_name = "FORMAT")]
    from: Option<Foreign>,
    /// Names for SpiNNaker's tags, such as 0=timer,1=dma
    #[arg(long, requires = "from", value_name = "TAG=NAME", value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(u32, String)>,
    /// The rate of SpiNNaker's timer [default: 200MHz]
    #[arg(long, requires = "from", value_name = "RATE", value_parser = parse_rate)]
    clock: Option<u64>,
    /// SpiNNaker's timestep [default: 1ms]
    #[arg(long, requires = "from", value_name = "DURATION", value_parser = parse_deadline)]
    timestep: Option<Duration>,
    /// The SpiNNaker region was never finalised, so find its end by its content
    #[arg(long, requires = "from")]
    unfinalised: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Foreign {
    /// A SpiNNaker profile region
    Spinnaker,
}

impl Framing {
    /// `base` with what the flags say in its place.
    pub(crate) fn over(&self, base: Options) -> Options {
        let region = self
            .labels
            .iter()
            .fold(SpinnakerOptions::new(), |region, (tag, name)| region.label(*tag, name));
        let region = self.timestep.into_iter().fold(
            self.clock.into_iter().fold(region, SpinnakerOptions::hertz),
            SpinnakerOptions::timestep,
        );
        let region = if self.unfinalised { region.unfinalised() } else { region };
        let base =
            self.from.map(|Foreign::Spinnaker| region).into_iter().fold(base, Options::spinnaker);
        let options = self.frame.iter().fold(lateframe_sqlite::enable(base), Options::frame_span);
        let options = self.conditions.iter().cloned().fold(options, Options::only);
        let options = self.deadline.into_iter().fold(options, Options::deadline);
        self.warmup.into_iter().fold(options, Options::warmup_frames)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ReportAs {
    Text,
    Json,
    Csv,
    Html,
}

impl ReportAs {
    /// `None` for the page, which needs more than a report's figures.
    pub(crate) fn of_figures(self) -> Option<ReportFormat> {
        match self {
            Self::Text => Some(ReportFormat::Text),
            Self::Json => Some(ReportFormat::Json),
            Self::Csv => Some(ReportFormat::Csv),
            Self::Html => None,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum TextOrJson {
    Text,
    Json,
}

impl From<TextOrJson> for AnswerFormat {
    fn from(format: TextOrJson) -> Self {
        match format {
            TextOrJson::Text => Self::Text,
            TextOrJson::Json => Self::Json,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ExportAs {
    /// Chrome trace JSON, for ui.perfetto.dev
    Chrome,
    /// Perfetto's protobuf, which is smaller
    Perfetto,
    /// Folded stacks, for flame graph tools
    Folded,
    /// A flame graph, as SVG
    #[value(alias = "svg")]
    Flamegraph,
    /// A table of frames, spans, counters or stack samples
    Csv,
    /// The same tables, for DuckDB or Spark
    Parquet,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum TableName {
    Frames,
    Spans,
    Counters,
    Samples,
}
