//! A table as Parquet, written a group of rows at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::schema::Type;
use super::{Cell, Column, RowWriter};

const GROUP_ROWS: usize = 1 << 16;
/// Long names or arguments end a group early.
const GROUP_TEXT_BYTES: usize = 64 << 20;

/// One column of the group being gathered. Only the list for its type is used.
#[derive(Default)]
struct Values {
    /// 1 for each row that has a value, and 0 for null.
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    flags: Vec<bool>,
}

pub(super) struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<(Type, Values)>,
    rows: usize,
    text_bytes: usize,
}

impl<W: Write + Send> Writer<W> {
    pub(super) fn new(columns: &[Column], out: W) -> io::Result<Self> {
        let fields = columns.iter().map(|(name, kind)| match kind {
            Type::Text => format!("optional binary {name} (STRING);"),
            Type::Integer => format!("optional int64 {name};"),
            Type::Unsigned => format!("optional int64 {name} (INTEGER(64, false));"),
            Type::Float => format!("optional double {name};"),
            Type::Flag => format!("optional boolean {name};"),
        });
        let schema =
            parse_message_type(&format!("message lateframe {{ {} }}", fields.collect::<String>()))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
        let columns = columns.iter().map(|&(_, kind)| (kind, Values::default())).collect();
        Ok(Self { file, columns, rows: 0, text_bytes: 0 })
    }

    fn write_group(&mut self) -> Result<()> {
        (self.rows, self.text_bytes) = (0, 0);
        let mut group = self.file.next_row_group()?;
        for (kind, values) in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let Values { present, texts, integers, floats, flags } = std::mem::take(values);
            let present = Some(&present[..]);
            match kind {
                Type::Text => column.typed::<ByteArrayType>().write_batch(&texts, present, None),
                Type::Integer | Type::Unsigned => {
                    column.typed::<Int64Type>().write_batch(&integers, present, None)
                }
                Type::Float => column.typed::<DoubleType>().write_batch(&floats, present, None),
                Type::Flag => column.typed::<BoolType>().write_batch(&flags, present, None),
            }?;
            column.close()?;
        }
        group.close().map(drop)
    }
}

impl<W: Write + Send> RowWriter for Writer<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for (cell, (_, values)) in cells.iter().zip(&mut self.columns) {
            values.present.push(i16::from(!matches!(cell, Cell::Null)));
            match cell {
                Cell::Null => {}
                Cell::Text(text) => {
                    // Most columns repeat from row to row, and a repeat shares its bytes.
                    let repeat = values.texts.last().filter(|last| last.data() == text.as_bytes());
                    values.texts.push(repeat.cloned().unwrap_or_else(|| ByteArray::from(&**text)));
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
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        Ok(self.file.close().map(drop)?)
    }
}
