//! The current frame of each plain generator that has entered one.
//!
//! A generator has no context of its own. A server steps it on any thread, each time in a new copy of
//! the context, and a loop may step several in turn. So it is looked for on Python's stack.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::{ffi, intern};

use crate::event_loop;
use crate::frame::Frame;
use crate::gil::GilCell;
use crate::turn::Turn;

/// `inspect.CO_GENERATOR`.
const IS_GENERATOR: u32 = 0x20;
/// `inspect.CO_COROUTINE`.
const IS_COROUTINE: u32 = 0x80;

/// For each `with` that a generator is in: its serial number, and its frame or `None` for a batch.
type Entered = Vec<(u64, Option<Py<Frame>>)>;

/// By the address of the generator's own stack frame, which stays the same from one step to the next.
static ENTERED: GilCell<BTreeMap<usize, Entered>> = GilCell::new(BTreeMap::new());

/// One `with`, and the generators that were running when it was entered.
#[derive(Default)]
pub(crate) struct Entry {
    serial: u64,
    generators: Vec<usize>,
}

/// The innermost first.
fn stack(py: Python<'_>) -> impl Iterator<Item = Bound<'_, PyAny>> {
    // SAFETY: the call gives a borrowed reference or null.
    let innermost = unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) };
    let mut last = None::<Bound<PyAny>>;
    // Each caller is made only when it is asked for, since that allocates.
    std::iter::from_fn(move || {
        let next = match &last {
            Some(last) => last.getattr(intern!(py, "f_back")).ok().filter(|it| !it.is_none()),
            None => innermost.clone(),
        };
        Some(last.insert(next?).clone())
    })
}

fn has_flag(call: &Bound<PyAny>, flag: u32) -> PyResult<bool> {
    let code = call.getattr(intern!(call.py(), "f_code"))?;
    Ok(code.getattr(intern!(call.py(), "co_flags"))?.extract::<u32>()? & flag != 0)
}

fn is_of_contextlib(call: &Bound<PyAny>) -> PyResult<bool> {
    static GLOBALS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let globals = GLOBALS.import(call.py(), "contextlib", "__dict__")?;
    Ok(call.getattr(intern!(call.py(), "f_globals"))?.is(globals))
}

/// The generator that has the `with`, if one does. That of a `contextmanager` belongs to its user.
fn owner(py: Python) -> PyResult<Option<usize>> {
    let mut calls = stack(py).peekable();
    while let Some(call) = calls.next() {
        if has_flag(&call, IS_GENERATOR)? {
            if !calls.peek().map_or(Ok(false), is_of_contextlib)? {
                return Ok(Some(call.as_ptr().addr()));
            }
        } else if !is_of_contextlib(&call)? {
            break;
        }
    }
    Ok(None)
}

/// A generator that runs an event loop says nothing of its tasks, which have contexts of their own.
fn running(py: Python<'_>) -> impl Iterator<Item = usize> {
    let calls = ENTERED.with(py, |all| !all.is_empty()).then(|| stack(py));
    let is_in_loop = calls.is_some() && matches!(event_loop::track(py, Turn::now(py)), Ok(Some(_)));
    let own = calls
        .into_iter()
        .flatten()
        .take_while(move |call| !is_in_loop || !has_flag(call, IS_COROUTINE).unwrap_or(true));
    let addresses = own.map(|call| call.as_ptr().addr());
    addresses.filter(move |address| ENTERED.with(py, |all| all.contains_key(address)))
}

pub(crate) fn enter(py: Python, frame: Option<&Py<Frame>>) -> PyResult<Entry> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let (serial, mut generators) = (SERIAL.fetch_add(1, Relaxed), Vec::from_iter(owner(py)?));
    generators.extend(running(py));
    generators.dedup();
    for &generator in &generators {
        let frame = frame.map(|it| it.clone_ref(py));
        ENTERED.with(py, |all| all.entry(generator).or_default().push((serial, frame)));
    }
    Ok(Entry { serial, generators })
}

impl Entry {
    pub(crate) fn exit(self, py: Python) {
        for generator in self.generators {
            // It is dropped outside, since that may run Python code.
            let _left = ENTERED.with(py, |all| {
                let own = all.get_mut(&generator)?;
                let left = own.remove(own.iter().rposition(|it| it.0 == self.serial)?);
                own.is_empty().then(|| all.remove(&generator));
                Some(left)
            });
        }
    }
}

/// That of the innermost running generator that has entered one, if there is such a generator.
#[inline]
pub(crate) fn current(py: Python<'_>) -> Option<Option<Bound<'_, Frame>>> {
    let generator = running(py).next()?;
    ENTERED
        .with(py, |all| Some(all.get(&generator)?.last()?.1.as_ref().map(|it| it.bind(py).clone())))
}

pub(crate) fn forget_all(py: Python) {
    drop(ENTERED.with(py, std::mem::take));
}
