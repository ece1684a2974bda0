//! Finds the recorder's name for a `str` by the hash that the `str` already holds.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};

use crate::methods::Methods;
use crate::span::{Span, Subject};
use crate::value::Arguments;

/// As many as a default pool has room for.
const MAX_KNOWN: usize = 16_384;

/// From each name to a span of that name, which is lent out whenever nothing else refers to it.
static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();

#[derive(Clone)]
pub(crate) struct Name(Arc<lateframe::Name>);

impl Name {
    #[inline(always)]
    pub(crate) fn get(&self) -> &lateframe::Name {
        &self.0
    }
}

impl<'a, 'py> FromPyObject<'a, 'py> for Name {
    type Error = PyErr;

    fn extract(text: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(span_named(&text)?.get().name().clone())
    }
}

#[inline(always)]
pub(crate) fn span_named<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Span>> {
    let py = text.py();
    if let Some(known) = KNOWN.get(py).filter(|_| text.is_exact_instance_of::<PyString>()) {
        // SAFETY: a `str` is looked up without running any code, and every value is a span.
        unsafe {
            let found = pyo3::ffi::PyDict_GetItemWithError(known.as_ptr(), text.as_ptr());
            if let Some(found) = Bound::from_borrowed_ptr_or_opt(py, found) {
                return Ok(found.cast_into_unchecked());
            }
        }
    }
    learn(text)
}

/// Runs `work` with a name whose span is a [rehearsal](Subject::Rehearsal).
pub(crate) fn with_rehearsal<'py, R>(
    py: Python<'py>,
    work: impl FnOnce(&Bound<'py, PyString>) -> PyResult<R>,
) -> PyResult<R> {
    let text = PyString::new(py, "\0rehearsal");
    let name = Name(Arc::new(lateframe::Name::new("")));
    let span = Bound::new(py, Span::with(name, Subject::Rehearsal, Arguments::default(), None))?;
    Methods::keep(&span)?;
    let known = known(py);
    // A span is lent out only while the table alone holds it.
    known.set_item(&text, span)?;
    let result = work(&text);
    if let Ok(span) = known.call_method1("pop", (&text,)) {
        span.cast::<Span>()?.get().methods.release(py);
    }
    result
}

fn known(py: Python<'_>) -> &Bound<'_, PyDict> {
    KNOWN.get_or_init(py, || PyDict::new(py).unbind()).bind(py)
}

#[cold]
fn learn<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Span>> {
    let py = text.py();
    let Ok(text) = text.cast::<PyString>() else {
        let found = text.get_type().name()?;
        return Err(PyTypeError::new_err(format!("a name must be a str, not {found}")));
    };
    if !text.is_exact_instance_of::<PyString>() {
        return span_named(&PyString::new(py, &text.to_string_lossy()));
    }
    let known = known(py);
    if known.len() >= MAX_KNOWN {
        let forgotten = known.values();
        known.clear();
        for span in forgotten {
            span.cast::<Span>()?.get().methods.release(py);
        }
    }
    let span =
        Bound::new(py, Span::new(Name(Arc::new(lateframe::Name::new(text.to_string_lossy())))))?;
    Methods::keep(&span)?;
    known.set_item(text, &span)?;
    Ok(span)
}
