//! A logger: a share in the recording, its profilers, and the outputs that they make.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use lateframe_pool::Metronome;
use lateframe_pool::clock::thread_cpu_ns;

use super::cpu::Cpu;
use super::outputs::Outputs;
use super::profiler::check_period;
use super::recording::Share;
use super::system::{self, Lineage, Lock, warn};
use super::{DomainId, Error, ErrorKind, Output, Profiler};

const DEFAULT_FLUSHER_PERIOD: Duration = Duration::from_millis(100);
/// The outputs are written whole, which takes longer as the run goes on. So the flusher then rests
/// for this many times its CPU time, and its cost stays a fixed share of the run.
const REST: u32 = 19;

/// Gathers what its profilers record, and writes the outputs when it is flushed, closed or dropped.
///
/// Its first profiler starts a recording, or joins the one that is on.
pub struct Logger(Arc<Shared>);

struct Shared {
    opened_in: Lineage,
    /// `None` once it is closed.
    state: Lock<Option<State>>,
    /// Held for too long to make `fork` wait. A child never takes it.
    writing: Mutex<()>,
}

struct State {
    outputs: Outputs,
    share: Option<Share>,
    /// A DSP's stays after it is closed, for its log.
    profilers: Vec<Profiler>,
    flusher: Option<Flusher>,
    rotations: Vec<Metronome>,
}

/// Writing has a thread to itself, so that the DSPs' logs do not fill meanwhile.
struct Flusher {
    period: Duration,
    collectors: Vec<Metronome>,
    _writer: Metronome,
}

impl Logger {
    /// It has no files until it has a profiler.
    pub fn new() -> Self {
        system::watch_forks();
        let (outputs, profilers, rotations) = (Outputs::new(), Vec::new(), Vec::new());
        let state =
            Lock::new(Some(State { outputs, share: None, profilers, flusher: None, rotations }));
        Self(Arc::new(Shared { opened_in: Lineage::current(), state, writing: Mutex::new(()) }))
    }

    /// The outputs become `itrace_results/json/NAME.json` and so on. `FOLDER/NAME` has them in `FOLDER`.
    pub fn set_root_filename(&self, name: impl AsRef<Path>) -> Result<(), Error> {
        self.0.with(|state| state.outputs.set_root(name.as_ref()))
    }

    /// In place of all of them.
    pub fn set_outputs(&self, outputs: &[Output]) -> Result<(), Error> {
        self.0.with(|state| {
            state.outputs.chosen = outputs.into();
            Ok(())
        })
    }

    /// A `log_size` of 0 is the default. On the CPU it counts only if this starts the recording.
    pub fn open_profiler(&self, domain: DomainId, log_size: usize) -> Result<Profiler, Error> {
        let (profiler, pool_size) = match domain {
            DomainId::Cpu => (Profiler::new(domain, Box::new(Cpu::new())), log_size),
            _ => {
                self.0.check_is_ours()?;
                (Profiler::new(domain, crate::remote::open(domain, log_size)?), 0)
            }
        };
        let add = |state: &mut State| {
            if state.share.is_none() {
                self.0.check_is_ours()?;
                state.share = Some(Share::take(&state.outputs.running_trace(), pool_size)?);
            }
            state.flusher.as_mut().map_or(Ok(()), |flusher| flusher.collect_from(&profiler))?;
            state.profilers.retain(|it| is_remote(it) || !it.is_closed());
            state.profilers.push(profiler.clone());
            Ok(())
        };
        self.0.with(add).inspect_err(|_| drop(profiler.close()))?;
        // This puts a DSP into the recording, which may only now have started. A failure shows later.
        if is_remote(&profiler) {
            let _ = profiler.collect();
        }
        Ok(profiler)
    }

    /// Brings the outputs up to date, while recording goes on. It writes them whole.
    pub fn flush(&self) -> Result<(), Error> {
        self.0.flush()
    }

    /// Fetches the DSPs' logs each period, and writes the outputs as often as takes at most a
    /// twentieth of the time. A period of 0 is 100 ms.
    pub fn start_periodic_flusher(&self, period: Duration) -> Result<(), Error> {
        let period = if period.is_zero() { DEFAULT_FLUSHER_PERIOD } else { period };
        check_period(period)?;
        self.0.check_is_ours()?;
        let (logger, mut due, mut has_warned) = (Arc::clone(&self.0), Instant::now(), false);
        let write = move || {
            let start_ns = thread_cpu_ns();
            if Instant::now() < due
                || !matches!(logger.with(|state| Ok(state.flusher.is_some())), Ok(true))
            {
                return;
            }
            if let Err(error) = logger.flush()
                && error.kind() != ErrorKind::Closed
                && !std::mem::replace(&mut has_warned, true)
            {
                warn(&error.to_string());
            }
            due = Instant::now() + Duration::from_nanos(thread_cpu_ns() - start_ns) * REST;
        };
        self.0.with(|state| {
            if state.flusher.is_some() {
                return Err(Error::new(ErrorKind::BadState, "the periodic flusher is running"));
            }
            let _writer = Metronome::start(period, write).map_err(Error::no_thread)?;
            let flusher = state.flusher.insert(Flusher { period, collectors: Vec::new(), _writer });
            state.profilers.iter().try_for_each(|profiler| flusher.collect_from(profiler))
        })
    }

    /// Ends it, and flushes once more.
    pub fn end_periodic_flusher(&self) -> Result<(), Error> {
        let refusal = || Error::new(ErrorKind::BadState, "no periodic flusher is running");
        drop(self.0.with(|state| state.flusher.take().ok_or_else(refusal))?);
        self.flush()
    }

    /// Calls `beat` each period until the logger closes.
    pub(super) fn repeat(
        &self,
        period: Duration,
        mut beat: impl FnMut() + Send + 'static,
    ) -> Result<(), Error> {
        // A metronome beats once more as it stops.
        let logger = Arc::clone(&self.0);
        let beat = move || _ = logger.with(|_| Ok(())).map(|()| beat());
        self.0.with(|state| {
            state.rotations.push(Metronome::start(period, beat).map_err(Error::no_thread)?);
            Ok(())
        })
    }

    /// Closes its profilers and writes the outputs. Losses and doubts go to standard error too.
    ///
    /// A forked child writes nothing: what it recorded is in its parent's outputs.
    pub fn close(&self) -> Result<(), Error> {
        let State { outputs, share, profilers, flusher, rotations } =
            self.0.state.with(Option::take).ok_or_else(closed)?;
        drop((flusher, rotations));
        let closings = profilers.iter().filter_map(|profiler| profiler.close().err());
        let failures: Vec<_> = closings.filter(|it| it.kind() != ErrorKind::Closed).collect();
        let Some(share) = share.filter(|_| !self.0.opened_in.is_inherited()) else { return Ok(()) };

        let _writing = self.0.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let finished = share.give_up(&outputs.trace())?;
        outputs.write(warn).and(finished)?;
        failures.into_iter().next().map_or(Ok(()), Err)
    }
}

impl Shared {
    fn with<R>(&self, work: impl FnOnce(&mut State) -> Result<R, Error>) -> Result<R, Error> {
        self.state.with(|state| work(state.as_mut().ok_or_else(closed)?))
    }

    fn check_is_ours(&self) -> Result<(), Error> {
        let why = "the logger belongs to the parent process, which writes its outputs";
        if self.opened_in.is_inherited() {
            Err(Error::new(ErrorKind::BadState, why))
        } else {
            Ok(())
        }
    }

    fn flush(&self) -> Result<(), Error> {
        self.check_is_ours()?;
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let (share, outputs, mut remotes) =
            self.with(|state| Ok((state.share, state.outputs.clone(), state.profilers.clone())))?;
        if share.is_none() {
            return Ok(());
        }
        remotes.retain(is_remote);
        let collected: Vec<_> = remotes.iter().map(Profiler::collect).collect();
        Share::save(&outputs.trace())?;
        outputs.write(|_| {})?;
        collected.into_iter().collect()
    }
}

impl Flusher {
    /// A failure shows at the next flush.
    fn collect_from(&mut self, profiler: &Profiler) -> Result<(), Error> {
        if is_remote(profiler) {
            let profiler = profiler.clone();
            let collector = Metronome::start(self.period, move || drop(profiler.collect()));
            self.collectors.push(collector.map_err(Error::no_thread)?);
        }
        Ok(())
    }
}

fn is_remote(profiler: &Profiler) -> bool {
    profiler.domain() != DomainId::Cpu
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the logger is closed")
}

impl Default for Logger {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        if let Some(error) = self.close().err().filter(|error| error.kind() != ErrorKind::Closed) {
            warn(&error.to_string());
        }
    }
}

impl fmt::Debug for Logger {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Logger").finish_non_exhaustive()
    }
}
