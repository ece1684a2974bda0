//! A table as CSV.

use std::io::{self, Write};

use super::{Cell, Column, RowWriter};
use crate::model::units::no_formula;

pub(super) struct Writer<W: Write> {
    table: csv::Writer<W>,
    /// Until it has been written.
    heading: Option<&'static [Column]>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(columns: &'static [Column], out: W) -> Self {
        Self { table: csv::Writer::from_writer(out), heading: Some(columns) }
    }

    fn write(&mut self, cells: Option<&[Cell]>) -> csv::Result<()> {
        if let Some(columns) = self.heading.take() {
            self.table.write_record(columns.iter().map(|column| column.0))?;
        }
        let Some(cells) = cells else { return Ok(()) };
        for cell in cells {
            match cell {
                Cell::Null => self.table.write_field(""),
                Cell::Text(text) => self.table.write_field(&*no_formula(text)),
                Cell::Integer(value) => self.table.write_field(value.to_string()),
                Cell::Unsigned(value) => self.table.write_field(value.to_string()),
                Cell::Float(value) => self.table.write_field(format!("{value:?}")),
                Cell::Flag(value) => self.table.write_field(value.to_string()),
            }?;
        }
        self.table.write_record(None::<&[u8]>)
    }
}

/// The library's own conversion hides the kind, and so a closed pipe.
fn cause(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> RowWriter for Writer<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.write(Some(cells)).map_err(cause)
    }

    fn finish(mut self) -> io::Result<()> {
        self.write(None).map_err(cause)?;
        self.table.flush()
    }
}
