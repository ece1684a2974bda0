//! A span's `__enter__` and `__exit__`, bound once for each name.
//!
//! A `with` otherwise makes and frees two bound methods, which costs more than the recording does.

use std::ffi::c_uint;
use std::ptr;

use pyo3::ffi::{self, PyMethodDef, PyObject, PyType_Slot};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::gil::GilCell;
use crate::span::Span;

const NAMES: [&str; 2] = ["__enter__", "__exit__"];

/// The ordinary descriptors, which the class still gives.
static PLAIN: PyOnceLock<[Plain; 2]> = PyOnceLock::new();

struct Plain(Py<PyAny>, *mut PyMethodDef);

// SAFETY: the definition is never changed or freed.
unsafe impl Send for Plain {}
// SAFETY: as above.
unsafe impl Sync for Plain {}

/// They refer to their span, so it lives until `release`.
#[derive(Default)]
pub(crate) struct Methods(GilCell<Option<[Py<PyAny>; 2]>>);

impl Methods {
    /// How many references to the span they are.
    pub(crate) const REFERENCES: isize = NAMES.len() as isize;

    pub(crate) fn keep(span: &Bound<Span>) -> PyResult<()> {
        let both = [span.getattr(NAMES[0])?.unbind(), span.getattr(NAMES[1])?.unbind()];
        span.get().methods.0.with(span.py(), |kept| *kept = Some(both));
        Ok(())
    }

    pub(crate) fn release(&self, py: Python) {
        self.0.with(py, Option::take).into_iter().flatten().for_each(|it| it.drop_ref(py));
    }

    /// Whether they are kept, and nothing else refers to them, as a `with` does while it runs.
    #[inline(always)]
    pub(crate) fn are_idle(&self, py: Python) -> bool {
        // SAFETY: the object is alive.
        let is_idle = |method: &Py<PyAny>| unsafe { ffi::Py_REFCNT(method.as_ptr()) == 1 };
        self.0.with(py, |kept| kept.as_ref().is_some_and(|both| both.iter().all(is_idle)))
    }
}

/// # Safety
/// The definitions are never freed, and are of methods of a span, in the order of `NAMES`.
pub(crate) unsafe fn install(py: Python, [enter, exit]: [*mut PyMethodDef; 2]) -> PyResult<()> {
    let class = py.get_type::<Span>();
    let plain = |definition| {
        // SAFETY: the caller's promise.
        let made = unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyDescr_NewMethod(class.as_type_ptr(), definition),
            )
        };
        made.map(|made| Plain(made.unbind(), definition))
    };
    let _ = PLAIN.set(py, [plain(enter)?, plain(exit)?]);
    class.setattr(NAMES[0], descriptor(py, bind::<0>)?)?;
    class.setattr(NAMES[1], descriptor(py, bind::<1>)?)
}

/// An object whose `__get__` is `get`.
fn descriptor(py: Python<'_>, get: ffi::descrgetfunc) -> PyResult<Bound<'_, PyAny>> {
    let get = PyType_Slot { slot: ffi::Py_tp_descr_get, pfunc: get as *mut _ };
    let mut slots = [get, PyType_Slot::default()];
    let mut specification = ffi::PyType_Spec {
        name: c"lateframe._native.Method".as_ptr(),
        basicsize: size_of::<PyObject>() as _,
        itemsize: 0,
        flags: ffi::Py_TPFLAGS_DEFAULT as c_uint,
        slots: slots.as_mut_ptr(),
    };
    // SAFETY: the slots end with a zeroed one, and the type keeps only the name, which is static.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpec(&mut specification)) }?.call0()
}

unsafe extern "C" fn bind<const METHOD: usize>(
    _descriptor: *mut PyObject,
    object: *mut PyObject,
    _class: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: the interpreter calls this with the GIL, and with an object or null.
    unsafe {
        crate::hot::answer(|py| {
            let plain = || &PLAIN.get(py).expect("it is set before any descriptor is made")[METHOD];
            let span = Borrowed::from_ptr_or_opt(py, object).and_then(|it| it.cast_exact().ok());
            let Some::<Borrowed<Span>>(span) = span else { return Ok(plain().0.bind(py).clone()) };
            let kept = &span.get().methods.0;
            match kept.with(py, |kept| kept.as_ref().map(|both| both[METHOD].bind(py).clone())) {
                Some(method) => Ok(method),
                None => {
                    let made = ffi::PyCFunction_NewEx(plain().1, object, ptr::null_mut());
                    Bound::from_owned_ptr_or_err(py, made)
                }
            }
        })
    }
}
