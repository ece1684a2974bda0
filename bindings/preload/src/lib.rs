//! Sets itrace up from a file as a program is loaded, and tears it down as it exits.
//!
//! It holds the whole C library, so a program that calls the shared one reaches this copy, and its
//! sections join the samples.
#![cfg(any(target_os = "linux", target_os = "android"))]

use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{env, path, process};

use lateframe_pool::os;

const SETUP_VARIABLE: &str = "LATEFRAME_ITRACE_SETUP";
const DEFAULT_SETUP_FILE: &str = "itrace_instrumentation_config.txt";
/// The id of the process that was loaded first. Those that it starts inherit it.
const FIRST_VARIABLE: &str = "LATEFRAME_PRELOADED_IN";

unsafe extern "C" {
    safe fn itrace_teardown(logger: usize) -> c_int;
    safe fn itrace_get_last_error() -> *const c_char;
}

// These names are common enough for the sampled program's own libraries to have them.
std::arch::global_asm!(
    ".hidden profiler_init",
    ".hidden profiler_finalise",
    ".hidden profiler_state"
);

static LOGGER: AtomicUsize = AtomicUsize::new(0);
/// The process that is sampled, or 0. A child of `fork` or `vfork` sees its parent's.
static SAMPLED: AtomicU32 = AtomicU32::new(0);
/// The set-up file, and the folder that the program started in.
static STARTED_WITH: OnceLock<(PathBuf, PathBuf)> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    if os::is_privileged() {
        return;
    }
    let own_id = process::id().to_string();
    let is_first = env::var_os(FIRST_VARIABLE).is_none_or(|first| first == *own_id);
    let file = env::var_os(SETUP_VARIABLE).filter(|file| !file.is_empty());
    let file = file.unwrap_or(DEFAULT_SETUP_FILE.into());
    let file = path::absolute(&file).map_or(file, Into::into);
    if is_first {
        // SAFETY: the program's own threads have yet to start, and ours take Rust's lock.
        unsafe {
            env::set_var(FIRST_VARIABLE, &own_id);
            // Its children may be in another folder.
            env::set_var(SETUP_VARIABLE, &file);
        }
    } else {
        lateframe_profiler::itrace::tag_outputs(&own_id);
    }

    // Every child would fail in the same way, so only the first process says so.
    if set_up(file.as_ref()) {
        let _ = STARTED_WITH.set((file.into(), env::current_dir().unwrap_or_default()));
        // SAFETY: the hook stays loaded.
        unsafe { libc::atexit(tear_down) };
    } else if is_first {
        warn("the program is not sampled: ");
    }
}

/// Whether this process is now sampled.
fn set_up(file: &Path) -> bool {
    let Some(logger) = lateframe_c::set_up_quietly(file) else { return false };
    LOGGER.store(logger, SeqCst);
    SAMPLED.store(process::id(), SeqCst);
    true
}

extern "C" fn tear_down() {
    if SAMPLED.compare_exchange(process::id(), 0, SeqCst, SeqCst).is_ok()
        && itrace_teardown(LOGGER.load(SeqCst)) != 0
    {
        warn("");
    }
}

/// Shells leave by this, which runs no exit handler.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    // Writing allocates, which a signal handler may not.
    if SAMPLED.load(SeqCst) == process::id() && !os::may_be_in_handler() {
        tear_down();
    }
    loop {
        // SAFETY: it ends the process, as the function that this replaces does.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(no_mangle)]
#[allow(non_snake_case)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

/// The C library ends the caller by an `_exit` of its own, and the program goes on in a child that
/// has none of the sampler's threads. So the caller writes its outputs first, and the child starts anew.
#[unsafe(no_mangle)]
extern "C" fn daemon(keeps_folder: c_int, keeps_streams: c_int) -> c_int {
    type Daemon = extern "C" fn(c_int, c_int) -> c_int;
    // SAFETY: the C library's function of this name has this type, and null is `None`.
    let next: Option<Daemon> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"daemon".as_ptr())) };
    let Some(next) = next else { return -1 };
    tear_down();
    let status = next(keeps_folder, keeps_streams);
    // After a failure the caller reads `errno`, which setting up would change.
    if status == 0
        && let Some((file, first_folder)) = STARTED_WITH.get()
        && let Ok(folder) = env::current_dir()
    {
        lateframe_profiler::itrace::tag_outputs(&process::id().to_string());
        // The outputs go beside the caller's, and a daemon is usually in the root folder by now.
        let _ = env::set_current_dir(first_folder);
        if !set_up(file) {
            warn("the daemon is not sampled: ");
        }
        let _ = env::set_current_dir(folder);
    }
    status
}

/// Says why the last call failed.
fn warn(outcome: &str) {
    // SAFETY: it is a string, which lasts until this thread's next failure.
    let why = unsafe { CStr::from_ptr(itrace_get_last_error()) }.to_string_lossy();
    lateframe_profiler::itrace::warn(&format!("{outcome}{why}"));
}
