//! Threads that give way to the application's wherever they want the same core.

use std::io;
use std::thread::{self, JoinHandle};

#[cfg(target_os = "linux")]
const NICENESS: libc::c_int = 10;

pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(|| {
        // Only Linux has a niceness for each thread. A batch thread that wakes up preempts no other.
        #[cfg(target_os = "linux")]
        // SAFETY: all zeros is a valid `sched_param`, which the call only reads.
        unsafe {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
            libc::nice(NICENESS);
        }
        run()
    })
}
