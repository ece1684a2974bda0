//! Spans and stages. `hot` has the entry points that a `with` uses.

use std::sync::Arc;

use lateframe::counters::Counters;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::context::{self, Restore};
use crate::frame::Frame;
use crate::gil::GilCell;
use crate::methods::Methods;
use crate::name::Name;
use crate::thread::{self, Open};
use crate::value::Arguments;

/// A named interval: use it in a `with`, or as a decorator.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Span {
    name: Name,
    subject: Subject,
    arguments: Arguments,
    counters: Option<Arc<Counters>>,
    /// One for each `with` that it is in.
    entries: GilCell<Vec<Entry>>,
    pub(crate) methods: Methods,
}

/// What a span works on.
pub(crate) enum Subject {
    /// Whatever the spans around it do.
    Inherited,
    /// The frame that is current when it begins.
    Current,
    Frame(Py<Frame>),
    Batch(Vec<lateframe::Frame>),
    /// This frame, which does not become the current one.
    Apart(lateframe::Frame),
    /// Nothing: it looks up what a span does and records nothing, so that its cost can be timed.
    Rehearsal,
}

impl From<Option<Py<Frame>>> for Subject {
    fn from(frame: Option<Py<Frame>>) -> Self {
        frame.map_or(Self::Current, Self::Frame)
    }
}

struct Entry {
    open: Option<Open>,
    restore: Option<Restore>,
}

impl Span {
    pub(crate) fn new(name: Name) -> Self {
        Self::with(name, Subject::Inherited, Arguments::default(), None)
    }

    pub(crate) fn with(
        name: Name,
        subject: Subject,
        arguments: Arguments,
        counters: Option<Arc<Counters>>,
    ) -> Self {
        let (entries, methods) = Default::default();
        Self { name, subject, arguments, counters, entries, methods }
    }

    pub(crate) fn name(&self) -> &Name {
        &self.name
    }

    #[inline(always)]
    pub(crate) fn is_entered(&self, py: Python) -> bool {
        self.entries.with(py, |entries| !entries.is_empty())
    }

    #[inline(always)]
    pub(crate) fn enter(&self, py: Python) -> PyResult<()> {
        let entry = match self.subject {
            Subject::Inherited => Entry { open: self.begin(py, None)?, restore: None },
            _ => self.enter_stage(py)?,
        };
        self.entries.with(py, |entries| entries.push(entry));
        Ok(())
    }

    #[inline(never)]
    fn enter_stage(&self, py: Python) -> PyResult<Entry> {
        let (single, restore) = match &self.subject {
            Subject::Frame(it) => (Some(it.get().0), Some(context::make_current(py, Some(it))?)),
            Subject::Apart(frame) => (Some(*frame), None),
            Subject::Batch(_) => (None, Some(context::make_current(py, None)?)),
            Subject::Rehearsal => {
                return thread::rehearse(py).map(|()| Entry { open: None, restore: None });
            }
            _ => (context::current_frame(py)?.map(|it| it.get().0), None),
        };
        let frames = match &self.subject {
            Subject::Batch(frames) => frames,
            _ => single.as_slice(),
        };
        Ok(Entry { open: self.begin(py, Some(frames))?, restore })
    }

    #[inline(always)]
    fn begin(&self, py: Python, frames: Option<&[lateframe::Frame]>) -> PyResult<Option<Open>> {
        let open = Open::begin(py, self.name.get(), frames, self.counters.as_ref())?;
        if let Some(open) = open.as_ref().filter(|_| !self.arguments.is_empty()) {
            open.attach(py, &self.arguments);
        }
        Ok(open)
    }

    #[inline(always)]
    pub(crate) fn exit(&self, py: Python) {
        let only = self.entries.with(py, |all| if all.len() == 1 { all.pop() } else { None });
        if let Some(Entry { open, restore }) = only.or_else(|| self.take_own_entry(py)) {
            open.into_iter().for_each(|open| open.end(py));
            restore.map(|restore| restore.apply(py));
        }
    }

    #[cold]
    fn take_own_entry(&self, py: Python) -> Option<Entry> {
        let here = thread::go_here(py).ok().flatten();
        self.entries.with(py, |all| own_entry(all, here).map(|at| all.remove(at)))
    }

    /// Ends it wherever it was entered and never left.
    #[cold]
    pub(crate) fn abandon(&self, py: Python) {
        while let Some(Entry { open, restore }) = self.entries.with(py, Vec::pop) {
            open.into_iter().for_each(|open| open.end(py));
            restore.map(|restore| restore.apply(py));
        }
    }
}

/// Of an object that is in several `with`s, the innermost of this thread or task, or else the last.
fn own_entry(all: &[Entry], here: Option<thread::Place>) -> Option<usize> {
    let is_own = |entry: &Entry| entry.open.as_ref().is_none_or(|open| Some(open.place) == here);
    all.iter().rposition(is_own).or(all.len().checked_sub(1))
}

impl Drop for Span {
    fn drop(&mut self) {
        // SAFETY: a span lives only in a Python object, and those are freed with the GIL held.
        let py = unsafe { Python::assume_attached() };
        if self.is_entered(py) {
            // Objects are also freed while an exception is on its way up.
            let raised = PyErr::take(py);
            self.abandon(py);
            raised.into_iter().for_each(|error| error.restore(py));
        }
    }
}

#[pymethods]
impl Span {
    /// Attaches values to the open span, such as a result that was not known when it began.
    #[pyo3(signature = (**arguments))]
    fn set(&self, py: Python, arguments: Option<&Bound<PyDict>>) -> PyResult<()> {
        let (arguments, here) = (Arguments::new(arguments)?, thread::go_here(py)?);
        self.entries.with(py, |all| {
            let open = own_entry(all, here).and_then(|at| all[at].open.as_ref());
            open.inspect(|open| open.attach(py, &arguments));
        });
        Ok(())
    }

    #[pyo3(signature = (function, /))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let copy = this.getattr("_copy")?;
        this.py().import("lateframe._decorators")?.call_method1("wrap", (copy, function))
    }

    fn _copy(&self, py: Python) -> Self {
        let subject = match &self.subject {
            Subject::Inherited => Subject::Inherited,
            Subject::Current => Subject::Current,
            Subject::Frame(frame) => Subject::Frame(frame.clone_ref(py)),
            Subject::Batch(frames) => Subject::Batch(frames.clone()),
            Subject::Apart(frame) => Subject::Apart(*frame),
            Subject::Rehearsal => Subject::Rehearsal,
        };
        Self::with(self.name.clone(), subject, self.arguments.clone(), self.counters.clone())
    }
}

/// All of `span` that `hot` leaves out. A function in place of the name is decorated.
#[pyfunction]
#[pyo3(signature = (name, /, **arguments))]
pub(crate) fn span<'py>(
    name: &Bound<'py, PyAny>,
    arguments: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, arguments) = (name.py(), Arguments::new(arguments)?);
    let make = |name| Bound::new(py, Span::with(name, Subject::Inherited, arguments, None));
    if !name.is_callable() {
        return Ok(make(name.extract()?)?.into_any());
    }
    let own_name = name.getattr("__qualname__").map_err(|_| {
        PyTypeError::new_err(format!("{name:?} has no name of its own, so give the span one"))
    })?;
    make(own_name.extract()?)?.call1((name,))
}

/// A span that works on `frame`, or else on the current frame. What nests inside belongs to it.
#[pyfunction]
#[pyo3(signature = (name, /, frame=None, **arguments))]
pub(crate) fn stage(
    name: Name,
    frame: Option<Py<Frame>>,
    arguments: Option<&Bound<PyDict>>,
) -> PyResult<Span> {
    Ok(Span::with(name, frame.into(), Arguments::new(arguments)?, None))
}

/// As `stage`, for a span of another tracer, which may end in any order and in any context.
#[pyfunction]
pub(crate) fn stage_apart(name: Name, frame: &Frame) -> Span {
    Span::with(name, Subject::Apart(frame.0), Arguments::default(), None)
}

/// One span that works on all of `frames`, such as a batched inference.
#[pyfunction]
#[pyo3(signature = (name, /, frames, **arguments))]
pub(crate) fn batch_stage(
    name: Name,
    frames: &Bound<PyAny>,
    arguments: Option<&Bound<PyDict>>,
) -> PyResult<Span> {
    let frames = frames.try_iter()?.map(|frame| Ok(frame?.cast::<Frame>()?.get().0));
    let subject = Subject::Batch(frames.collect::<PyResult<_>>()?);
    Ok(Span::with(name, subject, Arguments::new(arguments)?, None))
}

/// Begins a span that `end` ends, in the same thread or task.
#[pyfunction]
#[pyo3(signature = (name, /, **arguments))]
pub(crate) fn begin(py: Python, name: Name, arguments: Option<&Bound<PyDict>>) -> PyResult<()> {
    let span = Span::with(name, Subject::Inherited, Arguments::new(arguments)?, None);
    let open = span.begin(py, None)?;
    let place = open.as_ref().map_or_else(|| thread::go_here(py), |open| Ok(Some(open.place)))?;
    place.map_or(Ok(()), |place| thread::keep_begun(py, place, open))
}

/// Ends the innermost span that `begin` began in this thread or task. With none, it is only counted.
#[pyfunction]
pub(crate) fn end(py: Python) -> PyResult<()> {
    match thread::go_here(py)?.and_then(|place| thread::take_begun(place.track())) {
        Some(open) => open.into_iter().for_each(|open| open.end(py)),
        None => lateframe::end(),
    }
    Ok(())
}
