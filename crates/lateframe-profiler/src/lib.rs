//! Profilers that report inside the process, and go into a recording too when one is on.
//!
//! ```
//! use lateframe_profiler::inference::{Host, Profiler};
//!
//! let mut profiler: Profiler<_> = Profiler::new(Host::new());
//! profiler.enable();
//! profiler.mark_start();
//! profiler.mark_preprocess_done();
//! std::thread::sleep(std::time::Duration::from_millis(2));
//! profiler.mark_npu_done();
//! profiler.mark_end();
//! assert!(profiler.last().unwrap().npu_us >= 2000);
//! print!("{}", profiler.summary());
//! ```
#![deny(unsafe_code)]

pub mod inference;
pub mod itrace;
pub mod latency;
pub mod remote;

/// Nothing that these locks guard is left half changed by a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
