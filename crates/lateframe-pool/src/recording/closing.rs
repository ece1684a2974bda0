//! Ends a recording: when its starter says so, when its last process leaves, or after it was killed.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lateframe_core::format::Totals;

use super::Recording;
use super::drain::{Drain, IfUnwritable};
use super::trace_file::TraceFile;
use crate::clock;

/// How long a drain in another process is given to notice that the recording has been closed.
const HANDOVER: Duration = Duration::from_secs(10);

/// How a recording ended.
#[derive(Debug)]
pub struct Closed {
    pub totals: Totals,
    /// No event was written, so the file that was at the output before is still there.
    pub kept_previous: bool,
    /// How many copies of the recorder joined.
    pub recorders: u32,
    /// Why the last process that got no pool did not.
    pub pool_error: io::Error,
}

impl Recording {
    /// Ends the recording for every process. `drain` is this process's, if it had the right to one.
    pub fn close(self: &Arc<Self>, drain: Option<Drain>, has_failed: bool) -> io::Result<Closed> {
        self.end_presence();
        self.control.has_failed.raise_if(has_failed);
        self.control.phase.close();
        self.finish(drain, IfUnwritable::Count)
    }

    /// Ends it if no other process is left in it. `has_failed` is of this process.
    pub fn leave(
        self: &Arc<Self>,
        drain: Option<Drain>,
        has_failed: bool,
    ) -> io::Result<Option<Closed>> {
        self.leave_with(drain, has_failed, 0)
    }

    /// As [`Recording::leave`], where `copies` other copies of the recorder will have no chance to.
    pub(super) fn leave_with(
        self: &Arc<Self>,
        mut drain: Option<Drain>,
        has_failed: bool,
        copies: u64,
    ) -> io::Result<Option<Closed>> {
        self.end_presence();
        // `record` ends its own. With no sifter, closing would give up all that does not fit.
        let is_for_another = drain.is_none() && self.has_external_drain() && self.has_drain();
        self.control.has_failed.raise_if(has_failed && !is_for_another);
        let is_in_use = || self.store.is_in_use(&self.control.tokens, copies);
        if is_for_another || self.needs_sifter() || !self.control.phase.close_unless(is_in_use) {
            drain.iter_mut().filter(|_| !self.is_closed()).for_each(Drain::flush);
            return Ok(None);
        }
        self.finish(drain, IfUnwritable::Count).map(Some)
    }

    /// Waits up to `patience` for every other process to leave, and says whether they have.
    pub fn await_others(&self, patience: Duration) -> bool {
        self.await_others_but(0, patience)
    }

    pub(super) fn await_others_but(&self, copies: u64, patience: Duration) -> bool {
        self.end_presence();
        let start = Instant::now();
        while self.store.is_in_use(&self.control.tokens, copies) {
            if start.elapsed() >= patience {
                return false;
            }
            std::thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(20)),
            );
        }
        true
    }

    /// For `record`, as its command ends.
    pub fn note_command_ended(&self, pid: u32, has_failed: bool) {
        self.control.command_ended_ns.store(clock::now_ns(), Relaxed);
        self.control.command_pid.store(pid, Relaxed);
        self.control.has_failed.raise_if(has_failed);
        self.control.is_lingering.raise_if(true);
    }

    /// Ends a killed recording, whose trace is now at `path`. If the trace cannot take all that the
    /// pools hold, that is an error and they are kept.
    pub fn recover(self: &Arc<Self>, path: &Path) -> io::Result<Closed> {
        self.keep_trace(TraceFile::open_at(path, &self.output, self.control.id())?);
        self.close_killed()
    }

    pub(super) fn close_killed(self: &Arc<Self>) -> io::Result<Closed> {
        self.control.has_failed.raise_if(!self.is_closed());
        self.control.phase.close();
        self.finish(None, IfUnwritable::Keep)
    }

    fn finish(
        self: &Arc<Self>,
        mut drain: Option<Drain>,
        if_unwritable: IfUnwritable,
    ) -> io::Result<Closed> {
        self.wake_drain();
        let asked = Instant::now();
        while !self.control.phase.is_finished() {
            if drain.is_none() {
                drain = Drain::take_over(self).or_else(|error| {
                    match self.control.phase.is_finished() {
                        true => Ok(None),
                        false => Err(error),
                    }
                })?;
            }
            match drain.take() {
                Some(drain) if !self.control.phase.is_finished() => {
                    return drain.close(if_unwritable);
                }
                _ if asked.elapsed() < HANDOVER => std::thread::sleep(Duration::from_millis(1)),
                _ => {
                    let why = "the process that writes it is not responding";
                    return Err(io::Error::new(io::ErrorKind::TimedOut, why));
                }
            }
        }
        self.store.remove();
        Ok(self.closed(self.totals(&self.control.ledger(), [].iter()), false))
    }

    pub(super) fn closed(&self, totals: Totals, kept_previous: bool) -> Closed {
        let pool_error = io::Error::from_raw_os_error(self.control.pool_error.load(Relaxed) as i32);
        Closed {
            totals,
            kept_previous,
            recorders: self.control.recorders.load(Relaxed),
            pool_error,
        }
    }
}
