//! Opens lists of counters, describes them and samples them.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lateframe::counters::{Counter, Counters, Kind, MAX_COUNTERS, Mode, Sampler};

use super::growing::known_part;
use super::status::{Code, Failure, status};
use super::text::Text;

const THIS_THREAD: c_int = 0;
const PROCESS: c_int = 1;
const _: () = assert!(MAX_COUNTERS == 32, "the header has this number too");

/// `lateframe_counters_t`.
pub(super) struct List {
    sampler: Mutex<Option<Sampler>>,
    pub(super) counters: Arc<Counters>,
    names: Vec<Option<CString>>,
    problems: Vec<Option<CString>>,
}

impl List {
    fn new(counters: Counters) -> Self {
        let all = counters.counters();
        Self {
            sampler: Mutex::new(None),
            names: all.iter().map(|counter| CString::new(counter.to_string()).ok()).collect(),
            problems: (0..all.len()).map(|at| CString::new(counters.problem(at)?).ok()).collect(),
            counters: Arc::new(counters),
        }
    }
}

/// `lateframe_callback_t`.
#[repr(C)]
struct Callback {
    size: usize,
    name: *const c_char,
    read: Option<unsafe extern "C" fn(*mut c_void) -> u64>,
    context: *mut c_void,
    unit: *const c_char,
    mode: c_int,
    is_level: bool,
}

impl Callback {
    /// # Safety
    /// Its pointers are as the header says.
    unsafe fn counter(&self) -> Result<Counter, Failure> {
        // SAFETY: the caller's promise.
        let (name, unit) = unsafe { (Text::if_given(self.name), Text::if_given(self.unit)) };
        let incomplete = || Code::BadArgument.because("a callback needs a name and a function");
        let (name, read) = name.zip(self.read).ok_or_else(incomplete)?;
        let kind = if self.is_level { Kind::Level } else { Kind::Running };
        let context = self.context.expose_provenance();
        // SAFETY: the header says that any thread may call it, until the list is closed.
        let read = move || unsafe { read(ptr::with_exposed_provenance_mut(context)) };
        let counter = Counter::custom(&name, unit.as_deref().unwrap_or_default(), kind, read);
        match self.mode {
            0 => Ok(counter),
            1 => Ok(counter.with_mode(Mode::Raw)),
            2 => Ok(counter.with_mode(Mode::Delta)),
            3 => Ok(counter.with_mode(Mode::Normalised)),
            other => Err(Code::BadArgument.because(format!("{other} is not a counter's mode"))),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_open_counters(
    opened: Option<&mut MaybeUninit<Option<Box<List>>>>,
    scope: c_int,
    names: *const c_char,
    mut callbacks: *const Callback,
    callback_count: usize,
) -> c_int {
    let refuse = |why: &str| Code::BadArgument.because(why);
    status(|| {
        let opened = opened.ok_or_else(|| refuse("there is no place for the list"))?.write(None);
        // SAFETY: it is null or a string.
        let names = unsafe { Text::if_given(names) };
        let mut all = Counter::list(names.as_deref().unwrap_or_default())?;
        for _ in 0..callback_count {
            // SAFETY: there are that many, each as long as it says, with valid pointers.
            unsafe {
                let unknown = || refuse("each callback must start as lateframe_callback()");
                let callback = known_part(callbacks).ok_or_else(unknown)?;
                all.push(callback.counter()?);
                callbacks = callbacks.byte_add(callback.size);
            }
        }
        *opened = Some(Box::new(List::new(match scope {
            THIS_THREAD => Counters::of_this_thread(all)?,
            PROCESS => Counters::of_process(all)?,
            _ => return Err(refuse("the scope is LATEFRAME_THIS_THREAD or LATEFRAME_PROCESS")),
        })));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_close_counters(list: Option<Box<List>>) {
    status(|| {
        drop(list);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_counters_count(list: Option<&List>) -> usize {
    list.map_or(0, |list| list.names.len())
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_counters_name(list: Option<&List>, index: usize) -> *const c_char {
    list.and_then(|list| list.names.get(index)?.as_ref()).map_or(ptr::null(), |it| it.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_counters_problem(list: Option<&List>, index: usize) -> *const c_char {
    list.and_then(|list| list.problems.get(index)?.as_ref()).map_or(ptr::null(), |it| it.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_counters_sets(list: Option<&List>) -> usize {
    list.map_or(0, |list| list.counters.sets())
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_sample_every(list: Option<&List>, period_ns: u64) -> c_int {
    status(|| {
        let list = list.ok_or_else(|| Code::BadArgument.because("the list is NULL"))?;
        let mut sampler = list.sampler.lock().unwrap_or_else(PoisonError::into_inner);
        *sampler = None;
        if period_ns > 0 {
            let period = Duration::from_nanos(period_ns);
            *sampler = Some(Arc::clone(&list.counters).sample_every(period)?);
        }
        Ok(())
    })
}
