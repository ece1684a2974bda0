//! What `_ending.py` needs in order to close a trace however the program ends.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use lateframe::ending;
use pyo3::prelude::*;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Python code may give up the interpreter's lock. At exit a daemon thread is then unwound, which
/// aborts if that passes through Rust. So from [`prepare_to_exit`] on, this calls nothing.
pub(crate) fn unless_exiting<R: Default>(call: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
    if IS_EXITING.load(Relaxed) {
        return Ok(R::default());
    }
    CALLS_UNDER_WAY.fetch_add(1, Relaxed);
    let result = call();
    CALLS_UNDER_WAY.fetch_sub(1, Relaxed);
    result
}

/// Waits a little for those calls to return. In a forked child, some never will.
#[pyfunction]
pub(crate) fn prepare_to_exit(py: Python) {
    crate::thread::catch_up(py);
    IS_EXITING.store(true, Relaxed);
    for _ in (0..200).take_while(|_| CALLS_UNDER_WAY.load(Relaxed) > 0) {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}

#[pyfunction]
pub(crate) fn note_exit() {
    ending::note_exit();
}

#[pyfunction]
pub(crate) fn leave(py: Python) {
    crate::thread::catch_up(py);
    py.detach(ending::leave);
}

#[pyfunction]
pub(crate) fn is_unsupervised() -> bool {
    ending::is_unsupervised()
}

#[pyfunction]
pub(crate) fn catch_fatal_signals() {
    ending::catch_fatal_signals();
}
