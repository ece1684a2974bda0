//! Starts CUPTI, keeps it handing over its records, and takes the last at exit.

mod activity;
pub(crate) mod api;
mod buffers;
mod calls;
mod capture;
mod locate;
mod losses;
pub(crate) mod sampling;
mod silence;
mod tegra;
pub(crate) mod version;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use api::Cupti;
use lateframe_pool::Metronome;
use locate::Refusal;

use crate::lock;

/// Left alone, CUPTI keeps a buffer until it is full, and a crash would lose all of that.
const FLUSH_PERIOD: Duration = Duration::from_millis(100);

static CUPTI: OnceLock<Cupti> = OnceLock::new();
/// With the id of its process, since a forked child has neither that thread nor CUDA.
static FLUSHER: Mutex<Option<(u32, Metronome)>> = Mutex::new(None);

/// The error says what is missing, and how to get it.
pub(crate) fn start() -> Result<(), String> {
    let driver = version::of_driver();
    // SAFETY: each library has just been opened, and stays open.
    let (cupti, subscriber) = locate::first(driver, |it| unsafe { subscribe(it, driver) })?;
    let cupti = CUPTI.get_or_init(|| cupti);
    // SAFETY: the subscriber is ours, and this library stays loaded.
    unsafe {
        configure(cupti, subscriber).inspect_err(|_| {
            let _ = capture::want(false);
            (cupti.unsubscribe)(subscriber);
        })?;
        libc::atexit(at_exit);
    }
    Ok(())
}

/// This comes first, so that a profiler which holds CUPTI keeps its clock and its buffers.
/// `library` must be an open CUPTI.
unsafe fn subscribe(library: *mut c_void, driver: Option<u32>) -> Result<(Cupti, usize), Refusal> {
    // SAFETY: the caller gives a CUPTI.
    let major = unsafe { api::version(library) }.and_then(version::major_of);
    let major = major.map_err(Refusal::OfLibrary)?;
    version::check_driver(major, driver).map_err(Refusal::OfLibrary)?;
    tegra::check_access(major).map_err(Refusal::OfProcess)?;
    // SAFETY: its version is known.
    let cupti = unsafe { Cupti::new(library) }.map_err(Refusal::OfLibrary)?;
    let mut subscriber = 0;
    // SAFETY: the function has the type that CUPTI asks for, and this library stays loaded.
    let status = unsafe { (cupti.subscribe)(&mut subscriber, calls::on_call, null_mut()) };
    cupti.check(status).map_err(match status {
        api::HAS_SUBSCRIBER | api::NO_PRIVILEGE | api::NO_PRIVILEGE_IN_VM => Refusal::OfProcess,
        _ => Refusal::OfLibrary,
    })?;
    Ok((cupti, subscriber))
}

unsafe fn configure(cupti: &'static Cupti, subscriber: usize) -> Result<(), String> {
    extern "C" fn now_ns() -> u64 {
        lateframe::now_ns()
    }
    buffers::set_spare_aside();
    // SAFETY: the functions have the types that CUPTI asks for, and the subscriber is ours.
    unsafe {
        cupti.check((cupti.set_clock)(now_ns))?;
        cupti.check((cupti.set_buffers)(buffers::lend, activity::take_buffer))?;
        calls::enable(cupti, subscriber)?;
    }
    if sampling::every().is_none() {
        capture::want(true)?;
    }
    let flusher = Metronome::start(FLUSH_PERIOD, || flush(cupti, 0))
        .map_err(|error| format!("no thread can be started: {error}"))?;
    *lock(&FLUSHER) = Some((std::process::id(), flusher));
    Ok(())
}

fn flush(cupti: &Cupti, flag: u32) {
    silence::watch(flag == api::FLUSH_FORCED, || {
        // A flush now would call another profiler, which at exit may already be gone.
        if !silence::has_stopped() {
            // SAFETY: it takes a plain number, and this is none of CUPTI's callbacks.
            unsafe { (cupti.flush)(flag) };
            losses::ask_cupti(cupti, null_mut(), 0);
        }
    });
    losses::record();
}

extern "C" fn at_exit() {
    let Ok(mut flusher) = FLUSHER.try_lock() else { return };
    let is_ours = |(pid, _): &mut (u32, Metronome)| *pid == std::process::id();
    if let Some((flusher, cupti)) = flusher.take_if(is_ours).zip(CUPTI.get()) {
        drop(flusher);
        flush(cupti, api::FLUSH_FORCED);
        sampling::warn_if_none();
    }
}
