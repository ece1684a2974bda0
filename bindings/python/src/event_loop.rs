//! Asks asyncio which task is running, once in each turn of its loop.

use std::cell::Cell;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::ending::unless_exiting;
use crate::modules::loaded;
use crate::tasks;
use crate::turn::Turn;

thread_local! {
    static LAST: Cell<Option<(Turn, Option<usize>)>> = const { Cell::new(None) };
}

/// The running task's track, or 0 in a callback. `None` where no loop is running.
#[inline(always)]
pub(crate) fn track(py: Python, turn: Option<Turn>) -> PyResult<Option<usize>> {
    match LAST.get() {
        Some((last, track)) if Some(last) == turn => Ok(track),
        _ => ask(py, turn),
    }
}

#[inline(never)]
fn ask(py: Python, turn: Option<Turn>) -> PyResult<Option<usize>> {
    let track = unless_exiting(|| {
        let of = |task: Bound<PyAny>| if task.is_none() { Ok(0) } else { tasks::track(&task) };
        running_task(py)?.map(of).transpose()
    })?;
    LAST.set(turn.map(|turn| (turn, track)));
    Ok(track)
}

/// Inside is Python's `None` in a callback.
pub(crate) fn running_task(py: Python<'_>) -> PyResult<Option<Bound<'_, PyAny>>> {
    static GETTERS: PyOnceLock<[Py<PyAny>; 2]> = PyOnceLock::new();
    if GETTERS.get(py).is_none() {
        let Some(current) = loaded(intern!(py, "asyncio"), intern!(py, "current_task")) else {
            return Ok(None);
        };
        let asyncio = py.import("asyncio")?;
        // Before 3.12, `current_task` is this lookup wrapped in Python.
        let current = match py.version_info() < (3, 12) {
            true => asyncio.getattr("tasks")?.getattr("_current_tasks")?.getattr("get")?,
            false => current,
        };
        let _ =
            GETTERS.set(py, [asyncio.getattr("_get_running_loop")?, current].map(Bound::unbind));
    }
    let Some([running_loop, current_task]) = GETTERS.get(py) else { return Ok(None) };
    let running = Some(running_loop.bind(py).call0()?).filter(|it| !it.is_none());
    running.map(|it| current_task.bind(py).call1((it,))).transpose()
}

/// A forked child is in none of its parent's tasks.
pub(crate) fn forget() {
    LAST.set(None);
}
