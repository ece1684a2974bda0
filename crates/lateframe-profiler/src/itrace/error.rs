//! What can go wrong.

use std::path::Path;
use std::{fmt, io};

use os_display::Quotable;

/// What went wrong, in a sentence that says where and what to do.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Each has a return code in `itrace_types.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, or a line of a file, makes no sense.
    BadParameter,
    /// The logger or the profiler is closed.
    Closed,
    /// The call is out of order, such as an end without a start.
    BadState,
    /// No event has that name.
    UnknownEvent,
    /// The domain cannot do that.
    Unsupported,
    /// Nothing is attached to the domain, or it no longer answers.
    NotAttached,
    /// A file cannot be read or written.
    File,
    /// The system refused memory or a thread.
    System,
}

impl Error {
    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(super) fn file(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::File, format!("cannot {action} {}: {cause}", path.maybe_quote()))
    }

    pub(super) fn no_thread(cause: io::Error) -> Self {
        Self::new(ErrorKind::System, format!("cannot start a thread: {cause}"))
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
