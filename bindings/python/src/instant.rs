//! Markers, counters' values and the clock.

use pyo3::prelude::*;

use crate::name::Name;
use crate::thread;
use crate::value::Number;

/// Records a named instant.
#[pyfunction]
pub(crate) fn marker(py: Python, name: Name) -> PyResult<()> {
    thread::go_here(py)?;
    lateframe::marker(name.get());
    Ok(())
}

/// Records a counter's value.
#[pyfunction]
pub(crate) fn counter(py: Python, name: Name, value: Number) -> PyResult<()> {
    thread::go_here(py)?;
    match value {
        Number::Signed(value) => lateframe::counter(name.get(), value),
        Number::Unsigned(value) => lateframe::counter(name.get(), value),
        Number::Float(value) => lateframe::counter(name.get(), value),
    }
    Ok(())
}

/// `CLOCK_MONOTONIC` in nanoseconds: the clock on which sensor and kernel times are given.
#[pyfunction]
pub(crate) fn now_ns() -> u64 {
    lateframe::now_ns()
}
