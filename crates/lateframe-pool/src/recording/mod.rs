//! A recording: one trace, one drain, and a pool for each copy of the recorder that joins.

mod control;
mod drain;
mod drain_thread;
mod folder;
mod leftovers;
mod sample_stream;
mod settings;
mod trace_file;

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use lateframe_core::format::{self, Block, ClockSource, Mode, RecorderId, Totals};

use control::{Control, Ledger};
use drain::{Drain, IfUnwritable};
pub use drain::{Sifter, Sifting};
pub use drain_thread::DrainThread;
use folder::Folder;
pub use leftovers::{Leftovers, snapshot};
pub use sample_stream::SampleStream;
pub use settings::Settings;
use trace_file::TraceFile;
pub use trace_file::partial_path;

use crate::batch::Batch;
use crate::clock::{self, Pair};
use crate::os::{self, Mapping};
use crate::pool::{self, Pool};

/// Holds [`Recording::address`] in the environment of processes that should join.
pub const JOIN_VARIABLE: &str = "LATEFRAME_JOIN";
/// Names a library that each copy of the recorder loads, and lets ask what frame a thread is in.
pub const WATCHER_VARIABLE: &str = "LATEFRAME_STAGE_WATCHER";
/// Has the CUDA library capture one frame in this many.
pub const EVERY_VARIABLE: &str = "LATEFRAME_CUDA_EVERY";

/// How long a drain in another process is given to notice that the recording has been closed.
const HANDOVER: Duration = Duration::from_secs(10);

/// This process's hold on a recording.
pub struct Recording {
    folder: Folder,
    control: Control,
    /// `None` for one who only looks on, or has left.
    presence: Mutex<Option<Mapping>>,
    /// Open between one drain of this process and the next, in case it is renamed.
    trace: Mutex<Option<TraceFile>>,
    sifter: Option<Sifter>,
}

/// How a recording ended.
#[derive(Debug)]
pub struct Closed {
    pub totals: Totals,
    /// No event was written, so the file that was at the output before is still there.
    pub kept_previous: bool,
    /// How many copies of the recorder joined.
    pub recorders: u32,
    /// Another process was still in the recording.
    pub cut_short: bool,
}

impl Recording {
    /// Starts a recording. It is an error if another is writing `output`.
    pub fn create(output: &Path, settings: &Settings) -> io::Result<Arc<Self>> {
        Self::start(output, settings, |_| {
            let why = "another recording is writing it; end that one, or choose another name";
            Err(io::Error::new(io::ErrorKind::ResourceBusy, why))
        })
    }

    /// Joins the recording that is writing `output`, or else starts one.
    pub fn create_or_join(output: &Path, settings: &Settings) -> io::Result<Arc<Self>> {
        Self::start(output, settings, |folder| Self::open(folder)?.enter())
    }

    /// Joins the recording at `address`. `None` if it has ended.
    pub fn join(address: &Path) -> io::Result<Option<Arc<Self>>> {
        let joined = Folder::existing(address, os::user_id()).and_then(|folder| {
            let _lock = folder.lock()?;
            Self::open(folder)?.enter()
        });
        Ok(unless_gone(joined)?.filter(|recording| !recording.is_closed()))
    }

    /// The recording that has yet to close `trace`, if its pools are on this machine.
    pub fn of_trace(trace: &File) -> io::Result<Option<Self>> {
        if is_finished(trace)? {
            return Ok(None);
        }
        Self::named_by(trace)
    }

    /// Removes the folder of one that was killed just after closing `trace`. False if there is none.
    pub fn clear_up_after(trace: &File) -> io::Result<bool> {
        let Some(recording) = Self::named_by(trace)? else { return Ok(false) };
        let _lock = recording.folder.lock()?;
        let is_over = recording.is_closed() && recording.folder.pool_ids()?.is_empty();
        Ok(is_over.then(|| recording.folder.remove()).is_some())
    }

    fn named_by(trace: &File) -> io::Result<Option<Self>> {
        let Some((id, folder)) = trace_file::identify(trace) else { return Ok(None) };
        let owner = trace.metadata()?.uid();
        for folder in [&folder, &Folder::aside(&folder)] {
            let found = unless_gone(Folder::existing(folder, owner).and_then(Self::open))?;
            if let Some(recording) = found.filter(|recording| recording.control.id() == id) {
                return Ok(Some(recording));
            }
        }
        Ok(None)
    }

    fn start(
        output: &Path,
        settings: &Settings,
        if_running: impl FnOnce(Folder) -> io::Result<Arc<Self>>,
    ) -> io::Result<Arc<Self>> {
        settings.check()?;
        if os::file_size_limit() < pool::MIN_LEN as u64 {
            return Err(io::Error::other("the limit on file size (ulimit -f) is below 256 KiB"));
        }
        let output = trace_file::resolve(output)?;
        let (folder, _lock) = loop {
            let (folder, lock) = Folder::for_output(&output, settings.pool_len)?;
            if folder.is_in_use() {
                return if_running(folder);
            }
            if folder.is_empty()? {
                break (folder, lock);
            }
            // What a killed recording left goes into its trace, which may yet be kept. If that was
            // moved, its pools are still of use.
            let killed = Self::open(Folder::existing(folder.path(), os::user_id())?);
            if killed
                .and_then(|killed| {
                    let sifter = settings.sifter.filter(|_| killed.control.is_sifted());
                    Self { sifter, ..killed }.close_locked(IfUnwritable::Keep)
                })
                .is_err()
            {
                folder.set_aside()?;
            }
        };
        match Self::lay_out(&folder, &output, settings) {
            Ok(control) => Self { sifter: settings.sifter, ..Self::new(folder, control) }.enter(),
            Err(error) => {
                let _ = fs::remove_file(partial_path(&output));
                folder.remove();
                Err(error)
            }
        }
    }

    /// Creates the control file and the start of the trace.
    fn lay_out(folder: &Folder, output: &Path, settings: &Settings) -> io::Result<Control> {
        let source = if settings.monotonic_clock {
            ClockSource::MONOTONIC
        } else {
            clock::cheapest_source()
        };
        // Set-up runs between the first two pairs, so they give a rate with no sleep.
        let first_pair = Pair::take(source);
        let id = RandomState::new().hash_one((std::process::id(), first_pair.reference_ns));
        let control = Control::create(&folder.control_path(), id, output, source, settings)?;
        folder.create_drain_file()?;
        let mut file = trace_file::create(&partial_path(output))?;

        let started_unix_ns =
            SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64);
        let pools = folder.path().as_os_str().as_bytes();
        let (reference, boot_id) = (ClockSource::MONOTONIC, &clock::boot_id());
        let hertz = if source == reference { 1_000_000_000 } else { 0 };
        let mut bytes = Batch::default();
        bytes.push_encoded(&format::file_header(format::VERSION));
        bytes.push(&Block::Recording { id, started_unix_ns, mode: settings.mode, pools });
        bytes.push(&Block::Clock { id: 0, source, hertz, shift: 0, reference, boot_id });
        bytes.push(&first_pair.block());
        bytes.push(&Pair::take(source).block());
        let trace_len = bytes.len() as u64;
        bytes.push_summary(trace_len, false, Totals::default());
        file.write_all(&bytes)?;
        control.commit(&Ledger { trace_len, ..Ledger::default() });

        if !(settings.keep_previous && fs::metadata(output).is_ok_and(|found| found.len() > 0)) {
            fs::rename(partial_path(output), output)?;
        }
        Ok(control)
    }

    fn open(folder: Folder) -> io::Result<Self> {
        let control = Control::open(folder.open_control()?)?;
        Ok(Self::new(folder, control))
    }

    fn new(folder: Folder, control: Control) -> Self {
        Self { folder, control, presence: Mutex::new(None), trace: Mutex::new(None), sifter: None }
    }

    fn enter(mut self) -> io::Result<Arc<Self>> {
        self.presence = Mutex::new(Some(self.folder.enter()?));
        crate::steps::arm();
        Ok(Arc::new(self))
    }

    /// Makes this process's pool, or counts the process as unrecorded. Never allocates.
    pub fn create_pool(&self) -> io::Result<Pool> {
        // Ids start at 1, since 0 in the ledger is no pool.
        let id = RecorderId(self.control.recorders.fetch_add(1, Relaxed).wrapping_add(1));
        let pool = self.folder.create_pool(id, self.control.pool_len());
        match pool {
            Ok(_) => drop(self.control.arrivals.fetch_add(1, SeqCst)),
            Err(_) => drop(self.control.unrecorded_processes.fetch_add(1, Relaxed)),
        }
        self.wake_drain();
        pool
    }

    /// Ends the recording for every process. This process's drain thread has been stopped.
    pub fn close(&self) -> io::Result<Closed> {
        let _lock = self.folder.lock()?;
        self.end_presence();
        let cut_short = self.folder.is_in_use();
        self.close_locked(IfUnwritable::Count).map(|closed| Closed { cut_short, ..closed })
    }

    fn end_presence(&self) {
        // Only a fork in the middle of this line could leave the mutex held.
        drop(self.presence.try_lock().map(|mut presence| presence.take()));
    }

    /// Ends a killed recording, whose trace is now at `path`. If the trace cannot take all that the
    /// pools hold, that is an error and they are kept. `sifter` is used if the recording had one.
    pub fn recover(mut self, path: &Path, sifter: Sifter) -> io::Result<Closed> {
        self.sifter = self.control.is_sifted().then_some(sifter);
        self.trace = Mutex::new(Some(TraceFile::open_at(path, &self.output(), self.control.id())?));
        let _lock = self.folder.lock()?;
        self.close_locked(IfUnwritable::Keep)
    }

    /// Ends the recording if no other process is left in it. The drain thread has been stopped.
    pub fn leave(&self) -> io::Result<Option<Closed>> {
        let Some(_lock) = unless_gone(self.folder.lock())? else { return Ok(None) };
        self.end_presence();
        // With no sifter, closing would give up all that does not fit. `recover` has one.
        let needs_sifter = self.control.is_sifted() && self.sifter.is_none();
        if self.is_closed() || self.folder.is_in_use() || needs_sifter {
            return Ok(None);
        }
        self.close_locked(IfUnwritable::Count).map(Some)
    }

    fn close_locked(&self, if_unwritable: IfUnwritable) -> io::Result<Closed> {
        self.control.mark_closed();
        self.wake_drain();
        let asked = std::time::Instant::now();
        while asked.elapsed() < HANDOVER {
            match Drain::take_over(self)? {
                Some(drain) => return drain.close(if_unwritable),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "the process that writes it is not responding"))
    }

    /// Whether a process is writing the trace as events come.
    pub fn has_drain(&self) -> bool {
        self.folder.has_drain()
    }

    pub fn address(&self) -> &Path {
        self.folder.path()
    }

    pub fn output(&self) -> PathBuf {
        self.control.output()
    }

    pub fn mode(&self) -> Mode {
        self.control.mode()
    }

    pub fn clock(&self) -> ClockSource {
        self.control.clock()
    }

    pub fn starts_paused(&self) -> bool {
        self.control.start_paused()
    }

    /// The lists of counters and of counted spans.
    pub fn counters(&self) -> (String, String) {
        self.control.counters()
    }

    pub fn has_external_drain(&self) -> bool {
        self.control.external_drain()
    }

    pub fn is_closed(&self) -> bool {
        self.control.is_closed()
    }

    pub fn wake_drain(&self) {
        self.control.wake_drain();
    }

    fn arrivals(&self) -> u32 {
        self.control.arrivals.load(SeqCst)
    }

    fn open_trace(&self) -> io::Result<TraceFile> {
        TraceFile::open(&self.output(), self.control.id())
    }

    fn totals<'a>(&self, ledger: &Ledger, pools: impl Iterator<Item = &'a Totals>) -> Totals {
        let unrecorded_processes = self.control.unrecorded_processes.load(Relaxed);
        let mut totals = Totals { unrecorded_processes, ..ledger.totals };
        pools.for_each(|pool| totals.add(pool));
        totals
    }
}

/// Whether `trace` is one of ours that has been closed.
pub fn is_finished(trace: &File) -> io::Result<bool> {
    Ok(trace_file::identify(trace).is_some() && trace_file::is_closed(trace)?)
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
