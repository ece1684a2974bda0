//! What `_ending.py` needs in order to close a trace however the program ends.

use lateframe::ending;
use pyo3::prelude::*;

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
