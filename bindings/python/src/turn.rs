//! Tells at almost no cost whether another task may have run on this thread.
//!
//! An event loop enters a context for each callback, and the interpreter counts those entries in the
//! thread's state, next to the context itself. Where that is differs between versions, so it is sought.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi;
use pyo3::prelude::*;

/// A thread's state has at least this many words in every version.
const WORDS: usize = 32;

/// The offset of the count in bytes, or 0 if it was not found.
static OFFSET: AtomicUsize = AtomicUsize::new(0);

/// It is the same for as long as one callback runs on one thread. It has the count and the state's id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Turn([u64; 2]);

impl Turn {
    /// `None` if this interpreter does not tell.
    #[inline(always)]
    pub(crate) fn now(py: Python) -> Option<Self> {
        Some(OFFSET.load(Relaxed)).filter(|&offset| offset != 0).map(|offset| Self::at(py, offset))
    }

    #[inline(always)]
    fn at(_py: Python, offset: usize) -> Self {
        // SAFETY: the thread holds the GIL, so it has a state, and the offset is within its first words.
        Self(unsafe {
            ffi::PyThreadState_Get().byte_add(offset).cast::<[u64; 2]>().read_unaligned()
        })
    }
}

/// Runs inside `context`, and gives the offset of what follows it with the count there.
#[pyfunction]
fn seek(context: &Bound<PyAny>) -> Option<(usize, u64)> {
    // SAFETY: as in `Turn::at`.
    let word = |at| unsafe { ffi::PyThreadState_Get().cast::<usize>().add(at).read() };
    let offset =
        ((0..WORDS).find(|&at| word(at) == context.as_ptr().addr())? + 1) * size_of::<usize>();
    let offset = offset.next_multiple_of(align_of::<u64>());
    Some((offset, Turn::at(context.py(), offset).0[0]))
}

pub(crate) fn prepare(py: Python) -> PyResult<()> {
    let context = py.import("_contextvars")?.call_method0("Context")?;
    let found = context.call_method1("run", (wrap_pyfunction!(seek, py)?, &context))?;
    let found = found.extract::<Option<(usize, u64)>>()?;
    let counts = |&(offset, inside): &(usize, u64)| Turn::at(py, offset).0[0] == inside + 1;
    OFFSET.store(found.filter(counts).map_or(0, |it| it.0), Relaxed);
    Ok(())
}
