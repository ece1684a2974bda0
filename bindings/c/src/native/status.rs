//! Codes and messages for what goes wrong, panics included.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Clone, Copy)]
pub(super) enum Code {
    BadArgument = -1,
    AlreadyRecording = -2,
    NotRecording = -3,
    SystemError = -4,
    InternalError = -5,
}

pub(super) struct Failure(Code, String);

impl Code {
    pub(super) fn because(self, why: impl Display) -> Failure {
        Failure(self, why.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidInput => Code::BadArgument.because(error),
            _ => Code::SystemError.because(error),
        }
    }
}

impl From<lateframe::counters::Error> for Failure {
    fn from(error: lateframe::counters::Error) -> Self {
        Code::BadArgument.because(error)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// Runs `work`, and keeps the message of its failure or panic.
pub(super) fn status(work: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let panicked = |_| Err(Code::InternalError.because("lateframe has a bug; see standard error"));
    let Err(Failure(code, why)) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked)
    else {
        return 0;
    };
    // As a thread exits, there may be nowhere left to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(why).ok()));
    code as c_int
}

/// A new handle, or null after a panic.
pub(super) fn or_null<T>(make: impl FnOnce() -> T) -> Option<Box<T>> {
    let mut made = None;
    status(|| {
        made = Some(Box::new(make()));
        Ok(())
    });
    made
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_last_error() -> *const c_char {
    let last = LAST_ERROR.try_with(|last| last.borrow().as_deref().map(|why| why.as_ptr()));
    last.ok().flatten().unwrap_or(c"".as_ptr())
}
