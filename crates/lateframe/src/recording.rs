//! Starting, pausing and saving a recording from code.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fmt, io};

use lateframe_core::format::Mode;
use lateframe_pool::{JOIN_VARIABLE, Settings};

use crate::process::{self, COMPILED_IN, Gate, Hold, Started};

/// A recording that this process started. It ends when this is dropped, or when the process exits.
///
/// ```no_run
/// let recording = lateframe::Recording::start("trace.lft")?;
/// // ... run the pipeline ...
/// recording.finish()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "the recording ends at once unless it is bound to a name, such as `_recording`"]
pub struct Recording {
    /// With its invitation. `None` once finished, or where the recorder is compiled away.
    started: Option<(Started, OsString)>,
}

impl Recording {
    /// Starts streaming to `path` with the default [`Options`].
    pub fn start(path: impl AsRef<Path>) -> io::Result<Self> {
        Options::new().start(path)
    }

    /// Has `command` and its children record into this trace. Forked children always do.
    pub fn share_with<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.started.iter().map(|(_, invitation)| (JOIN_VARIABLE, invitation)))
    }

    /// Ends the recording, in every process that shares it, and closes the trace.
    ///
    /// An error means that the trace lacks events, as on a full disk. What it has is readable.
    pub fn finish(mut self) -> io::Result<()> {
        self.end(false)
    }

    /// Makes sure that its file has what is recorded so far, or leads a reader to it.
    #[doc(hidden)]
    pub fn make_readable(&self) -> io::Result<()> {
        match self.started {
            Some((Started::Excerpt, _)) if COMPILED_IN => process::excerpt::save(),
            _ => Ok(()),
        }
    }

    /// As [`Recording::finish`]. The first trace of a program that `has_failed` is kept the longest.
    #[doc(hidden)]
    pub fn end(&mut self, has_failed: bool) -> io::Result<()> {
        match self.started.take() {
            Some((started, _)) if COMPILED_IN => process::finish(started, has_failed),
            _ => Ok(()),
        }
    }
}

/// The invitation is left out, since it lets in whoever has it.
impl fmt::Debug for Recording {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Recording").finish_non_exhaustive()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.end(std::thread::panicking());
    }
}

/// How to record.
///
/// ```no_run
/// let _recording = lateframe::Options::new().ring().pool_size(4 << 20).start("service.lft")?;
/// // ... when something goes wrong ...
/// lateframe::snapshot("incident.lft")?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(Settings);

impl Options {
    /// Streams to the file with no cap, through a pool that grows to at most 16 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only the newest events, in the pool, until a [`snapshot`] or the end.
    pub fn ring(self) -> Self {
        Self(Settings { mode: Mode::RING, ..self.0 })
    }

    /// The most memory that each process records into, from 256 KiB to 1 GiB.
    pub fn pool_size(self, bytes: u64) -> Self {
        Self(Settings { pool_len: bytes, ..self.0 })
    }

    /// Stops the file from growing past this size, at least 64 kB. Later events are only counted.
    pub fn max_size(self, bytes: u64) -> Self {
        Self(Settings { max_trace_len: Some(bytes), ..self.0 })
    }

    /// Records nothing until [`resume`].
    pub fn paused(self) -> Self {
        Self(Settings { start_paused: true, ..self.0 })
    }

    /// Counts these on every stage: a list such as `instructions, cycles`, as for
    /// [`Counter::list`](crate::counters::Counter::list).
    pub fn counters(self, list: &str) -> Self {
        Self(Settings { counters: list.into(), ..self.0 })
    }

    /// Counts them on the spans of these names too, such as `resize, conv_*`.
    pub fn count_spans(self, names: &str) -> Self {
        Self(Settings { counted_spans: names.into(), ..self.0 })
    }

    /// Starts recording to `path`. An earlier trace of that name becomes `path.old`.
    ///
    /// Under `lateframe record` or `LATEFRAME_OUTPUT` that recording goes on with its own options, and
    /// `path` gets a copy of what began between this call and the finish.
    ///
    /// The error is [`io::ErrorKind::AlreadyExists`] if this process has started one already.
    pub fn start(&self, path: impl AsRef<Path>) -> io::Result<Recording> {
        self.start_as(path.as_ref(), true)
    }

    /// As [`Options::start`], but the error is also `AlreadyExists` under `lateframe record`.
    #[doc(hidden)]
    pub fn start_alone(&self, path: &Path) -> io::Result<Recording> {
        self.start_as(path, false)
    }

    fn start_as(&self, path: &Path, may_be_excerpt: bool) -> io::Result<Recording> {
        if !COMPILED_IN {
            return Ok(Recording { started: None });
        }
        let started = process::start_from_code(path, &self.0, may_be_excerpt)
            .map_err(|error| process::failure("record to", path, &error))?;
        Ok(Recording { started: Some(started) })
    }
}

/// Whether events are being recorded: a recording is on, and not paused.
#[inline]
pub fn is_recording() -> bool {
    let gate = Gate::load();
    !gate.is_off() && !gate.is_paused()
}

/// Stops this process from recording new events. Spans that are open still get their ends.
pub fn pause() {
    process::set_paused(true);
}

/// Undoes [`pause`].
pub fn resume() {
    process::set_paused(false);
}

/// Saves all that the current recording holds, from every process, as a finished trace at `path`.
///
/// The recording goes on, however it was started. Only the calling thread waits for the copy.
pub fn snapshot(path: impl AsRef<Path>) -> io::Result<()> {
    if !COMPILED_IN {
        return Ok(());
    }
    Hold::current()
        .filter(|member| !member.recording.is_closed())
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no recording is on"))
        .and_then(|member| member.recording.snapshot(path.as_ref(), None))
        .map_err(|error| process::failure("save a snapshot to", path.as_ref(), &error))
}
