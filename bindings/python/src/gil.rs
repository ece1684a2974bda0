//! State that the interpreter's lock protects.

use std::cell::RefCell;

use pyo3::Python;

/// A mutex would cost a span a fifth more, and a fork could leave it locked.
#[derive(Default)]
pub(crate) struct GilCell<T>(RefCell<T>);

// SAFETY: the cell is reached only with the GIL, which the module declares that it needs.
unsafe impl<T: Send> Sync for GilCell<T> {}

impl<T> GilCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `work` must neither run Python code nor free an object, since either may come back here.
    #[inline(always)]
    pub(crate) fn with<R>(&self, _py: Python, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.borrow_mut())
    }
}
