//! What the vendors' interfaces stand on in a process.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, PoisonError};

pub(crate) use lateframe_profiler::inference::Host as DefaultPort;
pub(crate) use libc::{EINVAL, ENOENT};

/// Layers that `syn_prof` times.
pub(crate) const LAYERS: usize = 1024;
/// SpiNNaker's timer runs at 200 MHz.
const NS_A_TICK: u64 = 5;

pub(crate) struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Through C's own buffer, so that it keeps its place among the program's output.
pub(crate) fn log(line: &CStr) {
    // SAFETY: the line ends in a zero.
    unsafe { libc::puts(line.as_ptr()) };
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_spinnaker_timer() -> u32 {
    ((lateframe::now_ns() / NS_A_TICK) as u32).wrapping_neg()
}

static IS_WRITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SIGNALS: Cell<Option<libc::sigset_t>> = const { Cell::new(None) };
}

/// A process's interrupts are its signals and its other threads.
#[unsafe(no_mangle)]
extern "C" fn lateframe_spinnaker_lock() -> u32 {
    // SAFETY: all zeros is a valid set, and the calls write only to the two.
    SIGNALS.set(Some(unsafe {
        let [mut all, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        before
    }));
    while IS_WRITING.swap(true, Acquire) {
        std::thread::yield_now();
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_spinnaker_unlock(_key: u32) {
    IS_WRITING.store(false, Release);
    if let Some(before) = SIGNALS.take() {
        // SAFETY: it puts back the set that `lateframe_spinnaker_lock` found.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    }
}
