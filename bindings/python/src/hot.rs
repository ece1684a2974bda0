//! The three calls of `with span("name")`, as bare C functions.
//!
//! PyO3's own wrappers would cost more than the recording does.

use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use pyo3::exceptions::PySystemError;
use pyo3::ffi::{self, Py_ssize_t, PyMethodDef, PyMethodDefPointer, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::methods::{self, Methods};
use crate::name::span_named;
use crate::span::Span;

const SPAN_DOC: &CStr = c"span(name, /, **arguments)\n--\n\n\
A span, for a `with` or as a decorator. Arguments are ints, floats, bools or text.";

/// `span` with all of its forms.
static GENERAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

pub(crate) fn install(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    let _ = GENERAL.set(py, wrap_pyfunction!(crate::span::span, module)?.into_any().unbind());
    let function = define(
        c"span",
        PyMethodDefPointer { PyCFunctionFastWithKeywords: span },
        ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        SPAN_DOC,
    );
    let enter = PyMethodDefPointer { PyCFunction: enter };
    let enter = define(c"__enter__", enter, ffi::METH_NOARGS, c"__enter__($self, /)\n--\n\n");
    let exit = PyMethodDefPointer { PyCFunctionFast: exit };
    let exit =
        define(c"__exit__", exit, ffi::METH_FASTCALL, c"__exit__($self, /, *exception)\n--\n\n");
    // SAFETY: the definitions are never freed, and each function is of the kind that its flags say.
    unsafe {
        let made = ffi::PyCFunction_NewEx(function, module.as_ptr(), module.name()?.as_ptr());
        module.add("span", Bound::from_owned_ptr_or_err(py, made)?)?;
        methods::install(py, [enter, exit])
    }
}

fn define(
    name: &'static CStr,
    ml_meth: PyMethodDefPointer,
    ml_flags: c_int,
    doc: &'static CStr,
) -> *mut PyMethodDef {
    let definition =
        PyMethodDef { ml_name: name.as_ptr(), ml_meth, ml_flags, ml_doc: doc.as_ptr() };
    Box::into_raw(Box::new(definition))
}

/// Turns a result, or a panic, into what the interpreter expects.
///
/// # Safety
/// The thread holds the GIL.
#[inline(always)]
pub(crate) unsafe fn answer(
    work: impl for<'py> FnOnce(Python<'py>) -> PyResult<Bound<'py, PyAny>>,
) -> *mut PyObject {
    // SAFETY: the caller's promise.
    let py = unsafe { Python::assume_attached() };
    let error = match catch_unwind(AssertUnwindSafe(|| work(py))) {
        Ok(Ok(result)) => return result.into_ptr(),
        Ok(Err(error)) => error,
        Err(_) => PySystemError::new_err("lateframe panicked"),
    };
    error.restore(py);
    ptr::null_mut()
}

unsafe extern "C" fn span(
    _module: *mut PyObject,
    values: *const *mut PyObject,
    count: Py_ssize_t,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: the interpreter calls this with the GIL, and with `count` values.
    unsafe {
        answer(|py| {
            if count == 1 && keywords.is_null() {
                let name = Borrowed::from_ptr(py, *values);
                if name.is_exact_instance_of::<PyString>() {
                    let kept = span_named(&name)?;
                    // One reference is the table's, and one is `kept`.
                    if ffi::Py_REFCNT(kept.as_ptr()) == 2 + Methods::REFERENCES
                        && kept.get().methods.are_idle(py)
                    {
                        if kept.get().is_entered(py) {
                            kept.get().abandon(py);
                        }
                        return Ok(kept.into_any());
                    }
                    return Ok(Bound::new(py, Span::new(kept.get().name().clone()))?.into_any());
                }
            }
            general(py, values, count as usize, keywords)
        })
    }
}

/// # Safety
/// There are `count` values, and one more for each item of `keywords`, which is a tuple or null.
#[inline(never)]
unsafe fn general<'py>(
    py: Python<'py>,
    values: *const *mut PyObject,
    count: usize,
    keywords: *mut PyObject,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the caller's promise.
    let value = |at: usize| unsafe { Bound::from_borrowed_ptr(py, *values.add(at)) };
    let named = PyDict::new(py);
    // SAFETY: as above.
    if let Some(keywords) = unsafe { Bound::from_borrowed_ptr_or_opt(py, keywords) } {
        for (keyword, at) in keywords.cast::<PyTuple>()?.iter().zip(count..) {
            named.set_item(keyword, value(at))?;
        }
    }
    let general =
        GENERAL.get(py).ok_or_else(|| PySystemError::new_err("lateframe is not set up"))?;
    general.bind(py).call(PyTuple::new(py, (0..count).map(value))?, Some(&named))
}

unsafe extern "C" fn enter(this: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    // SAFETY: the interpreter calls this with the GIL, and has checked that `this` is a span.
    unsafe {
        answer(|py| {
            let this = Bound::from_borrowed_ptr(py, this);
            this.cast_unchecked::<Span>().get().enter(py).map(|()| this)
        })
    }
}

unsafe extern "C" fn exit(
    this: *mut PyObject,
    _: *mut *mut PyObject,
    _: Py_ssize_t,
) -> *mut PyObject {
    // SAFETY: as for `enter`.
    unsafe {
        answer(|py| {
            Borrowed::from_ptr(py, this).cast_unchecked::<Span>().get().exit(py);
            Ok(py.None().into_bound(py))
        })
    }
}
