//! What the readers need of SQLite.
//!
//! This crate goes into profiled programs, which may have an SQLite of their own. So the library
//! is in `lateframe-sqlite`, and comes in through `Options`.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::spool;
use crate::Error;

pub(super) const SIGNATURE: &[u8] = b"SQLite format 3\0";

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// Also a blob.
    Null,
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Real(f64),
    /// It should be UTF-8.
    Text(&'a [u8]),
}

/// A database that is open for reading.
pub trait Database {
    /// Gives `take` each row until it returns false. An error is SQLite's message.
    fn query(&self, sql: &str, take: &mut dyn FnMut(&[Cell]) -> bool) -> Result<(), String>;
}

/// Opens a file. With `true` it is whole, and nothing may be written to it or beside it. With
/// `false` it is ours, and is filled before the first query.
pub(super) type OpenDatabase = fn(&Path, bool) -> Result<Box<dyn Database>, String>;

impl<'a> Cell<'a> {
    #[inline]
    pub(super) fn integer(self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(value) } else { None }
    }

    pub(super) fn text(self) -> Option<std::borrow::Cow<'a, str>> {
        if let Self::Text(text) = self { Some(String::from_utf8_lossy(text)) } else { None }
    }
}

/// `stream` is the content of a file that is piped or compressed.
pub(super) fn open(
    path: &Path,
    stream: Option<Box<dyn Read>>,
    opener: Option<OpenDatabase>,
) -> Result<Box<dyn Database>, Error> {
    let unsupported =
        "is an SQLite database, which takes `lateframe_sqlite::enable` on the options";
    let opener = opener.ok_or_else(|| Error::content(path, unsupported))?;
    let open = |file: &Path, is_whole| {
        opener(file, is_whole)
            .map_err(|cause| Error::content(path, format!("cannot be opened: {cause}")))
    };
    let Some(stream) = stream else {
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        if Path::new(&log).metadata().is_ok_and(|it| it.len() > 0) {
            let problem =
                "has changes in a -wal file beside it; close the program that has it open";
            return Err(Error::content(path, problem));
        }
        return open(path, true);
    };
    let unreadable = |cause| Error::read(path, cause);
    let named = tempfile::NamedTempFile::new().map_err(spool::cannot_copy).map_err(unreadable)?;
    let database = open(named.path(), false)?;
    // Without its name, nothing is left of it however the process ends.
    let mut copy = named.into_file();
    spool::fill(&mut copy, stream, |_| true).map_err(unreadable)?;
    // With these versions in its header, SQLite looks for no write-ahead log.
    copy.seek(SeekFrom::Start(18)).and_then(|_| copy.write_all(&[1, 1])).map_err(unreadable)?;
    Ok(database)
}
