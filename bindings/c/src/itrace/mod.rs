//! `itrace.h` on hosts.
//!
//! A handle is passed as a pointer and taken here as the number that it is. Where the header lets a
//! pointer be null it is an `Option`, and all others are too, so that null is an error.

mod events;
mod loggers;
mod profilers;

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use lateframe_profiler::itrace::handles::{self, Handle};
use lateframe_profiler::itrace::{Error, ErrorKind, Profiler};

pub use self::loggers::set_up_quietly;
use crate::native::text::Text as Utf8;

/// `itrace_return_t`.
type Code = c_int;
const SUCCESS: Code = 0;
const PARTIAL_REGISTRATION: Code = 1;
const EVENT_SET_OVERFLOW: Code = 2;
const FAILURE: Code = 10;

/// Where a result goes.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// A string that the caller passed, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    fn get(self) -> Option<&'a CStr> {
        // SAFETY: only C makes one, and the header asks for a string that lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    fn name(self) -> Result<Utf8<'a>, Error> {
        // SAFETY: as in `get`.
        required(unsafe { Utf8::if_given(self.0) }, "the name")
    }

    fn path(self) -> Result<&'a Path, Error> {
        required(self.get(), "the file name").map(|it| OsStr::from_bytes(it.to_bytes()).as_ref())
    }
}

fn required<T>(argument: Option<T>, what: &str) -> Result<T, Error> {
    argument.ok_or_else(|| bad_parameter(format!("{what} is NULL")))
}

fn bad_parameter(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::BadParameter, why)
}

/// Does `work` only if there is a place for its result.
fn put<T>(out: Out<T>, work: impl FnOnce() -> Result<T, Error>) -> Result<(), Error> {
    required(out, "the pointer for the result")?.write(work()?);
    Ok(())
}

thread_local! {
    /// In one place, so that a pointer from before a failure is still good.
    static LAST_ERROR: Cell<[u8; 1024]> = const { Cell::new([0; _]) };
}

#[cold]
fn fail(code: Code, sentence: &str) -> Code {
    let (sentence, mut text) = (sentence.replace('\0', " "), [0; 1024]);
    let kept = lateframe_core::format::truncate(&sentence, text.len() - 1);
    text[..kept.len()].copy_from_slice(kept.as_bytes());
    LAST_ERROR.set(text);
    code
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_last_error() -> *const c_char {
    LAST_ERROR.with(|last| last.as_ptr().cast_const().cast())
}

#[inline(always)]
fn answer(work: impl FnOnce() -> Result<Code, Error>) -> Code {
    let error = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(code)) => return code,
        Ok(Err(error)) => error,
        Err(_) => return fail(FAILURE, "lateframe has a fault, which standard error shows"),
    };
    let code = match error.kind() {
        ErrorKind::BadParameter => 3,
        ErrorKind::Closed => 4,
        ErrorKind::BadState => 5,
        ErrorKind::UnknownEvent => 6,
        ErrorKind::Unsupported => 7,
        ErrorKind::NotAttached => 8,
        ErrorKind::File => 9,
        _ => FAILURE,
    };
    fail(code, &error.to_string())
}

#[inline(always)]
fn call(work: impl FnOnce() -> Result<(), Error>) -> Code {
    answer(|| work().map(|()| SUCCESS))
}

#[inline(always)]
fn on_profiler(handle: Handle, work: impl FnOnce(&Profiler) -> Result<(), Error>) -> Code {
    call(|| handles::with_profiler(handle, work))
}
