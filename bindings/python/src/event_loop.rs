//! Asks asyncio which task is running. `_tasks.py` gives the tasks their tracks.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCFunction;

use crate::thread;

/// `asyncio._get_running_loop`, which every span calls.
struct Getter {
    function: Py<PyAny>,
    /// Its C function, where it has one that takes no arguments.
    direct: Option<ffi::PyCFunction>,
}

static GETTER: PyOnceLock<Getter> = PyOnceLock::new();

/// Of every thread, since a loop may be stopped and run again on another.
static ALL_TURNS: AtomicU64 = AtomicU64::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static TURN: Cell<u64> = const { Cell::new(0) };
    /// The last task to begin a span, as its address and `ALL_TURNS` then, and its track. Python
    /// keeps it alive until the next turn.
    static LAST_TASK: Cell<((usize, u64), usize)> = const { Cell::new(((0, 0), 0)) };
}

/// Python code may give up the interpreter's lock. At exit a daemon thread is then unwound, which
/// aborts if that passes through Rust. So from [`prepare_to_exit`] on, this calls nothing.
pub(crate) fn unless_exiting<R: Default>(call: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
    if IS_EXITING.load(Relaxed) {
        return Ok(R::default());
    }
    CALLS_UNDER_WAY.fetch_add(1, Relaxed);
    let result = call();
    CALLS_UNDER_WAY.fetch_sub(1, Relaxed);
    result
}

/// Waits a little for those calls to return. In a forked child, some never will.
#[pyfunction]
pub(crate) fn prepare_to_exit(py: Python) {
    IS_EXITING.store(true, Relaxed);
    for _ in (0..200).take_while(|_| CALLS_UNDER_WAY.load(Relaxed) > 0) {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}

pub(crate) fn prepare(py: Python) -> PyResult<()> {
    let function = py.import("asyncio")?.getattr("_get_running_loop")?;
    // SAFETY: both calls take any built-in function.
    let direct = function.cast::<PyCFunction>().ok().and_then(|it| unsafe {
        let takes_nothing = ffi::PyCFunction_GetFlags(it.as_ptr()) == ffi::METH_NOARGS;
        ffi::PyCFunction_GetFunction(it.as_ptr()).filter(|_| takes_nothing)
    });
    let _ = GETTER.set(py, Getter { function: function.unbind(), direct });
    Ok(())
}

/// The event loop that is running on this thread.
pub(crate) struct Loop<'py>(Bound<'py, PyAny>);

impl<'py> Loop<'py> {
    #[inline(always)]
    pub(crate) fn running(py: Python<'py>) -> PyResult<Option<Self>> {
        let Some(Getter { function, direct }) = GETTER.get(py) else { return Ok(None) };
        let found = match direct {
            // SAFETY: this is how the interpreter calls a function that takes no arguments.
            Some(direct) => unsafe {
                let module = ffi::PyCFunction_GetSelf(function.as_ptr());
                Bound::from_owned_ptr_or_err(py, direct(module, ptr::null_mut()))
            },
            None => function.bind(py).call0(),
        }?;
        Ok((!found.is_none()).then_some(Self(found)))
    }

    /// The running task's, or 0 in a callback.
    #[inline(never)]
    pub(crate) fn track(&self) -> PyResult<usize> {
        static TRACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        unless_exiting(|| {
            TRACK.import(self.0.py(), "lateframe._tasks", "track")?.call1((&self.0,))?.extract()
        })
    }

    /// The track, and a number that `turn` gives for as long as the caller has not let the loop run.
    #[inline(never)]
    pub(crate) fn watch(&self) -> PyResult<(usize, u64)> {
        static CURRENT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static WATCH: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = self.0.py();
        unless_exiting(|| {
            let task = CURRENT.import(py, "lateframe._tasks", "current_task")?.call1((&self.0,))?;
            let key = (task.as_ptr().addr(), ALL_TURNS.load(Relaxed));
            if key != LAST_TASK.get().0 || task.is_none() {
                let watch = WATCH.import(py, "lateframe._tasks", "watch")?;
                LAST_TASK.set((key, watch.call1((&self.0, task))?.extract()?));
            }
            Ok((LAST_TASK.get().1, turn()))
        })
    }
}

pub(crate) fn turn() -> u64 {
    TURN.get()
}

/// Notes that this thread's event loop has run.
#[pyfunction]
pub(crate) fn count_turn() {
    TURN.set(TURN.get() + 1);
    ALL_TURNS.fetch_add(1, Relaxed);
}

/// Returns the number of a new track of this thread.
#[pyfunction]
pub(crate) fn add_track(py: Python, name: &Bound<pyo3::types::PyString>) -> PyResult<usize> {
    let name = name.to_string_lossy().into_owned();
    thread::add_track(py, name)
}

/// Ends the spans that the track's task left open with `begin`.
#[pyfunction]
pub(crate) fn end_task(py: Python, track: usize) {
    while let Some(open) = thread::take_begun(track) {
        open.into_iter().for_each(|open| open.end(py));
    }
}

/// Whether the track has no open span, as it may after its task through a generator.
#[pyfunction]
pub(crate) fn is_track_idle(track: usize) -> bool {
    thread::is_idle(track)
}
