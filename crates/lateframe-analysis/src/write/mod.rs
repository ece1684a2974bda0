//! Renders reports and exports, with one module for each format.

mod arguments;
mod check;
mod diff;
mod explanation;
mod html;
#[cfg(unix)]
mod lft;
mod losses;
mod report;
mod selection;
mod stacks;
mod table;
mod tables;
mod timeline;

use std::io::{self, BufWriter, Write};

#[cfg(unix)]
pub use lft::sift;
pub use report::ReportFormat;
pub use table::text_table;
pub use tables::Table;
pub use timeline::{Invocation, chrome_trace};

use crate::analyse::Observation;
use crate::model::{LossRow, Selection, Sink, Time};
use crate::{Error, Trace};

/// How to render an answer, such as an [`Explanation`](crate::Explanation).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerFormat {
    /// What matters most, within 100 columns.
    Text,
    /// All of it, with times in integer nanoseconds.
    Json,
}

/// Gives `write` a buffer over `out`, and flushes it.
fn buffered<W: Write>(
    out: W,
    write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>,
) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out).and_then(|()| out.flush()).map_err(Error::write)
}

fn pretty_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// How to write a [`Trace`] for another tool. `docs/export.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// Chrome trace JSON.
    Chrome,
    /// Perfetto's protobuf.
    Perfetto,
    /// Folded stacks, with self time in nanoseconds.
    Folded,
    /// A flame graph, as SVG.
    FlameGraph,
    /// One table as CSV.
    Csv(Table),
    /// One table as Parquet.
    Parquet(Table),
}

/// A sink that writes as it goes. After a failure it writes no more, and keeps the cause.
trait Exporter: Sink {
    /// Comes before `finish`, for a format that has a place for them.
    fn warnings(&mut self, _warnings: &[String]) {}

    /// So does this, with the times between which to draw the loss.
    fn loss(&mut self, _loss: &LossRow, _from: Time, _to: Time) {}

    fn finish(self, observation: &Observation) -> io::Result<()>;
}

impl Trace {
    /// Writes the chosen part of the trace as it is read, and returns the warnings about it.
    pub fn export(
        &self,
        format: ExportFormat,
        selection: &Selection,
        out: impl Write + Send,
    ) -> Result<Vec<String>, Error> {
        let (plan, tables) = (selection.plan(self)?, &self.tables);
        let mut buffered = BufWriter::with_capacity(1 << 16, out);
        let (out, frames) = (&mut buffered, plan.frame_log());
        let warnings = match format {
            ExportFormat::Chrome => {
                plan.export(timeline::chrome(tables, frames, plan.origin(), out))
            }
            ExportFormat::Perfetto => plan.export(timeline::perfetto(tables, frames, out)),
            ExportFormat::Folded => {
                plan.export(stacks::Stacks::new(tables, stacks::write_folded, out))
            }
            ExportFormat::FlameGraph => {
                plan.export(stacks::Stacks::new(tables, stacks::write_flame_graph, out))
            }
            ExportFormat::Csv(table) => plan.export(tables::csv(tables, frames, table, out)),
            ExportFormat::Parquet(table) => {
                let cores = self.options.core_count();
                plan.export(tables::parquet(tables, frames, table, cores, out))
            }
        }?;
        buffered.flush().map_err(Error::write)?;
        Ok(warnings)
    }
}
