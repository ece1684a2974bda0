//! Looks into the modules that the program has imported, and imports none for it.

use pyo3::prelude::*;
use pyo3::types::PyString;

pub(crate) fn loaded<'py>(
    module: &Bound<'py, PyString>,
    name: &Bound<'py, PyString>,
) -> Option<Bound<'py, PyAny>> {
    // SAFETY: the thread holds the GIL, and both calls give a borrowed reference or null.
    let found = unsafe {
        let found = pyo3::ffi::PyDict_GetItem(pyo3::ffi::PyImport_GetModuleDict(), module.as_ptr());
        Bound::from_borrowed_ptr_or_opt(module.py(), found)
    };
    found?.getattr(name).ok()
}
