//! How this copy of the recorder enters and leaves a recording: start, fork, finish and exit.

mod environment;
pub(crate) mod excerpt;
mod gate;
mod member;
mod signals;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use lateframe_core::format::Block;
use lateframe_pool::os::{self, SignalsBlocked, forks};
use lateframe_pool::{Closed, Recording, Settings, Tally, clock};
use os_display::Quotable;

pub(crate) use gate::{Gate, Generation};
use member::Inherited;
pub(crate) use member::{Hold, Member};
pub(crate) use signals::{catch_fatal_signals, catch_fatal_signals_once};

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

/// How a recording that the program asked for is kept.
#[derive(Clone, Copy)]
pub(crate) enum Started {
    Own(Generation),
    Excerpt,
}

/// Starts a recording for the program's own code, or with `may_be_excerpt` a part of the one that the
/// environment has it in. Returns that, and the invitation to it.
pub(crate) fn start_from_code(
    output: &Path,
    settings: &Settings,
    may_be_excerpt: bool,
) -> io::Result<(Started, OsString)> {
    let outer = Hold::current().filter(|it| it.is_from_outside && !it.recording.is_closed());
    if let Some(outer) = outer.filter(|_| may_be_excerpt) {
        settings.check()?;
        excerpt::start(output, settings.start_paused)?;
        return Ok((Started::Excerpt, outer.recording.invitation()));
    }
    let member = start(false, || Recording::create(output, settings).map(Some))?;
    let member = member.ok_or(io::ErrorKind::NotFound)?;
    Ok((Started::Own(member.generation), member.recording.invitation()))
}

fn already_recording(output: &Path) -> io::Error {
    let why = format!("this process is recording to {}", output.maybe_quote());
    io::Error::new(io::ErrorKind::AlreadyExists, why)
}

/// Enters the recording that `open` gives, if any.
fn start(
    is_from_outside: bool,
    open: impl FnOnce() -> io::Result<Option<Arc<Recording>>>,
) -> io::Result<Option<Hold>> {
    install_hooks()?;
    let _lock = SetUpLock::take();
    if let Some(member) = Hold::current() {
        if !member.recording.is_closed() {
            return Err(already_recording(member.recording.output()));
        }
        gate::close(Gate::load().generation());
        member.stop_drain();
    }
    member::retire_current();

    let began_ns = clock::now_ns();
    let Some(recording) = open()? else { return Ok(None) };
    let generation = Generation::next();
    let enter = || {
        let inherited = Inherited {
            recording: Arc::clone(&recording),
            counters: Automatic::new(recording.counters())?,
            process_name: process_name(),
            costs: thread::measure_costs(recording.clock()),
            is_from_outside,
        };
        let member = Member::install(inherited, generation, began_ns)?;
        member.spawn_drain().map(|()| member)
    };
    let member = enter().inspect_err(|_| {
        member::retire_current();
        let _ = recording.leave(None, false);
    })?;
    PAUSED.store(recording.starts_paused(), Relaxed);
    recording.starts_paused().then(|| member.pool.note_pause(true));
    os::before_exit_handlers(crate::ending::note_exit);
    gate::open(generation, recording.starts_paused());
    Ok(Some(member))
}

/// Closes a recording that the program started. A forked child's copy of it does nothing.
pub(crate) fn finish(started: Started, has_failed: bool) -> io::Result<()> {
    let Started::Own(generation) = started else { return excerpt::finish() };
    let _lock = SetUpLock::take();
    let is_it = |member: &Hold| member.generation == generation && member.is_ours();
    let Some(member) = Hold::current().filter(is_it) else { return Ok(()) };
    gate::close(generation);
    member.note_exit();
    let result = check(&member, member.recording.close(member.stop_drain(), has_failed));
    member.stand_down();
    drop(member);
    member::retire_current();
    result
}

pub(crate) fn set_paused(paused: bool) {
    if COMPILED_IN && gate::set_paused(paused) {
        PAUSED.store(paused, Relaxed);
        thread::with_member(|member| {
            member.pool.note_pause(paused);
            paused.then(|| member.pool.count(Tally::Pause));
        });
    }
}

/// Gives a forked child its own pool, at its first event. Children that only `exec` pay nothing.
#[cold]
pub(crate) fn set_up_child() {
    let (_errno, from_ns) = (os::KeptErrno::new(), clock::now_ns());
    if let Some(member) = make_child_pool(from_ns) {
        if member.recording.wants_drain() {
            member.owes_drain.store(true, Relaxed);
            (!member.recording.has_drain()).then(|| member.stand_by());
        }
        let (recorder, thread) = (member.pool.id(), os::thread_id());
        member.pool.define(Block::SetUp { recorder, thread, from_ns, to_ns: clock::now_ns() });
    }
}

fn make_child_pool(began_ns: u64) -> Option<Hold> {
    let _lock = SetUpLock::take();
    let generation = Some(Gate::load()).filter(|gate| gate.is_forked())?.generation();
    let parent = Hold::current().filter(|parent| !parent.recording.is_closed());
    let member =
        parent.and_then(|it| Member::install(it.inherited.clone(), generation, began_ns).ok());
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
                && os::at_exit(at_exit)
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
        PAUSED.load(Relaxed).then(|| parent.pool.note_paused_child());
        parent.pool.detach();
        gate::open_in_child(PAUSED.load(Relaxed));
    }
}

/// The last process out closes the trace.
pub(crate) fn at_exit(status: libc::c_int) {
    let Some(member) = Hold::current() else { return };
    member.note_exit();
    // Leaving allocates, which is not worth risking in a handler when another process will close.
    if member.recording.has_external_drain() && os::may_be_in_handler() {
        return;
    }
    if excerpt::is_on() {
        let _ = excerpt::finish().inspect_err(warn);
    }
    let _lock = SetUpLock::take();
    let left = member.recording.leave(member.stop_drain(), status != 0);
    if let Some(Err(error)) = left.transpose().map(|left| check(&member, left)) {
        warn(&error);
    }
}

fn check(member: &Member, closed: io::Result<Closed>) -> io::Result<()> {
    let written = closed.and_then(|closed| match closed.totals.unwritten {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(closed.totals.write_error as i32)),
    });
    written.map_err(|error| failure("write all of", member.recording.output(), &error))
}

pub(crate) fn failure(action: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.maybe_quote()))
}

/// Unlike `eprintln!`, this cannot panic.
fn warn(error: &io::Error) {
    let _ = io::stderr().write_all(format!("lateframe: {error}\n").as_bytes());
}

fn process_name() -> ShortText {
    let path = std::env::current_exe().unwrap_or_default();
    ShortText::new(&path.file_name().unwrap_or_default().to_string_lossy())
}
