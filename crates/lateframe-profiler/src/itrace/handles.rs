//! Loggers and profilers by number, with their defaults, as C has them. No number is used twice,
//! and 0 is null.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::system::{self, Lock};
use super::{DomainId, Error, ErrorKind, Logger, Profiler};

pub type Handle = usize;

/// Far from the small numbers that a variable holds by accident.
const FIRST: Handle = 0x4c46_0000;

struct Handles {
    next: Handle,
    loggers: Vec<(Handle, Arc<Logger>)>,
    /// The first that is on the CPU is the default.
    profilers: Vec<Entry>,
    set_up_last: Handle,
    has_exit_hook: bool,
}

struct Entry {
    handle: Handle,
    logger: Handle,
    profiler: Profiler,
}

static HANDLES: Lock<Handles> = Lock::new(Handles {
    next: FIRST,
    loggers: Vec::new(),
    profilers: Vec::new(),
    set_up_last: 0,
    has_exit_hook: false,
});
static HAS_DEFAULT: AtomicBool = AtomicBool::new(false);
/// Goes up with each change.
static VERSION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// What the thread looked up last, and at which version, so that its sections take no lock.
    static RECENT: RefCell<Option<((Handle, u64), Profiler)>> = const { RefCell::new(None) };
}

impl Handles {
    fn new_handle(&mut self) -> Handle {
        self.next += 1;
        self.next
    }

    fn logger(&self, handle: Handle) -> Result<usize, Error> {
        let place = self.loggers.iter().position(|it| it.0 == handle);
        place.ok_or_else(|| not_open("logger", handle))
    }

    fn profiler(&self, handle: Handle) -> Result<usize, Error> {
        let place = self.profilers.iter().position(|it| it.handle == handle);
        place.ok_or_else(|| not_open("profiler", handle))
    }

    fn profiler_or_default(&self, handle: Handle) -> Result<&Entry, Error> {
        if handle != 0 {
            return Ok(&self.profilers[self.profiler(handle)?]);
        }
        let why = "the handle is NULL, and no profiler is open on the CPU";
        let default = self.profilers.iter().find(|it| it.profiler.domain() == DomainId::Cpu);
        default.ok_or_else(|| Error::new(ErrorKind::Closed, why))
    }

    fn add(&mut self, logger: Handle, profiler: Profiler) -> Handle {
        // A recording is on by now, so this hook runs before the recorder's own.
        if !std::mem::replace(&mut self.has_exit_hook, true) {
            system::at_exit(close_all);
        }
        let handle = self.new_handle();
        self.profilers.push(Entry { handle, logger, profiler });
        handle
    }
}

fn not_open(what: &str, handle: Handle) -> Error {
    let state = if handle == 0 { "NULL" } else { "closed, or was never opened" };
    Error::new(ErrorKind::Closed, format!("the {what}'s handle is {state}"))
}

fn change<R>(work: impl FnOnce(&mut Handles) -> R) -> R {
    HANDLES.with(|handles| {
        let result = work(handles);
        handles.profilers.retain(|it| handles.loggers.iter().any(|open| open.0 == it.logger));
        HAS_DEFAULT.store(handles.profiler_or_default(0).is_ok(), Relaxed);
        VERSION.fetch_add(1, Release);
        result
    })
}

extern "C" fn close_all() {
    let loggers = change(|handles| std::mem::take(&mut handles.loggers));
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(loggers)));
}

pub fn open_logger() -> Handle {
    add_logger(Logger::new())
}

fn add_logger(logger: Logger) -> Handle {
    change(|handles| {
        let handle = handles.new_handle();
        handles.loggers.push((handle, Arc::new(logger)));
        handle
    })
}

pub fn logger(handle: Handle) -> Result<Arc<Logger>, Error> {
    HANDLES.with(|handles| Ok(Arc::clone(&handles.loggers[handles.logger(handle)?].1)))
}

pub fn close_logger(handle: Handle) -> Result<(), Error> {
    change(|handles| handles.logger(handle).map(|place| handles.loggers.remove(place).1))?.close()
}

/// Sets up the logger `handle` if that is open, and else a new one.
pub fn set_up(handle: Handle, path: &Path) -> Result<Handle, Error> {
    let (profilers, handle) = match logger(handle) {
        Ok(logger) => (logger.set_up_from_file(path)?, handle),
        Err(_) => {
            let logger = Logger::new();
            (logger.set_up_from_file(path)?, add_logger(logger))
        }
    };
    change(|handles| {
        handles.set_up_last = handle;
        profilers.into_iter().for_each(|profiler| _ = handles.add(handle, profiler));
    });
    Ok(handle)
}

pub fn tear_down(handle: Handle) -> Result<(), Error> {
    close_logger(if handle == 0 { HANDLES.with(|handles| handles.set_up_last) } else { handle })
}

pub fn open_profiler(handle: Handle, domain: DomainId, log_size: usize) -> Result<Handle, Error> {
    let profiler = logger(handle)?.open_profiler(domain, log_size)?;
    Ok(change(|handles| handles.add(handle, profiler)))
}

pub fn close_profiler(handle: Handle) -> Result<(), Error> {
    let remove = |all: &mut Handles| all.profiler(handle).map(|place| all.profilers.remove(place));
    change(remove)?.profiler.close()
}

pub fn set_default(handle: Handle) -> Result<(), Error> {
    change(|all| all.profiler(handle).map(|place| all.profilers[..=place].rotate_right(1)))
}

#[inline(always)]
pub fn has_default() -> bool {
    HAS_DEFAULT.load(Relaxed)
}

pub fn logger_of(profiler: Handle) -> Result<Arc<Logger>, Error> {
    logger(HANDLES.with(|handles| handles.profiler_or_default(profiler).map(|it| it.logger))?)
}

#[inline]
pub fn with_profiler<R>(
    handle: Handle,
    work: impl FnOnce(&Profiler) -> Result<R, Error>,
) -> Result<R, Error> {
    let key = (handle, VERSION.load(Acquire));
    // It is taken out while it is in use, in case a custom event's function calls in.
    let recent = RECENT.try_with(RefCell::take).ok().flatten().filter(|it| it.0 == key);
    let profiler = recent.map_or_else(|| look_up(handle), |(_, profiler)| Ok(profiler))?;
    let result = work(&profiler);
    let _ = RECENT.try_with(|recent| recent.replace(Some((key, profiler))));
    result
}

#[cold]
fn look_up(handle: Handle) -> Result<Profiler, Error> {
    HANDLES.with(|handles| handles.profiler_or_default(handle).map(|it| it.profiler.clone()))
}
