//! Writes a trace for another tool.

use std::io::{BufWriter, Write};

use super::tables::{self, Table};
use super::{stacks, timeline};
use crate::model::Selection;
use crate::{Error, Trace};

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
            ExportFormat::Csv(table) => plan.export(tables::csv(tables, &plan, table, out)),
            ExportFormat::Parquet(table) => {
                let cores = self.options.core_count();
                plan.export(tables::parquet(tables, &plan, table, cores, out))
            }
        }?;
        buffered.flush().map_err(Error::write)?;
        Ok(warnings)
    }
}
