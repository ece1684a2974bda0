//! `lateframe export`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use lateframe_analysis::{ExportFormat, Options, Table, Trace};
use os_display::Quotable;

use crate::arguments::{Export, ExportAs, TableName};
use crate::output::Output;
use crate::progress;

/// Returns the warnings about the traces.
pub(crate) fn run(arguments: &Export) -> Result<Vec<String>> {
    let (traces, selection) = (&arguments.input.traces, arguments.selection());
    let is_tabular = matches!(arguments.format, ExportAs::Csv | ExportAs::Parquet);
    ensure!(is_tabular || arguments.table.is_none(), "--table is for csv and parquet");
    progress::shown(arguments.input.over(Options::new()), |options| {
        let trace = Trace::open_all(traces, options)?;
        // Every file is written before any is put in place.
        let (mut written, mut warnings) = (Vec::new(), Vec::new());
        for (path, table) in files(arguments, is_tabular)? {
            let mut out = match arguments.format {
                ExportAs::Chrome => Output::open_for_timeline(&path, traces)?,
                _ => Output::open(Some(&path), traces)?,
            };
            warnings = trace.export(format(arguments.format, table), &selection, out.writer())?;
            written.push(out);
        }
        written.into_iter().try_for_each(Output::commit).map(|()| warnings)
    })
}

/// The output, or a file for each table if it is a folder. A name for Parquet with no extension is one.
fn files(arguments: &Export, is_tabular: bool) -> Result<Vec<(PathBuf, TableName)>> {
    let (output, is_parquet) = (&arguments.output, matches!(arguments.format, ExportAs::Parquet));
    let is_new_name = !output.exists() && output.extension().is_none() && output.as_os_str() != "-";
    let is_folder = output.is_dir()
        || output.as_os_str().as_encoded_bytes().ends_with(b"/")
        || is_parquet && is_new_name && arguments.table.is_none();
    if !(is_tabular && is_folder) {
        return Ok(vec![(output.clone(), arguments.table.unwrap_or(TableName::Spans))]);
    }
    fs::create_dir_all(output)
        .with_context(|| format!("cannot create {}", output.maybe_quote()))?;
    let tables = arguments.table.map_or(TableName::value_variants().to_vec(), |table| vec![table]);
    let file = |table: TableName| {
        let name = output.join(table.to_possible_value()?.get_name());
        Some((name.with_extension(if is_parquet { "parquet" } else { "csv" }), table))
    };
    Ok(tables.into_iter().filter_map(file).collect())
}

fn format(format: ExportAs, table: TableName) -> ExportFormat {
    let table = match table {
        TableName::Frames => Table::Frames,
        TableName::Spans => Table::Spans,
        TableName::Counters => Table::Counters,
        TableName::Samples => Table::Samples,
    };
    match format {
        ExportAs::Chrome => ExportFormat::Chrome,
        ExportAs::Perfetto => ExportFormat::Perfetto,
        ExportAs::Folded => ExportFormat::Folded,
        ExportAs::Flamegraph => ExportFormat::FlameGraph,
        ExportAs::Csv => ExportFormat::Csv(table),
        ExportAs::Parquet => ExportFormat::Parquet(table),
    }
}
