//! `lateframe record`.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use lateframe_core::format::Mode;
use lateframe_pool::{Closed, DrainThread, JOIN_VARIABLE, Recording, Settings};

use crate::arguments::Record;
use crate::child::Supervisor;
use crate::output::{say, summarise};
use crate::plug_ins::{self, Attached};
use crate::sampling::Sampling;

/// The statuses that a shell gives.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

pub(crate) fn run(arguments: &Record) -> Result<u8> {
    let (output, program) = (&arguments.output, &arguments.command[0]);
    let mut supervisor = Supervisor::new()?;
    let recording = Recording::create(output, &settings(arguments))
        .with_context(|| format!("cannot record to {}", output.display()))?;
    let drain = DrainThread::spawn(&recording)?;

    let mut command = Command::new(program);
    command.args(&arguments.command[1..]).env(JOIN_VARIABLE, recording.address());
    let attached = plug_ins::attach(arguments, &mut command);
    let counters = Sampling::open(&[&recording.counters().0, attached.counters].join(","))?;
    let status = command.spawn().map(|child| {
        let _sampler = counters.and_then(|it| it.start(&recording, child.id(), arguments.sample));
        supervisor.wait(child)
    });
    drain.stop();
    let closed = recording.close();

    // The command has run, so its status stands whatever became of the trace.
    let status = match status {
        Ok(status) => status?,
        Err(error) => {
            say(&format!("cannot run {}: {error}", program.display()));
            if closed.is_ok_and(|closed| !closed.kept_previous) {
                std::fs::remove_file(recording.output())?;
            }
            let not_found = error.kind() == ErrorKind::NotFound;
            return Ok(if not_found { NOT_FOUND } else { NOT_EXECUTABLE });
        }
    };
    let closed = closed.with_context(|| format!("cannot finish {}", output.display()));
    if let Err(error) =
        closed.and_then(|closed| conclude(output, &closed, arguments.paused, &attached))
    {
        say(&format!("{error:#}"));
    }
    Ok(status)
}

fn settings(arguments: &Record) -> Settings {
    Settings {
        mode: if arguments.ring { Mode::RING } else { Mode::STREAM },
        pool_len: arguments.pool_size.map_or(Settings::default().pool_len, |size| size.0),
        max_trace_len: arguments.keep_late.or(arguments.max_size).map(|size| size.0),
        sifter: arguments.keep_late.map(|_| lateframe_analysis::sift as _),
        start_paused: arguments.paused,
        monotonic_clock: arguments.monotonic_clock,
        keep_previous: true,
        external_drain: true,
        counters: arguments.counters.join(","),
        counted_spans: arguments.count_spans.join(","),
    }
}

fn conclude(output: &Path, closed: &Closed, paused: bool, attached: &Attached) -> Result<()> {
    let name = output.display();
    if closed.cut_short {
        say("warning: the command left a process running, whose later events are not recorded");
    }
    if closed.totals.committed > 0 && closed.kept_previous {
        let cause = std::io::Error::from_raw_os_error(closed.totals.write_error as i32);
        anyhow::bail!("no event could be written ({cause}), so {name} was left as it was");
    }
    if closed.totals.committed > 0 {
        summarise(output)?;
        say(&format!("next: lateframe report {name}, or lateframe explain {name}"));
        return Ok(());
    }
    let file = if closed.kept_previous { "was left as it was" } else { "holds none" };
    say(&format!("the command recorded no events, so {name} {file}"));
    say(match closed {
        _ if closed.totals.unrecorded_processes > 0 => {
            "there was no room for its pool; set LATEFRAME_POOL_DIR to a folder that has room"
        }
        _ if attached.has_complained => return Ok(()),
        _ if !attached.advice.is_empty() && !paused => attached.advice,
        _ if closed.recorders == 0 => {
            "add the lateframe crate to the program (without its `off` feature) and mark work with \
             `lateframe::span!`, in Python with `lateframe.span`, or in C with `LATEFRAME_SPAN`; a \
             wrapper such as sudo must pass LATEFRAME_JOIN on"
        }
        _ if paused => "it was started with --paused, and must call `lateframe::resume()`",
        _ => "it has the recorder, but reached no `lateframe::span!` or other event",
    });
    Ok(())
}
