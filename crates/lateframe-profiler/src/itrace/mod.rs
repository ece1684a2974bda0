//! The loggers and profilers behind `itrace.h`. `docs/itrace.md` is their manual.
//!
//! ```
//! use lateframe_profiler::itrace::{DomainId, Event, Logger, Measured};
//!
//! # let folder = tempfile::tempdir()?;
//! # let results = folder.path();
//! let logger = Logger::new();
//! logger.set_root_filename(results.join("demo"))?;
//! let cpu = logger.open_profiler(DomainId::Cpu, 0)?;
//! cpu.add_events([Event::custom("tiles", || 12), "page-faults".parse()?])?;
//! cpu.register_events()?.problems().for_each(|problem| eprintln!("{problem}"));
//!
//! let mut measured = Measured::default();
//! cpu.start_section("resize", None)?;
//! cpu.end_section(Some(&mut measured))?;
//! assert_eq!(measured.values()[0].value, 12);
//!
//! logger.close()?;
//! assert!(std::fs::read_to_string(results.join("json/demo.json"))?.contains("resize"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cpu;
pub(crate) mod domain;
mod error;
mod event;
#[doc(hidden)]
pub mod handles;
mod logger;
mod numbered;
mod outputs;
mod profiler;
mod queue;
mod recording;
mod setup;
mod system;
mod text_file;

pub use domain::{
    DomainId, Event, MAX_EVENTS, Measured, Mode, PmuPolicy, Quality, Status, Stid, Value,
};
pub use error::{Error, ErrorKind};
#[doc(hidden)]
pub use event::Client;
pub use event::load_event_table;
pub use logger::Logger;
pub use numbered::{end_section_no_events, start_section_no_events};
pub use outputs::Output;
#[doc(hidden)]
pub use outputs::tag_outputs;
pub use profiler::{Profiler, Registration};
#[doc(hidden)]
pub use setup::parse_as_each_file;
#[doc(hidden)]
pub use system::warn;

/// `ITRACE_VERSION_MAJOR` in the high half, and `ITRACE_VERSION_MINOR` in the low.
const VERSION: u32 = 1;
