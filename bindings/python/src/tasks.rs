//! Gives each asyncio task that records a track.
//!
//! A finished task's track goes to a later task of the same name, so there are about as many tracks as
//! there were tasks at once. That is found out when one is needed, which costs a task no callback.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction, PyString, PyWeakrefReference};
use rustc_hash::FxHashMap;

use crate::{event_loop, thread};

/// Past this many names on a thread, a task is named for its coroutine.
const MAX_NAMES: usize = 256;
/// This many of the oldest leases are looked at before a track is added.
const TRIES: usize = 3;

thread_local! {
    /// It is taken out while in use, since a task's methods may run code that comes back here.
    static TASKS: Cell<Option<Box<Tasks>>> = Cell::new(Some(Box::default()));
}

#[derive(Default)]
struct Tasks {
    /// By the address of a task, which another may have had before it.
    tracks: FxHashMap<usize, usize>,
    /// By track.
    leases: FxHashMap<usize, Lease>,
    /// The tracks of each name, the one that was leased last at the back.
    by_name: HashMap<String, VecDeque<usize>>,
}

struct Lease {
    task: Py<PyWeakrefReference>,
    address: usize,
}

pub(crate) fn track(task: &Bound<PyAny>) -> PyResult<usize> {
    let Ok(Some(mut tasks)) = TASKS.try_with(Cell::take) else { return Ok(0) };
    let track = tasks.known(task).map_or_else(|| tasks.lease(task), Ok);
    TASKS.set(Some(tasks));
    track
}

impl Tasks {
    fn known(&self, task: &Bound<PyAny>) -> Option<usize> {
        let track = *self.tracks.get(&task.as_ptr().addr())?;
        self.leases[&track].task.bind(task.py()).upgrade().map(|_| track)
    }

    fn lease(&mut self, task: &Bound<PyAny>) -> PyResult<usize> {
        let (py, address, name) = (task.py(), task.as_ptr().addr(), self.name(task)?);
        let (name, task) = (name.to_string_lossy(), PyWeakrefReference::new(task)?.unbind());
        let own = match self.by_name.get_mut(&*name) {
            Some(own) => own,
            None => self.by_name.entry(name.to_string()).or_default(),
        };
        let is_free = |&track: &&usize| {
            let task = self.leases[track].task.bind(py).upgrade();
            let is_done = |it: Bound<PyAny>| it.call_method0(intern!(py, "done"))?.is_truthy();
            task.is_none_or(|it| is_done(it).unwrap_or(false)) && thread::is_idle(*track)
        };
        let mut free = own.back().filter(is_free).copied().inspect(|_| _ = own.pop_back());
        for _ in 0..if free.is_some() { 0 } else { TRIES.min(own.len()) } {
            if own.front().filter(is_free).is_some() {
                free = own.pop_front();
                break;
            }
            own.rotate_left(1);
        }
        let track = match (free, own.len()) {
            (Some(track), _) => track,
            (None, 0) => thread::add_track(py, name.to_string())?,
            (None, count) => thread::add_track(py, format!("{name} #{}", count + 1))?,
        };
        own.push_back(track);
        if let Some(old) = self.leases.insert(track, Lease { task, address }) {
            (self.tracks.get(&old.address) == Some(&track))
                .then(|| self.tracks.remove(&old.address));
            old.task.drop_ref(py);
        }
        self.tracks.insert(address, track);
        Ok(track)
    }

    fn name<'py>(&self, task: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
        let py = task.py();
        let given = task.call_method0(intern!(py, "get_name"))?.str()?;
        let text = given.to_string_lossy();
        let is_default = text.strip_prefix("Task-").is_some_and(|it| it.parse::<u64>().is_ok());
        if !is_default && (self.by_name.len() < MAX_NAMES || self.by_name.contains_key(&*text)) {
            return Ok(given.clone());
        }
        let coroutine = task.call_method0(intern!(py, "get_coro"))?;
        coroutine
            .getattr_opt(intern!(py, "__qualname__"))?
            .map_or(Ok(intern!(py, "task").clone()), |it| it.str())
    }
}

/// Has the spans that the running task leaves open with `begin` end when it does.
pub(crate) fn end_begun_with_task(py: Python, place: thread::Place) -> PyResult<()> {
    let Some(task) = event_loop::running_task(py)?.filter(|it| !it.is_none()) else {
        return Ok(());
    };
    let end = PyCFunction::new_closure(py, None, None, move |given, _| {
        thread::end_begun(given.py(), place)
    })?;
    // In a context of its own, so that it keeps none of the task's variables alive.
    let context =
        [("context", py.import("_contextvars")?.call_method0("Context")?)].into_py_dict(py)?;
    task.call_method("add_done_callback", (end,), Some(&context)).map(drop)
}
