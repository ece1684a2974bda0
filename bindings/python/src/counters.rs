//! Hardware and software events, memory, frequency, temperature and energy.

use std::sync::Arc;

use lateframe::counters::{self, Counter};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::durations::Duration;
use crate::frame::Frame;
use crate::gil::GilCell;
use crate::name::Name;
use crate::span::{Span, Subject};
use crate::value::Arguments;

/// Names with commas between them, or in a sequence.
#[derive(FromPyObject)]
pub(crate) enum List {
    #[pyo3(annotation = "str")]
    Text(String),
    #[pyo3(annotation = "Sequence[str]")]
    Items(Vec<String>),
}

impl List {
    pub(crate) fn joined(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Items(items) => items.join(","),
        }
    }
}

/// Counters that are read together, by the names that `lateframe counters` lists.
///
/// Events are those of the thread that makes this, or with `process` of all threads.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Counters(Arc<counters::Counters>);

/// All of some `Counters` at one moment.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Counts(Arc<counters::Counters>, counters::Counts);

/// One counter's value, which is `None` where it is unavailable.
///
/// `coverage` is the share of the time for which it was counting. Below 1, the value is scaled up.
#[pyclass(frozen, get_all, module = "lateframe")]
pub(crate) struct Reading {
    value: Option<f64>,
    coverage: f64,
    /// Why this machine lacks it, and what to do.
    problem: Option<String>,
}

/// Samples counters until it is stopped, leaves its `with`, or is freed.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Sampler(GilCell<Option<counters::Sampler>>);

#[pymethods]
impl Counters {
    #[new]
    #[pyo3(signature = (names, *, process=false))]
    fn new(py: Python, names: List, process: bool) -> PyResult<Self> {
        let open = if process {
            counters::Counters::of_process
        } else {
            counters::Counters::of_this_thread
        };
        let opened = py.detach(|| Counter::list(&names.joined()).and_then(open));
        opened
            .map(|it| Self(Arc::new(it)))
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    /// A span whose end records each counter.
    #[pyo3(signature = (name, /, **arguments))]
    fn span(&self, name: Name, arguments: Option<&Bound<PyDict>>) -> PyResult<Span> {
        Ok(Span::with(name, Subject::Inherited, Arguments::new(arguments)?, Some(self.0.clone())))
    }

    /// A stage whose end records each counter. A frame's counts are the sums over its stages.
    #[pyo3(signature = (name, /, frame=None, **arguments))]
    fn stage(
        &self,
        name: Name,
        frame: Option<Py<Frame>>,
        arguments: Option<&Bound<PyDict>>,
    ) -> PyResult<Span> {
        Ok(Span::with(name, frame.into(), Arguments::new(arguments)?, Some(self.0.clone())))
    }

    /// Reads them all, whether or not a recording is on.
    fn read(&self) -> Counts {
        Counts(self.0.clone(), self.0.read())
    }

    /// Each counter in its mode, by its name, or by `name:mode` where that is not its default.
    fn between<'py>(
        &self,
        py: Python<'py>,
        before: &Counts,
        after: &Counts,
    ) -> PyResult<Bound<'py, PyDict>> {
        if !Arc::ptr_eq(&self.0, &before.0) || !Arc::ptr_eq(&self.0, &after.0) {
            return Err(PyValueError::new_err("both counts must be from these counters' read()"));
        }
        let all = PyDict::new(py);
        for (at, reading) in self.0.between(&before.1, &after.1).enumerate() {
            let (value, coverage) = match reading {
                counters::Reading::Exact(value) => (Some(value), 1.0),
                counters::Reading::Scaled { value, coverage, .. } => (Some(value), coverage),
                _ => (None, 0.0),
            };
            let problem = self.0.problem(at).map(str::to_owned);
            all.set_item(self.0.counters()[at].to_string(), Reading { value, coverage, problem })?;
        }
        Ok(all)
    }

    /// Starts a thread that records their values on the timeline. It does not take the GIL.
    fn sample_every(&self, period: Duration) -> PyResult<Sampler> {
        let sampler = self.0.clone().sample_every(period.0).map_err(crate::recording::error)?;
        Ok(Sampler(GilCell::new(Some(sampler))))
    }
}

#[pymethods]
impl Reading {
    fn __repr__(&self) -> String {
        let value = self.value.map_or("None".into(), |value| format!("{value:?}"));
        format!("Reading(value={value}, coverage={:?})", self.coverage)
    }
}

#[pymethods]
impl Sampler {
    /// Takes a last sample, and ends the thread.
    fn stop(&self, py: Python) {
        let sampler = self.0.with(py, Option::take);
        py.detach(|| drop(sampler));
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) {
        self.stop(py);
    }
}
