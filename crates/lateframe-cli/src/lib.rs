//! The `lateframe` command: arguments in, library calls out.
//!
//! It is a library so that the Python package can carry the command too.

mod answers;
mod arguments;
mod background;
mod capture;
mod child;
mod counters;
mod draft;
mod export;
mod linger;

mod memory;
mod output;
mod plug_ins;
mod progress;
mod record;
mod sampling;
mod summary;
mod top;
mod unclosed;
mod values;
mod watch;

use std::ffi::OsString;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use arguments::{Arguments, Command};
pub use memory::Allocator;
use output::Output;

const SUCCESS: u8 = 0;
const BUDGET_BROKEN: u8 = 1;
const BAD_INPUT: u8 = 2;

/// Runs the command as the whole work of this process, and returns its exit status.
#[doc(hidden)]
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match run(Arguments::parse_from(arguments).command) {
        Ok(status) => status,
        Err(error) if output::is_broken_pipe(&error) => SUCCESS,
        Err(error) => {
            output::say(&format!("{error:#}"));
            BAD_INPUT
        }
    }
}

fn run(command: Command) -> Result<u8> {
    if matches!(command, Command::Record(_)) {
        memory::spare_addresses();
    } else {
        allow_many_files();
        memory::exit_when_exhausted();
    }
    match command {
        Command::Record(arguments) => return record::run(&arguments),
        Command::Capture(arguments) => capture::run(&arguments)?,
        Command::Top { trace } => top::run(&trace)?,
        Command::Report(arguments) => answers::report(&arguments)?,
        Command::Explain(arguments) => answers::explain(&arguments)?,
        Command::Predict(arguments) => answers::predict(&arguments)?,
        Command::Diff(arguments) => answers::diff(&arguments)?,
        Command::Check(arguments) if !answers::check(&arguments)? => {
            return Ok(BUDGET_BROKEN);
        }
        Command::Check(_) => {}
        Command::Export(arguments) => output::warn(&export::run(&arguments)?),
        Command::Counters { format } => counters::list(format)?,
        Command::Snapshot { trace, output } => {
            unclosed::snapshot(&trace, &output)?;
            summary::print(&output)?;
        }
        Command::Recover { trace } => summary::print(&unclosed::recover(&trace)?)?,
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lateframe", &mut script);
            Output::open(None, &[])?.writer().write_all(&script)?;
        }
    }
    Ok(SUCCESS)
}

/// Each trace stays open, and a fleet has more than the usual soft limit of 1,024.
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls only fill in and read `limit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
