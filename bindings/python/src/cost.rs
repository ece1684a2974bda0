//! Times what the interpreter and this module add to a span, so that a report can state all of its cost.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyRange};

use crate::name::with_rehearsal;

const SPANS: u64 = 100;
const ROUNDS: usize = 5;

const LOOPS: &CStr = c"
def marked(native, name, rounds):
    for _ in rounds:
        with native.span(name): pass
def bare(native, name, rounds):
    for _ in rounds: pass
";

/// It takes a fraction of a millisecond, so it waits until there is a recording. `native` is this module.
pub(crate) fn measure_once(native: &Bound<PyModule>) {
    static IS_MEASURED: AtomicBool = AtomicBool::new(false);
    // An audit hook may refuse to run code. The report then has the recorder's own cost alone.
    if !IS_MEASURED.swap(true, Relaxed)
        && let Ok(ns) = added_ns(native)
    {
        lateframe::tasks::set_event_cost(ns * 1000 / (2 * SPANS));
    }
}

fn added_ns(native: &Bound<PyModule>) -> PyResult<u64> {
    let (py, loops) = (native.py(), PyDict::new(native.py()));
    py.run(LOOPS, Some(&loops), None)?;
    let rounds = PyRange::new(py, 0, SPANS as isize)?;
    with_rehearsal(py, |name| {
        let least_ns = |function: &str| {
            let function = loops.as_any().get_item(function)?;
            (0..ROUNDS).try_fold(u64::MAX, |least, _| {
                let start = lateframe::now_ns();
                function.call1((native, name, &rounds))?;
                PyResult::Ok(least.min(lateframe::now_ns() - start))
            })
        };
        Ok(least_ns("marked")?.saturating_sub(least_ns("bare")?))
    })
}
