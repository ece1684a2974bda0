//! The stage or frame that `record --python` puts around each call of a function.

use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::context::{self, Restore};
use crate::frame::Frame;
use crate::gil::GilCell;
use crate::name::Name;
use crate::run::Run;
use crate::thread::{self, Open};

/// Each call is a stage of the current frame or batch. With neither, it is a frame of `run` too, if there is one.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Mark {
    name: Name,
    run: Option<Py<Run>>,
}

#[pymethods]
impl Mark {
    #[new]
    fn new(name: Name, run: Option<Py<Run>>) -> Self {
        Self { name, run }
    }

    /// For the `with` around one call.
    fn call(this: Py<Self>) -> Call {
        Call(this, GilCell::default())
    }
}

#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Call(Py<Mark>, GilCell<Entered>);

#[derive(Default)]
struct Entered {
    stage: Option<Open>,
    own: Option<(Py<Frame>, Restore)>,
}

#[pymethods]
impl Call {
    fn __enter__(&self, py: Python) -> PyResult<()> {
        if !lateframe::is_recording() {
            return Ok(());
        }
        let (Mark { name, run }, mut entered) = (self.0.get(), Entered::default());
        let mut single = context::current_frame(py)?.map(|frame| frame.get().0);
        let batch = if single.is_some() { Vec::new() } else { thread::served_frames(py)? };
        if let Some(run) = run.as_ref().filter(|_| single.is_none() && batch.is_empty()) {
            let frame = Py::new(py, Frame::from(*single.insert(run.get().run.begin_frame())))?;
            let restore = context::make_current_for_call(py, &frame)?;
            entered.own = Some((frame, restore));
        }
        let frames = if single.is_some() { single.as_slice() } else { &batch };
        entered.stage = Open::begin(py, name.get(), Some(frames), None)?;
        self.1.with(py, |place| std::mem::swap(place, &mut entered));
        Ok(())
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        py: Python,
        kind: Option<&Bound<PyType>>,
        _error: &Bound<PyAny>,
        _traceback: &Bound<PyAny>,
    ) -> PyResult<()> {
        let Entered { stage, own } = self.1.with(py, std::mem::take);
        stage.into_iter().for_each(|stage| stage.end(py));
        own.map_or(Ok(()), |(frame, restore)| {
            restore.apply(py);
            frame.get().end_by(py, kind)
        })
    }
}
