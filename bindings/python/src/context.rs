//! The current frame, which is a context variable so that tasks inherit it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::IntoPyDict;

use crate::frame::Frame;
use crate::generators;

struct Methods {
    get: Py<PyAny>,
    set: Py<PyAny>,
    reset: Py<PyAny>,
}

static VARIABLE: PyOnceLock<Methods> = PyOnceLock::new();
static HAS_BEEN_SET: AtomicBool = AtomicBool::new(false);

fn variable(py: Python<'_>) -> PyResult<&'static Methods> {
    VARIABLE.get_or_try_init(py, || {
        let default = [("default", py.None())].into_py_dict(py)?;
        let variable = py.import("_contextvars")?.call_method(
            "ContextVar",
            ("lateframe.frame",),
            Some(&default),
        )?;
        let method = |name| variable.getattr(name).map(Bound::unbind);
        Ok(Methods { get: method("get")?, set: method("set")?, reset: method("reset")? })
    })
}

/// Puts back the frame that was current before.
pub(crate) struct Restore(Py<PyAny>, generators::Entry);

impl Restore {
    /// Does nothing in another context than the one that was changed, which it cannot reach.
    pub(crate) fn apply(self, py: Python) -> bool {
        self.1.exit(py);
        let token = self.0.into_bound(py);
        variable(py).and_then(|it| it.reset.bind(py).call1((token,))).is_ok()
    }
}

pub(crate) fn make_current(py: Python, frame: Option<&Py<Frame>>) -> PyResult<Restore> {
    HAS_BEEN_SET.store(true, Relaxed);
    Ok(Restore(variable(py)?.set.bind(py).call1((frame,))?.unbind(), generators::enter(py, frame)?))
}

/// For a `with` that is in no generator, and that no generator's frame is current for.
pub(crate) fn make_current_for_call(py: Python, frame: &Py<Frame>) -> PyResult<Restore> {
    HAS_BEEN_SET.store(true, Relaxed);
    Ok(Restore(variable(py)?.set.bind(py).call1((frame,))?.unbind(), generators::Entry::default()))
}

/// The frame of the innermost `with` on a frame or a stage, unless it has been ended.
#[pyfunction]
#[inline(always)]
pub(crate) fn current_frame(py: Python<'_>) -> PyResult<Option<Bound<'_, Frame>>> {
    if HAS_BEEN_SET.load(Relaxed) { look_up(py) } else { Ok(None) }
}

#[inline(always)]
pub(crate) fn look_up(py: Python<'_>) -> PyResult<Option<Bound<'_, Frame>>> {
    let frame = match generators::current(py) {
        Some(frame) => frame,
        None => {
            let found = variable(py)?.get.bind(py).call0()?;
            Some(found).filter(|it| !it.is_none()).and_then(|it| it.cast_into::<Frame>().ok())
        }
    };
    Ok(frame.filter(|frame| !frame.get().has_ended()))
}

/// A forked worker would otherwise serve its parent's frame for life.
#[pyfunction]
pub(crate) fn forget_current_frame(py: Python) -> PyResult<()> {
    crate::event_loop::forget();
    if HAS_BEEN_SET.load(Relaxed) {
        generators::forget_all(py);
        variable(py)?.set.bind(py).call1((py.None(),))?;
    }
    Ok(())
}
