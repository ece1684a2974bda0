//! A table as CSV.

use std::io::{self, Write};

use super::schema::{Cell, Column, RowWriter};
use crate::model::units::no_formula;

pub(super) struct Writer<W: Write> {
    table: csv::Writer<W>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(columns: &[Column], out: W) -> io::Result<Self> {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(columns.iter().map(|column| column.0)).map_err(cause)?;
        Ok(Self { table })
    }

    fn write(&mut self, cells: &[Cell]) -> csv::Result<()> {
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
        self.write(cells).map_err(cause)
    }

    fn finish(mut self) -> io::Result<()> {
        self.table.flush()
    }
}
