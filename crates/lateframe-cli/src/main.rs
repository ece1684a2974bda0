//! The `lateframe` command: arguments in, library calls out.

mod arguments;
mod child;
mod live;
mod output;
mod record;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use lateframe_analysis::{Error, Options, Trace};

use arguments::{Arguments, Command};

const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(status) => status,
        Err(error) if error.downcast_ref().is_some_and(Error::is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(&format!("{error:#}"));
            ExitCode::from(BAD_INPUT)
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Record(arguments) => return record::run(&arguments),
        Command::Report(arguments) => {
            let report = Trace::open(&arguments.trace, &arguments.frames.options())?.report()?;
            let target = arguments.output.as_deref();
            output::write(target, &arguments.trace, |out| {
                report.write(arguments.format.into(), out)
            })?;
            output::warn(report.warnings());
        }
        Command::Export(arguments) => {
            let trace = Trace::open(&arguments.trace, &arguments.frames.options())?;
            let export = |out: &mut dyn std::io::Write| trace.export(arguments.format.into(), out);
            output::warn(&output::write(Some(&arguments.output), &arguments.trace, export)?);
        }
        Command::Snapshot { trace, output } => {
            live::snapshot(&trace, &output)?;
            output::summarise(&Trace::open(&output, &Options::new())?)?;
        }
        Command::Recover { trace } => {
            let output = live::recover(&trace)?;
            output::summarise(&Trace::open(output, &Options::new())?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
