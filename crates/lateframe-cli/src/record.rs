//! `lateframe record`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lateframe_core::format::Mode;
use lateframe_evidence::Watcher;
use lateframe_pool::{Closed, DrainThread, JOIN_VARIABLE, Recording, Settings, Surroundings};
use os_display::Quotable;

use crate::arguments::Record;
use crate::child::{Supervisor, is_failure};
use crate::output::say;
use crate::plug_ins::{self, Attached};
use crate::sampling::Sampling;
use crate::watch::Watch;
use crate::{linger, summary};

/// The statuses that a shell gives.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;
/// Has the Python package store each request's `traceparent` header, as an attribute of that name.
const TRACEPARENT_VARIABLE: &str = "LATEFRAME_TRACEPARENT";
/// A command's workers often end just after it does.
const GRACE: Duration = Duration::from_millis(200);

pub(crate) fn run(arguments: &Record) -> Result<u8> {
    let (output, program) = (&arguments.output, &arguments.command[0]);
    let name = output.maybe_quote();
    ensure!(
        !is_named_in(&arguments.command, output),
        "{name} is named in the command; choose another output"
    );
    let mut watch = Watch::open(arguments)?;
    let mut supervisor = Supervisor::new()?;
    let recording = Recording::create(output, &settings(arguments))
        .with_context(|| format!("cannot record to {name}"))?;
    let watcher = Watcher::start(&recording, !arguments.no_stacks);
    let watcher = watcher
        .inspect_err(|error| say(&format!("cannot watch for the reasons of late frames: {error}")));
    watch
        .start(&recording)
        .unwrap_or_else(|error| say(&format!("cannot follow the recording: {error}")));
    let drain = DrainThread::spawn(&recording)?;

    let mut command = Command::new(program);
    command.args(&arguments.command[1..]).env(JOIN_VARIABLE, recording.invitation());
    command.envs(arguments.otlp.as_ref().map(|_| (TRACEPARENT_VARIABLE, "1")));
    let mut attached = plug_ins::attach(arguments, &mut command);
    let counters = Sampling::open(&[&recording.counters().0, attached.counters].join(","))?;
    let ran = command.spawn().map(|child| {
        let pid = child.id();
        let _sampler = counters.and_then(|it| it.start(&recording, pid, arguments.sample));
        supervisor
            .wait(child)
            .inspect(|&status| recording.note_command_ended(pid, is_failure(status)))
    });
    supervisor.heed_interrupts();
    recording.await_others(GRACE);
    drop(watcher);
    watch.pause();
    let ended = end(&recording, drain, &mut watch);
    watch.finish(&recording);

    // The command has run, so its status stands whatever became of the trace.
    let status = match ran {
        Ok(status) => status?,
        Err(error) => {
            say(&format!("cannot run {}: {error}", program.maybe_quote()));
            if ended.is_ok_and(|closed| closed.is_some_and(|it| !it.kept_previous)) {
                fs::remove_file(recording.output())?;
            }
            let not_found = error.kind() == ErrorKind::NotFound;
            return Ok(if not_found { NOT_FOUND } else { NOT_EXECUTABLE });
        }
    };
    let is_empty = matches!(&ended, Ok(Some(closed)) if closed.totals.committed == 0);
    attached.tell(arguments, !is_empty);
    let told =
        ended.with_context(|| format!("cannot finish {name}")).and_then(|closed| match closed {
            Some(closed) => conclude(arguments, &closed, status, &attached),
            None => {
                say("the command left a process running, which is recorded until it ends");
                say_next(output);
                Ok(())
            }
        });
    if let Err(error) = told {
        say(&format!("{error:#}"));
    }
    Ok(status)
}

/// Whether an argument, or what follows the `=` of an option, is the same file as `output`.
fn is_named_in(command: &[OsString], output: &Path) -> bool {
    let inode = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some((inode(path.parent()?)?, path.file_name()?.to_owned()))
    };
    let is_it = |path: &Path| match inode(output) {
        Some(own) => inode(path) == Some(own),
        None => place(output).is_some_and(|own| place(path) == Some(own)),
    };
    command.iter().any(|argument| {
        let value = argument.as_bytes().splitn(2, |&byte| byte == b'=').nth(1);
        let value = value.filter(|_| argument.as_bytes().starts_with(b"-")).map(OsStr::from_bytes);
        value.into_iter().chain([&**argument]).any(|text| is_it(Path::new(text)))
    })
}

/// `None` if the recording goes on in the background.
fn end(
    recording: &Arc<Recording>,
    drain: DrainThread,
    watch: &mut Watch,
) -> std::io::Result<Option<Closed>> {
    if let Some(closed) = recording.leave(drain.stop(), false)? {
        return Ok(Some(closed));
    }
    if !recording.is_closed() && linger::hand_over(recording, watch).is_ok() {
        return Ok(None);
    }
    recording.close(None, false).map(Some)
}

fn say_next(output: &Path) {
    // A name that starts with a dash would be taken for an option.
    let is_like_option = output.as_os_str().as_bytes().starts_with(b"-");
    let path = Path::new(if is_like_option { "." } else { "" }).join(output);
    say(&format!("next: lateframe report {0}, or lateframe explain {0}", path.maybe_quote()));
}

fn settings(arguments: &Record) -> Settings {
    let ns =
        |time: Option<Duration>| time.map_or(0, |it| it.as_nanos().try_into().unwrap_or(u64::MAX));
    Settings {
        mode: if arguments.ring { Mode::RING } else { Mode::STREAM },
        pool_len: arguments.pool_size.map_or(Settings::default().pool_len, |size| size.0),
        max_trace_len: arguments.keep_late.or(arguments.max_size).map(|size| size.0),
        sifter: arguments.keep_late.map(|_| lateframe_analysis::sift as _),
        surroundings: Surroundings {
            before_ns: ns(arguments.keep_before),
            after_ns: ns(arguments.keep_after),
            markers: arguments.keep_marker.join("\n"),
        },
        start_paused: arguments.paused,
        monotonic_clock: arguments.monotonic_clock,
        keep_previous: true,
        external_drain: true,
        stack_timer: arguments.stack_timer,
        counters: arguments.counters.join(","),
        counted_spans: arguments.count_spans.join(","),
    }
}

fn conclude(arguments: &Record, closed: &Closed, status: u8, attached: &Attached) -> Result<()> {
    let (output, paused) = (&arguments.output, arguments.paused);
    let name = output.maybe_quote();
    if closed.totals.committed > 0 && closed.kept_previous {
        let cause = std::io::Error::from_raw_os_error(closed.totals.write_error as i32);
        anyhow::bail!("no event could be written ({cause}), so {name} was left as it was");
    }
    if closed.totals.committed > 0 {
        summary::print(output)?;
        say_next(output);
        return Ok(());
    }
    let file = if closed.kept_previous { "was left as it was" } else { "holds none" };
    say(&format!("the command recorded no events, so {name} {file}"));
    let no_pool = format!("it could not make its pool: {}", closed.pool_error);
    say(match closed {
        _ if closed.totals.unrecorded_processes > 0 => &no_pool,
        _ if attached.has_complained => return Ok(()),
        _ if !attached.advice.is_empty() && !paused => attached.advice,
        _ if status != 0 => return Ok(()),
        _ if closed.recorders == 0 => {
            "add the lateframe crate to the program (without its `off` feature) and mark work with \
             `lateframe::span!`, in Python with `lateframe.span`, or in C with `LATEFRAME_SPAN`; a \
             wrapper such as sudo must pass LATEFRAME_JOIN on, and the program must be built with this \
             release"
        }
        _ if paused => "it was started with --paused, and must call `lateframe::resume()`",
        _ => "it has the recorder, but reached no `lateframe::span!` or other event",
    });
    Ok(())
}
