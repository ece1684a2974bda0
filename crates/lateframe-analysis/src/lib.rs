//! Reads latency traces, and writes lateframe's reports and exports.
//!
//! ```no_run
//! use lateframe_analysis::{ExportFormat, Options, ReportFormat, Selection, Trace};
//!
//! let trace = Trace::open("trace.lft", &Options::new().warmup_frames(5))?;
//! trace.report()?.write(ReportFormat::Json, std::io::stdout())?;
//! trace.export(ExportFormat::Chrome, &Selection::all(), std::fs::File::create("trace.json")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each module imports only from those before it: `model`, `spill`, `read`, `frames`, `figures`,
//! `window`, `baseline`, `graph`, `path`, `replay`, `cause`, `answer`, `write` and `live`.
#![forbid(unsafe_code)]
// Sifting, which only a recording needs, is built on Unix alone.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod answer;
mod baseline;
mod cause;
mod error;
mod figures;
mod frames;
mod graph;
#[doc(hidden)]
pub mod in_process;
#[cfg(unix)]
#[doc(hidden)]
pub mod live;
mod model;
mod path;
mod read;
mod reason;
mod replay;
mod spill;
mod window;
#[cfg(test)]
mod workloads;
mod write;

pub use answer::{Changes, Check, Diff, Explanation, Prediction, Report};
pub use error::Error;
#[doc(hidden)]
pub use model::units::parse_duration;
pub use model::{Budget, Condition, Selection};
#[doc(hidden)]
pub use read::{Cell, Database, ProfiledLayer, profiled_layers};
pub use read::{Options, SpinnakerOptions, Trace};
#[cfg(unix)]
#[doc(hidden)]
pub use write::sift;
pub use write::{AnswerFormat, ExportFormat, ReportFormat, Table};
