//! A table as Parquet. Groups of rows are encoded on other cores, and written in order.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::iter::repeat_n;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnDescPtr;

use super::schema::{Cell, Column, RowWriter, Type};

const GROUP_ROWS: usize = 1 << 16;
const BATCH_ROWS: usize = 1 << 10;
/// Long names or arguments end a group early.
const GROUP_TEXT_BYTES: usize = 64 << 20;
/// More would only wait for the thread that makes the rows.
const MOST_ENCODERS: usize = 4;

/// One column of a group. Only the list for its type is used.
#[derive(Default)]
struct Values {
    /// 1 for each row that has a value, and 0 for null.
    present: Vec<i16>,
    /// Most columns repeat from row to row, so each text comes with the length of its run.
    texts: Vec<(ByteArray, usize)>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    flags: Vec<bool>,
}

type Encoded = (Bytes, ColumnCloseResult);

impl Values {
    fn encode(self, column: ColumnDescPtr, properties: WriterPropertiesPtr) -> Result<Encoded> {
        let (mut bytes, present) = (TrackedWrite::new(Vec::new()), Some(&self.present[..]));
        let pages = Box::new(SerializedPageWriter::new(&mut bytes));
        let mut writer = get_column_writer(column, properties, pages);
        match &mut writer {
            ColumnWriter::ByteArrayColumnWriter(writer) => match &self.texts[..] {
                // One short list then serves for all rows, which spares each a copy.
                [(text, count)] if *count == self.present.len() => {
                    let same = vec![text.clone(); BATCH_ROWS];
                    self.present.chunks(BATCH_ROWS).try_fold(0, |_, present| {
                        writer.write_batch(&same[..present.len()], Some(present), None)
                    })
                }
                runs => {
                    let texts = runs.iter().flat_map(|(text, count)| repeat_n(text, *count));
                    writer.write_batch(&texts.cloned().collect::<Vec<_>>(), present, None)
                }
            },
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&self.integers, present, None),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&self.floats, present, None),
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(&self.flags, present, None),
            _ => Err(ParquetError::General("a column has a type that no table uses".into())),
        }?;
        let closed = writer.close()?;
        Ok((bytes.into_inner()?.into(), closed))
    }
}

pub(super) struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Values>,
    rows: usize,
    text_bytes: usize,
    /// The oldest first.
    encoders: VecDeque<JoinHandle<Result<Vec<Encoded>>>>,
    cores: usize,
}

impl<W: Write + Send> Writer<W> {
    pub(super) fn new(columns: &[Column], cores: usize, out: W) -> io::Result<Self> {
        let fields = columns.iter().map(|(name, kind)| match kind {
            Type::Text => format!("optional binary {name} (STRING);"),
            Type::Integer => format!("optional int64 {name};"),
            Type::Unsigned => format!("optional int64 {name} (INTEGER(64, false));"),
            Type::Float => format!("optional double {name};"),
            Type::Flag => format!("optional boolean {name};"),
        });
        let schema =
            parse_message_type(&format!("message lateframe {{ {} }}", fields.collect::<String>()))?;
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        for &(name, kind) in columns {
            // A reader skips groups by a text's dictionary. Times seldom repeat, so they need none.
            properties = match kind {
                Type::Text => {
                    properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None)
                }
                _ if ["start_ns", "time_ns"].contains(&name) => {
                    properties.set_column_dictionary_enabled(name.into(), false)
                }
                _ => properties,
            };
        }
        let file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))
            .map_err(cause)?;
        let columns = columns.iter().map(|_| Values::default()).collect();
        Ok(Self { file, columns, rows: 0, text_bytes: 0, encoders: VecDeque::new(), cores })
    }

    fn end_group(&mut self) -> Result<()> {
        (self.rows, self.text_bytes) = (0, 0);
        let columns = self.file.schema_descr().columns().iter().cloned();
        let group: Vec<_> = self.columns.iter_mut().map(std::mem::take).zip(columns).collect();
        let properties = Arc::clone(self.file.properties());
        let encode =
            move |(values, column)| Values::encode(values, column, Arc::clone(&properties));
        let encode_all = || group.into_iter().map(encode).collect();
        let Some(others) = (self.cores - 1).min(MOST_ENCODERS).checked_sub(1) else {
            return write_group(&mut self.file, encode_all()?);
        };
        self.write_groups(others)?;
        self.encoders.push_back(thread::Builder::new().spawn(encode_all)?);
        Ok(())
    }

    /// Waits for the oldest and writes them, until only `left` are being encoded.
    fn write_groups(&mut self, left: usize) -> Result<()> {
        for encoder in self.encoders.drain(..self.encoders.len().saturating_sub(left)) {
            let columns = encoder.join().unwrap_or_else(|it| std::panic::resume_unwind(it))?;
            write_group(&mut self.file, columns)?;
        }
        Ok(())
    }
}

fn write_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    columns: Vec<Encoded>,
) -> Result<()> {
    let mut group = file.next_row_group()?;
    columns.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
    group.close().map(drop)
}

/// The library's own conversion hides the kind, and so a closed pipe.
fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |it| *it),
        other => other.into(),
    }
}

impl<W: Write + Send> RowWriter for Writer<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for (cell, values) in cells.iter().zip(&mut self.columns) {
            values.present.push(i16::from(!matches!(cell, Cell::Null)));
            match cell {
                Cell::Null => {}
                Cell::Text(text) => {
                    match values.texts.last_mut() {
                        Some((last, count)) if last.data() == text.as_bytes() => *count += 1,
                        _ => values.texts.push((ByteArray::from(&**text), 1)),
                    }
                    self.text_bytes += text.len();
                }
                Cell::Integer(value) => values.integers.push(*value),
                Cell::Unsigned(value) => values.integers.push(value.cast_signed()),
                Cell::Float(value) => values.floats.push(*value),
                Cell::Flag(value) => values.flags.push(*value),
            }
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.end_group().map_err(cause)?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group().map_err(cause)?;
        }
        self.write_groups(0).and_then(|()| self.file.close()).map(drop).map_err(cause)
    }
}
