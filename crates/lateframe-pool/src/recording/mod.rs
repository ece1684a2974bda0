//! A recording: one trace, one drain, and a pool for each copy of the recorder that joins.

mod closing;
mod control;
mod drain;
mod drain_thread;
mod earlier;
mod guests;
mod invitation;
mod lay_out;
mod leftovers;
mod own_stream;
mod phase;
mod registry;
mod sample_stream;
mod settings;
mod snapshot;
mod start;
mod sweep;
mod tap;
pub mod trace_ends;
mod trace_file;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{self, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use lateframe_core::format::{Block, ClockSource, Mode, RecorderId, Totals};

pub use closing::Closed;
use control::{CONTROL_LEN, Control, Ledger};
pub use drain::{Drain, Sifter, Sifting};
pub use drain_thread::DrainThread;
pub use earlier::{create_draft, partial_path, put_in_place};
pub use leftovers::{Leftovers, LiveStreams, Reached};
pub use own_stream::OwnStream;
pub use registry::TOO_MANY_POOLS;
pub use sample_stream::SampleStream;
pub use settings::{Settings, Surroundings};
pub use start::traces_beside;
pub use tap::News;
use trace_file::TraceFile;
pub use trace_file::resolve;

use crate::Step;
use crate::os::Mapping;
use crate::pool::{self, Pool};
use crate::store::{Place, Store};

/// Holds [`Recording::invitation`] in the environment of processes that should join.
pub const JOIN_VARIABLE: &str = "LATEFRAME_JOIN";
/// Names a library that each copy of the recorder loads, and lets ask what frame a thread is in.
pub const WATCHER_VARIABLE: &str = "LATEFRAME_STAGE_WATCHER";

/// Has the CUDA library capture one frame in this many.
pub const EVERY_VARIABLE: &str = "LATEFRAME_CUDA_EVERY";

/// This process's hold on a recording.
pub struct Recording {
    store: Store,
    control: Control,
    /// A copy, since a process with fewer rights than this one may write the control block.
    output: PathBuf,
    /// `None` for one who only looks on, or has left.
    presence: Mutex<Option<Mapping>>,
    /// Open until this process's next drain, in case it is renamed.
    trace: Mutex<Option<TraceFile>>,
    sifter: Option<Sifter>,
    /// Those that this process's drain has opened since they were last asked for, if anybody asks.
    opened: Mutex<Option<Vec<LivePool>>>,
    tap: tap::Tap,
}

/// The drain's own mapping of a pool. A second mapping would make the pool seem to be in use for ever.
pub struct LivePool {
    pub pool: Weak<Pool>,
    /// The id of its process in this one's namespace, where the system says.
    pub pid: Option<u32>,
}

impl Recording {
    /// `sifter` is used if the recording had one.
    fn new(store: Store, control: Control, sifter: Option<Sifter>) -> Arc<Self> {
        let (output, sifter) = (control.output(), sifter.filter(|_| control.is_sifted()));
        Arc::new(Self {
            store,
            control,
            output,
            presence: Mutex::new(None),
            trace: Mutex::new(None),
            sifter,
            opened: Mutex::new(None),
            tap: tap::Tap::default(),
        })
    }

    fn open(address: &OsStr, owner: u32, sifter: Option<Sifter>) -> io::Result<Arc<Self>> {
        let (store, mapping) = Store::open(address, owner, CONTROL_LEN)?;
        Ok(Self::new(store, Control::open(mapping)?, sifter))
    }

    /// The recording that has yet to close `trace`, if its pools are on this machine.
    pub fn of_trace(trace: &File, sifter: Option<Sifter>) -> io::Result<Option<Arc<Self>>> {
        if trace_ends::ending(trace).is_some_and(|ending| ending.is_closed) {
            return Ok(None);
        }
        Self::named_by(trace, sifter)
    }

    /// The draft beside `output`, if that is the newest trace of that name: it is of `record`, or has
    /// events and a process that was killed just after the first, or may not rename it.
    pub fn unnamed_trace(output: &Path) -> Option<PathBuf> {
        let draft = partial_path(output);
        let file = draft.is_file().then(|| File::open(&draft))?.ok()?;
        let ending = trace_ends::ending(&file).filter(|it| !it.is_snapshot)?;
        let is_newest = match Self::of_trace(&file, None) {
            Ok(Some(it)) => {
                let has_events = !ending.is_empty() || it.pools().any(|pool| pool.has_events());
                it.output == output && (has_events || it.has_external_drain())
            }
            _ => !ending.is_empty(),
        };
        is_newest.then_some(draft)
    }

    /// Removes what one left that was killed just after closing `trace`.
    pub fn clear_up_after(trace: &File) {
        let is_closed = trace_ends::ending(trace).is_some_and(|it| it.is_closed && !it.is_snapshot);
        if let Ok(Some(recording)) = Self::named_by(trace, None)
            && is_closed
            && recording.control.pools.all().is_empty()
        {
            recording.store.remove();
        }
    }

    fn named_by(trace: &File, sifter: Option<Sifter>) -> io::Result<Option<Arc<Self>>> {
        let Some(named) = trace_ends::beginning(trace) else { return Ok(None) };
        let found = unless_gone(Self::open(&named.address, trace.metadata()?.uid(), sifter))?;
        Ok(found.filter(|recording| recording.control.id() == named.id))
    }

    /// Becomes one of its processes. False if it has ended.
    fn enter(&self) -> io::Result<bool> {
        let presence = unless_gone(self.store.enter(&self.control.tokens))?;
        let presence = presence.filter(|_| self.control.phase.keep_open());
        let has_entered = presence.is_some();
        let _ = self.presence.lock().map(|mut own| *own = presence);
        crate::steps::arm();
        Ok(has_entered)
    }

    fn end_presence(&self) {
        // Only a fork in the middle of this line could leave the mutex held.
        drop(self.presence.try_lock().map(|mut presence| presence.take()));
    }

    /// Makes this process's pool, or counts the process as unrecorded. Never allocates.
    pub fn create_pool(&self) -> io::Result<Pool> {
        let control = &self.control;
        // Ids start at 1, since 0 in the ledger is no pool.
        let id = RecorderId(control.recorders.fetch_add(1, Relaxed).wrapping_add(1));
        let create = |len: usize| {
            let lens = (Pool::needed_len(len, control.mode())?, len);
            let (place, mapping) = self.store.create_pool(id, lens, control.owner.load(Relaxed))?;
            let pool = Pool::new(mapping, id, control.mode(), control.text_limit())?;
            pool.adopt(control.id(), self.store.segment());
            Step::PoolCreated.reached();
            let added = control.pools.add(place);
            Step::PoolRegistered.reached();
            // One who has just closed the recording may not have seen it.
            if added.is_err() || self.is_closed() {
                self.store.remove_pool(place);
            }
            added.map(|()| pool)
        };
        // Address space may be short, and a smaller pool is better than none.
        let len =
            control.pool_len().min(crate::os::address_space_limit() / 16).max(pool::MIN_LEN as u64);
        let pool = create(len as usize).or_else(|_| create(pool::MIN_LEN));
        match &pool {
            Ok(_) => drop(control.arrivals.fetch_add(1, SeqCst)),
            Err(error) => control.count_unrecorded(error),
        }
        self.wake_drain();
        pool
    }

    fn open_pool(&self, place: Place) -> io::Result<Pool> {
        let mapping = self.store.map_pool(place)?;
        if !pool::is_pool_of(&mapping, self.control.id()) {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        Pool::new(mapping, place.id, self.mode(), 0)
    }

    /// The pools that the drain has opened since the last call. The first call gives none.
    pub fn new_pools(&self) -> Vec<LivePool> {
        self.opened
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .replace(Vec::new())
            .unwrap_or_default()
    }

    /// Those that can be opened, one at a time.
    fn pools(&self) -> impl Iterator<Item = Pool> {
        self.control.pools.all().into_iter().flat_map(|place| self.open_pool(place))
    }

    /// Takes it off the list, and removes its memory if that is still the pool's.
    fn remove_pool(&self, place: Place) {
        if self.open_pool(place).is_ok() {
            self.store.remove_pool(place);
        }
        self.control.pools.remove(place);
    }

    /// Whether a process is writing the trace as events come.
    pub fn has_drain(&self) -> bool {
        self.store.has_drain(&self.control.tokens)
    }

    /// Whether it is for this process to start a drain, since there may be none when it is needed.
    pub fn wants_drain(&self) -> bool {
        !self.has_external_drain() || !self.has_drain() && !self.needs_sifter()
    }

    /// Whether any process is still in it.
    fn is_running(&self) -> bool {
        self.has_drain() || self.store.is_in_use(&self.control.tokens, 0)
    }

    fn needs_sifter(&self) -> bool {
        self.is_sifted() && self.sifter.is_none()
    }

    pub fn is_sifted(&self) -> bool {
        self.control.is_sifted()
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    pub fn mode(&self) -> Mode {
        self.control.mode()
    }

    pub fn clock(&self) -> ClockSource {
        self.control.clock()
    }

    pub fn has_stack_timer(&self) -> bool {
        self.control.stack_timer.get()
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
        self.control.phase.is_closed()
    }

    pub fn wake_drain(&self) {
        self.control.wake_drain();
    }

    fn open_trace(&self) -> io::Result<TraceFile> {
        TraceFile::open(&self.output, self.control.id())
    }

    fn keep_trace(&self, trace: TraceFile) {
        let _ = self.trace.try_lock().map(|mut kept| *kept = Some(trace));
    }

    fn totals<'a>(&self, ledger: &Ledger, pools: impl Iterator<Item = &'a Totals>) -> Totals {
        let unrecorded_processes = self.control.unrecorded_processes.load(Relaxed);
        let mut totals = Totals { unrecorded_processes, ..ledger.totals };
        pools.for_each(|pool| totals.add(pool));
        totals
    }

    fn ended(
        &self,
        is_cut_short: bool,
        is_snapshot: bool,
        since_ns: Option<u64>,
    ) -> Block<'static> {
        let control = &self.control;
        Block::Ended {
            has_failed: control.has_failed.get(),
            is_cut_short,
            is_snapshot,
            is_partial: self.is_sifted() || since_ns.is_some(),
            pool_error: control.pool_error.load(Relaxed),
            recorders: control.recorders.load(Relaxed),
            family: control.family.load(Relaxed),
        }
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
