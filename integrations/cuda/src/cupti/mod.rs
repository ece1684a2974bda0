//! Starts CUPTI, keeps it handing over its records, and takes the last at exit.

mod activity;
pub(crate) mod api;
mod calls;
mod locate;
pub(crate) mod sampling;

use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

#[cfg(test)]
pub(crate) use activity::COPIES;
use api::Cupti;
use lateframe_pool::Metronome;

use crate::lock;

/// Left alone, CUPTI keeps a buffer until it is full, and a crash would lose all of that.
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
const KINDS: [u32; 4] = [api::CONCURRENT_KERNEL, api::MEMCPY, api::MEMSET, api::MEMCPY2];

static CUPTI: OnceLock<Cupti> = OnceLock::new();
/// With the id of its process, since a forked child has neither that thread nor CUDA.
static FLUSHER: Mutex<Option<(u32, Metronome)>> = Mutex::new(None);

/// The error says what is missing, and how to get it.
pub(crate) fn start() -> Result<(), String> {
    // SAFETY: the library has just been opened, and stays open.
    let cupti = unsafe { Cupti::new(locate::open()?)? };
    let (cupti, mut subscriber) = (CUPTI.get_or_init(|| cupti), 0);
    // SAFETY: the functions have the types that CUPTI asks for, and this library stays loaded.
    unsafe {
        // First, so that a profiler which holds CUPTI keeps its clock and its buffers.
        cupti.check((cupti.subscribe)(&mut subscriber, calls::on_call, null_mut()))?;
        configure(cupti, subscriber).inspect_err(|_| {
            let _ = capture(cupti, false);
            (cupti.unsubscribe)(subscriber);
        })?;
        libc::atexit(at_exit);
    }
    Ok(())
}

unsafe fn configure(cupti: &'static Cupti, subscriber: usize) -> Result<(), String> {
    extern "C" fn now_ns() -> u64 {
        lateframe::now_ns()
    }
    // SAFETY: as for the caller.
    unsafe {
        cupti.check((cupti.set_clock)(now_ns))?;
        cupti.check((cupti.set_buffers)(activity::lend_buffer, activity::take_buffer))?;
        calls::enable(cupti, subscriber)?;
    }
    if sampling::every().is_none() {
        capture(cupti, true)?;
    }
    let flusher = Metronome::start(FLUSH_PERIOD, || flush(cupti, 0))
        .map_err(|error| format!("no thread can be started: {error}"))?;
    *lock(&FLUSHER) = Some((std::process::id(), flusher));
    Ok(())
}

fn capture(cupti: &Cupti, is_on: bool) -> Result<(), String> {
    let switch = if is_on { cupti.enable } else { cupti.disable };
    // SAFETY: it takes a plain number.
    KINDS.into_iter().try_for_each(|kind| cupti.check(unsafe { switch(kind) }))
}

fn flush(cupti: &Cupti, flag: u32) {
    // SAFETY: it takes a plain number, and this is none of CUPTI's callbacks.
    unsafe { (cupti.flush)(flag) };
    activity::count_dropped(cupti, null_mut(), 0);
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
