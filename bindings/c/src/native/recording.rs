//! Starting, pausing and saving a recording; the clock; threads' names.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use lateframe::{Options, Recording};

use super::growing::known_part;
use super::status::{Code, Failure, status};
use super::text::Text;

/// Locked only to swap it.
static STARTED: Mutex<Option<Recording>> = Mutex::new(None);

fn swap_started(recording: Option<Recording>) -> Option<Recording> {
    std::mem::replace(&mut STARTED.lock().unwrap_or_else(PoisonError::into_inner), recording)
}

/// `lateframe_options_t`.
#[repr(C)]
struct GivenOptions {
    size: usize,
    ring: bool,
    paused: bool,
    pool_size: u64,
    max_size: u64,
}

impl From<&GivenOptions> for Options {
    fn from(given: &GivenOptions) -> Self {
        let mut options = Self::new();
        if given.ring {
            options = options.ring();
        }
        if given.paused {
            options = options.paused();
        }
        if given.pool_size != 0 {
            options = options.pool_size(given.pool_size);
        }
        if given.max_size != 0 {
            options = options.max_size(given.max_size);
        }
        options
    }
}

/// # Safety
/// `text` is null or ends in a zero, and outlives the result.
unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path, Failure> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    let text = text.filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| Code::BadArgument.because("the path is NULL or empty"))?;
    Ok(Path::new(OsStr::from_bytes(text.to_bytes())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_start(file: *const c_char, given: *const GivenOptions) -> c_int {
    status(|| {
        // SAFETY: the first is null or a string. The second is null, or starts with its size.
        let (path, options) = unsafe { (path(file)?, known_part(given).map(Options::from)) };
        if options.is_none() && !given.is_null() {
            return Err(Code::BadArgument.because("the options must start as lateframe_options()"));
        }
        match options.unwrap_or_default().start_alone(path) {
            Ok(recording) => drop(swap_started(Some(recording))),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(Code::AlreadyRecording.because(error));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_finish() -> c_int {
    let none = || Code::NotRecording.because("no recording that lateframe_start began is on");
    status(|| Ok(swap_started(None).ok_or_else(none)?.finish()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_snapshot(file: *const c_char) -> c_int {
    status(|| {
        // SAFETY: it is null or a string.
        let path = unsafe { path(file) }?;
        if !lateframe::tasks::is_on() {
            return Err(Code::NotRecording.because("no recording is on"));
        }
        Ok(lateframe::snapshot(path)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_pause() {
    lateframe::pause();
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_resume() {
    lateframe::resume();
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_is_recording() -> bool {
    lateframe::is_recording()
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_now_ns() -> u64 {
    lateframe::now_ns()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_set_thread_name(name: *const c_char) {
    // SAFETY: it is null or a string.
    if let Some(name) = unsafe { Text::if_given(name) } {
        lateframe::set_thread_name(&name);
    }
}
