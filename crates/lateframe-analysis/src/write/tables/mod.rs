//! Frames, spans, counters and samples as tables. `docs/export.md` has the schema.

mod csv;
mod parquet;
mod schema;

use std::io::{self, Write};

pub use schema::Table;
use schema::{Cell, RowWriter};

use super::exporter::Exporter;
use super::selection::Plan;
use crate::Error;
use crate::figures::FrameCounts;
use crate::frames::{FrameLog, Observation};
use crate::model::{Attribute, Counter, FrameEvent, Sample, Sink, SourceId, Span, Tables};

pub(super) fn csv<'a>(
    tables: &'a Tables,
    plan: &Plan<'a>,
    table: Table,
    out: impl Write,
) -> impl Exporter {
    Rows::new(tables, plan, table, csv::Writer::new(schema::columns(table), out))
}

pub(super) fn parquet<'a>(
    tables: &'a Tables,
    plan: &Plan<'a>,
    table: Table,
    cores: usize,
    out: impl Write + Send,
) -> impl Exporter {
    Rows::new(tables, plan, table, parquet::Writer::new(schema::columns(table), cores, out))
}

struct Rows<'a, W> {
    tables: &'a Tables,
    table: Table,
    source: SourceId,
    frames: FrameLog<'a>,
    counts: FrameCounts,
    unix_origins: Vec<Option<u64>>,
    writer: io::Result<W>,
}

impl<'a, W: RowWriter> Rows<'a, W> {
    fn new(tables: &'a Tables, plan: &Plan<'a>, table: Table, writer: io::Result<W>) -> Self {
        let (frames, unix_origins) = (plan.frame_log(), plan.unix_origins());
        Self {
            tables,
            table,
            source: SourceId(0),
            frames,
            counts: FrameCounts::default(),
            unix_origins,
            writer,
        }
    }

    fn write(&mut self, cells: &[Cell]) {
        if let Ok(Err(error)) = self.writer.as_mut().map(|writer| writer.row(cells)) {
            self.writer = Err(error);
        }
    }
}

impl<W: RowWriter> Sink for Rows<'_, W> {
    const WANTS_ARGUMENTS: bool = true;
    const WANTS_COPIES: bool = true;
    const WANTS_PARENTS: bool = true;

    fn source(&mut self, source: SourceId) {
        self.source = source;
    }

    fn span(&mut self, span: &Span) {
        match self.table {
            Table::Spans if span.is_finished() => {
                self.write(&schema::span(span, self.source, self.tables))
            }
            Table::Frames => {
                self.frames.span(span);
                self.counts.add(span, self.tables);
            }
            _ => {}
        }
    }

    fn counter(&mut self, counter: &Counter) {
        if self.table == Table::Counters {
            self.write(&schema::counter(counter, self.source, self.tables));
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        if self.table == Table::Frames {
            self.frames.frame(event);
        }
    }

    fn attribute(&mut self, attribute: &Attribute) {
        if self.table == Table::Frames {
            self.frames.attribute(attribute);
        }
    }
}

impl<W: RowWriter> Exporter for Rows<'_, W> {
    fn sample(&mut self, sample: &Sample) {
        if self.table == Table::Samples {
            self.write(&schema::sample(sample, self.tables));
        }
    }

    fn finish(mut self, observation: &Observation) -> Result<(), Error> {
        let tables = self.tables;
        std::mem::replace(&mut self.frames, FrameLog::new(tables)).for_each_frame(
            observation,
            |frame| {
                if !frame.events.is_empty() || frame.is_late() {
                    let counts = self.counts.take(frame);
                    let origin = self.unix_origins[tables[frame.id.run].source.index()];
                    self.write(&schema::frame(frame, &counts, origin, tables));
                }
            },
        )?;
        self.writer.and_then(W::finish).map_err(Error::write)
    }
}
