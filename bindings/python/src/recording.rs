//! Starting, pausing and saving a recording.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use bytesize::ByteSize;
use lateframe::Options;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::counters::List;
use crate::gil::GilCell;
use crate::thread;

/// Bytes, or text such as `64MiB`.
struct Size(u64);

impl<'a, 'py> FromPyObject<'a, 'py> for Size {
    type Error = PyErr;

    fn extract(value: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let Ok(text) = value.extract::<&str>() else { return value.extract().map(Self) };
        let refusal = |_| PyValueError::new_err(format!("{text:?} is no size, such as \"64MB\""));
        text.trim().parse().map(|ByteSize(bytes)| Self(bytes)).map_err(refusal)
    }
}

pub(crate) fn error(error: io::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidInput => PyValueError::new_err(error.to_string()),
        ErrorKind::AlreadyExists => PyRuntimeError::new_err(error.to_string()),
        _ => error.into(),
    }
}

#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Recording {
    recording: GilCell<Option<lateframe::Recording>>,
    /// The variables through which other programs join.
    #[pyo3(get)]
    environment: Vec<(OsString, OsString)>,
}

#[pymethods]
impl Recording {
    #[new]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python,
        path: PathBuf,
        ring: bool,
        paused: bool,
        pool_size: Option<Size>,
        max_size: Option<Size>,
        counters: List,
        count_spans: List,
    ) -> PyResult<Self> {
        let options =
            Options::new().counters(&counters.joined()).count_spans(&count_spans.joined());
        let options = if ring { options.ring() } else { options };
        let options = if paused { options.paused() } else { options };
        let options = pool_size.iter().map(|it| it.0).fold(options, Options::pool_size);
        let options = max_size.iter().map(|it| it.0).fold(options, Options::max_size);
        crate::cost::measure_once(&py.import("lateframe._native")?);
        let recording = py.detach(|| options.start(path)).map_err(error)?;
        crate::collections::watch(py)?;
        let environment = (recording.share_with(&mut Command::new("")).get_envs())
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
            .collect();
        Ok(Self { recording: GilCell::new(Some(recording)), environment })
    }

    fn finish(&self, py: Python, has_failed: bool) -> PyResult<()> {
        thread::catch_up(py);
        let recording = self.recording.with(py, Option::take);
        py.detach(|| recording.map_or(Ok(()), |mut it| it.end(has_failed))).map_err(error)
    }

    fn make_readable(&self, py: Python) -> PyResult<()> {
        thread::catch_up(py);
        self.recording
            .with(py, |it| it.as_ref().map_or(Ok(()), |it| it.make_readable()))
            .map_err(error)
    }
}

/// Whether events are being recorded: a recording is on, and not paused.
#[pyfunction]
pub(crate) fn is_recording() -> bool {
    lateframe::is_recording()
}

/// Stops this process from recording new events. Spans that are open still get their ends.
#[pyfunction]
pub(crate) fn pause() {
    lateframe::pause();
}

/// Undoes `pause`.
#[pyfunction]
pub(crate) fn resume() {
    lateframe::resume();
}

/// Saves all that the current recording holds as a finished trace. The recording goes on.
#[pyfunction]
pub(crate) fn snapshot(py: Python, path: PathBuf) -> PyResult<()> {
    if !lateframe::tasks::is_on() {
        return Err(PyRuntimeError::new_err("cannot save a snapshot: no recording is on"));
    }
    thread::catch_up(py);
    py.detach(|| lateframe::snapshot(path)).map_err(error)
}
