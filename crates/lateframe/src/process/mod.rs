//! How this copy of the recorder enters and leaves a recording: start, fork, finish and exit.

mod environment;
mod gate;
mod member;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use lateframe_pool::os::{self, SignalsBlocked, forks};
use lateframe_pool::{Closed, Recording, Tally, clock};

pub(crate) use gate::{Gate, Generation};
pub(crate) use member::{Hold, Member};

use crate::counters::Automatic;
use crate::thread::{self, ShortText};

pub(crate) const COMPILED_IN: bool = !cfg!(feature = "off");

static SETTING_UP: AtomicBool = AtomicBool::new(false);
/// A copy of the gate's flag, which a forked child finds zeroed.
static PAUSED: AtomicBool = AtomicBool::new(false);

/// Not a `Mutex`, because a forked child must be able to break it. No handler runs while it is held.
struct SetUpLock {
    _signals: SignalsBlocked,
}

impl SetUpLock {
    fn take() -> Self {
        let signals = SignalsBlocked::new();
        while SETTING_UP.swap(true, Acquire) {
            std::thread::sleep(Duration::from_micros(100));
        }
        Self { _signals: signals }
    }
}

impl Drop for SetUpLock {
    fn drop(&mut self) {
        SETTING_UP.store(false, Release);
    }
}

/// Enters the recording that `open` gives, if any. Returns its generation and address.
pub(crate) fn start(
    open: impl FnOnce() -> io::Result<Option<Arc<Recording>>>,
) -> io::Result<Option<(Generation, PathBuf)>> {
    install_hooks()?;
    let _lock = SetUpLock::take();
    if let Some(member) = Hold::current() {
        if !member.recording.is_closed() {
            let why =
                format!("this process is recording to {}", member.recording.output().display());
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
        }
        gate::close(Gate::load().generation());
        member.stop_drain();
    }
    member::retire_current();

    let began_ns = clock::now_ns();
    let Some(recording) = open()? else { return Ok(None) };
    let generation = Generation::next();
    let entered = Automatic::new(recording.counters())
        .and_then(|counters| {
            Member::install(Arc::clone(&recording), counters, generation, process_name(), began_ns)
        })
        .and_then(|member| member.spawn_drain());
    if let Err(error) = entered {
        member::retire_current();
        let _ = recording.leave();
        return Err(error);
    }
    PAUSED.store(recording.starts_paused(), Relaxed);
    gate::open(generation, recording.starts_paused());
    Ok(Some((generation, recording.address().to_owned())))
}

/// Closes the recording that began as `generation`. A forked child's copy of it does nothing.
pub(crate) fn finish(generation: Generation) -> io::Result<()> {
    let _lock = SetUpLock::take();
    let is_it = |member: &Hold| member.generation == generation && member.is_ours();
    let Some(member) = Hold::current().filter(is_it) else { return Ok(()) };
    gate::close(generation);
    member.stop_drain();
    let result = check(&member, member.recording.close());
    member.stand_down();
    drop(member);
    member::retire_current();
    result
}

pub(crate) fn set_paused(paused: bool) {
    if COMPILED_IN && gate::set_paused(paused) {
        PAUSED.store(paused, Relaxed);
        if paused {
            thread::with_member(|member| member.pool.count(Tally::Pause));
        }
    }
}

/// Gives a forked child its own pool, at its first event. Children that only `exec` pay nothing.
#[cold]
pub(crate) fn set_up_child() {
    // SAFETY: the pointer is to this thread's `errno`, which a signal handler must leave as it was.
    let errno = unsafe { *os::errno_location() };
    // Creating a thread is the one step that a signal handler may not take. Without it the child
    // still records, but cannot take over if the parent's drain goes first.
    let may_spawn = !os::may_be_in_handler();
    if let Some(member) = make_child_pool().filter(|_| may_spawn) {
        let _ = member.spawn_drain();
    }
    // SAFETY: as above.
    unsafe { *os::errno_location() = errno };
}

fn make_child_pool() -> Option<Hold> {
    let _lock = SetUpLock::take();
    let generation = Some(Gate::load()).filter(|gate| gate.is_forked())?.generation();
    let member =
        Hold::current().filter(|parent| !parent.recording.is_closed()).and_then(|parent| {
            let recording = Arc::clone(&parent.recording);
            Member::install(
                recording,
                parent.counters.clone(),
                generation,
                parent.process_name,
                clock::now_ns(),
            )
            .ok()
        });
    match member {
        Some(_) => gate::mark_pool_made(),
        None => gate::close(generation),
    }
    member
}

fn install_hooks() -> io::Result<()> {
    static INSTALLED: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    let installed = INSTALLED.get_or_init(|| {
        stay_loaded();
        gate::guard_against_raw_forks();
        // SAFETY: the functions stay loaded for the life of the process.
        let hooked = unsafe {
            libc::pthread_atfork(
                Some(forks::before_fork),
                Some(forks::after_fork_in_parent),
                Some(in_forked_child),
            ) == 0
                && libc::atexit(at_exit) == 0
        };
        hooked && thread::install_exit_hook()
    });
    installed.then_some(()).ok_or_else(|| io::Error::other("no room for fork and exit handlers"))
}

/// A plug-in that holds this copy must not be unloaded under the drain and the hooks.
fn stay_loaded() {
    #[cfg(not(target_feature = "crt-static"))]
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` fills it in with a name that `dlopen` takes.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(at_exit as *const libc::c_void, &mut found) != 0 {
            libc::dlopen(
                found.dli_fname,
                libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
            );
            libc::dlerror();
        }
    }
}

extern "C" fn in_forked_child() {
    SETTING_UP.store(false, Relaxed);
    forks::after_fork_in_child();
    member::reset_in_child();
    if let Some(parent) = Hold::current() {
        parent.pool.detach();
        gate::open_in_child(PAUSED.load(Relaxed));
    }
}

/// The last process out closes the trace.
extern "C" fn at_exit() {
    let Some(member) = Hold::current() else { return };
    // Leaving allocates, which is not worth risking in a handler when another process will close.
    if member.recording.has_external_drain() && os::may_be_in_handler() {
        return;
    }
    let _lock = SetUpLock::take();
    member.stop_drain();
    if let Some(Err(error)) = member.recording.leave().transpose().map(|left| check(&member, left))
    {
        warn(&error);
    }
}

fn check(member: &Member, closed: io::Result<Closed>) -> io::Result<()> {
    let written = closed.and_then(|closed| match closed.totals.unwritten {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(closed.totals.write_error as i32)),
    });
    written.map_err(|error| failure("write all of", &member.recording.output(), &error))
}

pub(crate) fn failure(action: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}

/// Unlike `eprintln!`, this cannot panic.
fn warn(error: &io::Error) {
    let _ = io::stderr().write_all(format!("lateframe: {error}\n").as_bytes());
}

fn process_name() -> ShortText {
    let path = std::env::current_exe().unwrap_or_default();
    ShortText::new(&path.file_name().unwrap_or_default().to_string_lossy())
}
