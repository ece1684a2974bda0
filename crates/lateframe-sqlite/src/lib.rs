//! Lets lateframe read traces that are SQLite databases, as those of Nsight Systems are.
//!
//! ```no_run
//! use lateframe_analysis::{Options, Trace};
//!
//! let trace = Trace::open("report.sqlite", &lateframe_sqlite::enable(Options::new()))?;
//! # Ok::<(), lateframe_analysis::Error>(())
//! ```
//!
//! It is a crate of its own so that a profiled program gets no second SQLite.
#![forbid(unsafe_code)]

use std::path::Path;

use lateframe_analysis::{Cell, Database, Options};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

/// No query asks for more.
const MOST_COLUMNS: usize = 13;

/// With these options a trace may be a database. It is only read, and no file is made beside it.
pub fn enable(options: Options) -> Options {
    options.databases(|path, is_whole| match open(path, is_whole) {
        Ok(connection) => Ok(Box::new(Sqlite(connection))),
        Err(cause) => Err(cause.to_string()),
    })
}

fn open(path: &Path, is_whole: bool) -> rusqlite::Result<Connection> {
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection =
        Connection::open_with_flags(format!("file:{path}?immutable={is_whole}"), flags)?;
    // Without this, SQLite refuses the whole of a file that is shorter than its header says.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    Ok(connection)
}

struct Sqlite(Connection);

impl Sqlite {
    fn each_row(&self, sql: &str, take: &mut dyn FnMut(&[Cell]) -> bool) -> rusqlite::Result<()> {
        let mut statement = self.0.prepare(sql)?;
        let count = statement.column_count().min(MOST_COLUMNS);
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let mut cells = [Cell::Null; MOST_COLUMNS];
            for (at, cell) in cells[..count].iter_mut().enumerate() {
                *cell = match row.get_ref(at)? {
                    ValueRef::Integer(value) => Cell::Integer(value),
                    ValueRef::Real(value) => Cell::Real(value),
                    ValueRef::Text(text) => Cell::Text(text),
                    ValueRef::Null | ValueRef::Blob(_) => Cell::Null,
                };
            }
            if !take(&cells[..count]) {
                break;
            }
        }
        Ok(())
    }
}

impl Database for Sqlite {
    fn query(&self, sql: &str, take: &mut dyn FnMut(&[Cell]) -> bool) -> Result<(), String> {
        self.each_row(sql, take).map_err(|cause| cause.to_string())
    }
}
