//! Why a trace could not be read or written.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::quoted;

/// What was wrong, where, and what to do, as one sentence.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] Kind);

#[derive(Debug, thiserror::Error)]
enum Kind {
    #[error("cannot read {}: {cause}", quoted(path))]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} {problem}", quoted(path))]
    Content { path: PathBuf, problem: String },
    #[error("{0}")]
    Request(String),
    #[error("cannot write the output: {0}")]
    Write(io::Error),
    #[error(
        "cannot keep a temporary file in {}: {cause}; set TMPDIR to another folder",
        quoted(tempfile::env::temp_dir())
    )]
    Temporary { cause: io::Error },
}

impl Error {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        Kind::Read { path: path.to_owned(), cause }.into()
    }

    /// `problem` continues a sentence that starts with the path.
    pub(crate) fn content(path: &Path, problem: impl Into<String>) -> Self {
        Kind::Content { path: path.to_owned(), problem: problem.into() }.into()
    }

    pub(crate) fn request(problem: String) -> Self {
        Kind::Request(problem).into()
    }

    pub(crate) fn write(cause: io::Error) -> Self {
        Kind::Write(cause).into()
    }

    pub(crate) fn temporary(cause: io::Error) -> Self {
        Kind::Temporary { cause }.into()
    }

    /// `None` unless the system refused to read or write.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match &self.0 {
            Kind::Read { cause, .. } | Kind::Write(cause) | Kind::Temporary { cause } => {
                Some(cause.kind())
            }
            _ => None,
        }
    }
}
