//! A frame's life, and making it the current one.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::{PyGeneratorExit, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};

use crate::context::{self, Restore};
use crate::durations::Duration;
use crate::gil::GilCell;
use crate::modules::loaded;
use crate::name::{Name, span_named};
use crate::thread;
use crate::value::Arguments;

/// One frame of a `Run`. Pass it to any thread or task, or pickle it for another process.
///
/// In a `with` it is the current frame. Leaving that finishes it. An exception drops it, or
/// cancels it where a task is cancelled or a generator is closed.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Frame(pub(crate) lateframe::Frame, State);

#[derive(Default)]
struct State {
    has_ended: AtomicBool,
    entries: Entries,
}

/// What undoes each `with` that an object is in.
#[derive(Default)]
struct Entries(GilCell<Vec<Restore>>);

impl Entries {
    fn enter(&self, py: Python, frame: &Py<Frame>) -> PyResult<()> {
        let restore = context::make_current(py, Some(frame))?;
        self.0.with(py, |all| all.push(restore));
        Ok(())
    }

    fn exit(&self, py: Python) {
        self.0.with(py, Vec::pop).map(|restore| restore.apply(py));
    }
}

impl From<lateframe::Frame> for Frame {
    fn from(frame: lateframe::Frame) -> Self {
        Self(frame, State::default())
    }
}

impl Frame {
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.1.has_ended.load(Relaxed)
    }

    /// `kind` is that of the exception that ends its work, if one does.
    pub(crate) fn end_by(&self, py: Python, kind: Option<&Bound<PyType>>) -> PyResult<()> {
        match kind {
            Some(kind) if is_cancellation(kind)? => self.cancel(py),
            Some(kind) => self.discard(py, kind.name()?.extract()?),
            None => self.finish(py),
        }
    }

    /// Only the first end of one object is recorded.
    pub(crate) fn end(&self, py: Python, record: impl FnOnce(lateframe::Frame)) -> PyResult<()> {
        if !self.1.has_ended.swap(true, Relaxed) {
            thread::go_here(py)?;
            record(self.0);
        }
        Ok(())
    }
}

#[pymethods]
impl Frame {
    /// The frame that `str` gave this text for.
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        let frame = text.parse::<lateframe::Frame>();
        frame
            .map(Self::from)
            .map_err(|why| PyValueError::new_err(format!("{why}, unlike {text:?}")))
    }

    /// Its number in its run.
    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    /// Notes that it is now ready for `stage`, and waits on `resource` until that begins.
    fn ready_for(&self, py: Python, stage: Name, resource: Name) -> PyResult<()> {
        thread::go_here(py)?;
        self.0.ready_for(stage.get(), resource.get());
        Ok(())
    }

    /// Notes that it has reached a point such as a token, as it may many times.
    #[pyo3(signature = (name, /))]
    fn milestone(&self, py: Python, name: &Bound<PyAny>) -> PyResult<()> {
        let named = span_named(name)?;
        thread::go_here(py)?;
        self.0.milestone(named.get().name().get());
        Ok(())
    }

    /// Describes it, at any time before its end. The last value of each name stands, and `None` sets nothing.
    #[pyo3(signature = (**attributes))]
    fn set(&self, py: Python, attributes: Option<&Bound<PyDict>>) -> PyResult<()> {
        let attributes = Arguments::of_frame(attributes)?;
        thread::go_here(py)?;
        attributes.describe(self.0);
        Ok(())
    }

    /// Gives it a deadline of its own, from its begin, in place of its run's.
    fn set_deadline(&self, py: Python, deadline: Duration) -> PyResult<()> {
        let deadline = deadline.above_zero("deadline")?;
        thread::go_here(py)?;
        self.0.set_deadline(deadline);
        Ok(())
    }

    /// Sets it apart as slowed on purpose by a profiler. Call it inside the stage that is profiled.
    fn mark_sampled(&self, py: Python) -> PyResult<()> {
        thread::go_here(py)?;
        self.0.mark_sampled();
        Ok(())
    }

    /// Ends it: its result is out, and its latency is the time since it began.
    fn finish(&self, py: Python) -> PyResult<()> {
        self.end(py, lateframe::Frame::finish)
    }

    /// Ends it as dropped: it will have no result.
    fn discard(&self, py: Python, reason: Name) -> PyResult<()> {
        self.end(py, |frame| frame.discard(reason.get()))
    }

    /// Ends it as given up by whoever asked for it. Within its deadlines that is no miss.
    fn cancel(&self, py: Python) -> PyResult<()> {
        self.end(py, lateframe::Frame::cancel)
    }

    /// For a `with` in which it is the current frame, and which does not end it.
    fn as_current(this: Py<Self>) -> Current {
        Current(this, Entries::default())
    }

    fn __enter__(this: Py<Self>, py: Python) -> PyResult<Py<Self>> {
        this.get().1.entries.enter(py, &this).map(|()| this)
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        py: Python,
        kind: Option<&Bound<PyType>>,
        _error: &Bound<PyAny>,
        _traceback: &Bound<PyAny>,
    ) -> PyResult<()> {
        self.1.entries.exit(py);
        self.end_by(py, kind)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.0.to_string(),))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Frame('{}')", self.0)
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn __hash__(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self.0)
    }
}

fn is_cancellation(kind: &Bound<PyType>) -> PyResult<bool> {
    let py = kind.py();
    let is_of = |module| {
        loaded(module, intern!(py, "CancelledError"))
            .is_some_and(|it| kind.is_subclass(&it).unwrap_or(false))
    };
    Ok(kind.is_subclass_of::<PyGeneratorExit>()?
        || is_of(intern!(py, "asyncio"))
        || is_of(intern!(py, "concurrent.futures")))
}

/// As `Frame.finish`, at a past time on the clock of `now_ns` if one is given.
#[pyfunction]
pub(crate) fn finish_at(py: Python, frame: &Frame, at_ns: Option<u64>) -> PyResult<()> {
    frame.end(py, |it| {
        at_ns.map_or_else(|| it.finish(), |at_ns| lateframe::plug_in::finish_at(it, at_ns))
    })
}

#[pyfunction]
pub(crate) fn has_ended(frame: &Frame) -> bool {
    frame.has_ended()
}

/// Makes a frame the current one for a `with`.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Current(Py<Frame>, Entries);

#[pymethods]
impl Current {
    fn __enter__(&self, py: Python) -> PyResult<Py<Frame>> {
        self.1.enter(py, &self.0).map(|()| self.0.clone_ref(py))
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) {
        self.1.exit(py);
    }
}
