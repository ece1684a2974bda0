//! Records the garbage collections that are long enough to make a frame late.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use pyo3::prelude::*;
use pyo3::types::PyString;

const LEAST_NS: u64 = 200_000;

/// Only one collection runs at a time.
static STARTED_NS: AtomicU64 = AtomicU64::new(0);

#[pyfunction]
fn note_collection(phase: &Bound<PyString>, details: &Bound<PyAny>) -> PyResult<()> {
    let now_ns = lateframe::now_ns();
    let started_ns = STARTED_NS.swap(if phase == "start" { now_ns } else { 0 }, Relaxed);
    if phase != "start"
        && lateframe::tasks::is_on()
        && started_ns != 0
        && now_ns - started_ns >= LEAST_NS
    {
        // Nothing that goes wrong with a name is the program's concern.
        let _ = crate::ending::unless_exiting(|| name_thread(phase.py()));
        lateframe::plug_in::collection(
            details.get_item("generation")?.extract()?,
            now_ns - started_ns,
        );
    }
    Ok(())
}

/// The thread may have recorded nothing else. `threading.current_thread` could take a lock, or make
/// an entry for a thread that is only starting.
fn name_thread(py: Python) -> PyResult<()> {
    if !crate::thread::is_known() {
        let threading = py.import("threading")?;
        let own = threading.getattr("_active")?.get_item(threading.call_method0("get_ident")?)?;
        lateframe::set_thread_name(&own.getattr("_name")?.str()?.to_string_lossy());
    }
    Ok(())
}

/// A program that records nothing never gets the callback.
pub(crate) fn watch(py: Python) -> PyResult<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if lateframe::tasks::is_on() && !IS_WATCHING.swap(true, Relaxed) {
        let callbacks = py.import("gc")?.getattr("callbacks")?;
        callbacks.call_method1("append", (wrap_pyfunction!(note_collection, py)?,))?;
    }
    Ok(())
}
