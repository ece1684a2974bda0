//! Renders a report.

mod csv;
mod text;

use std::io::{self, BufWriter, Write};

use crate::{Error, Report};

/// How to render a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// Tables within 100 columns.
    Text,
    /// A few lines: the frames, and the recording's health.
    Brief,
    /// Every figure, in integer nanoseconds.
    Json,
    /// One table, with a row for each run, stage, span, domain and so on.
    Csv,
}

impl Report {
    /// Only JSON and CSV include the [warnings](Report::warnings).
    pub fn write(&self, format: ReportFormat, out: impl Write) -> Result<(), Error> {
        let mut out = BufWriter::new(out);
        let written = match format {
            ReportFormat::Text => text::write(&self.figures, &mut out),
            ReportFormat::Brief => text::write_brief(&self.figures, &mut out),
            ReportFormat::Csv => csv::write(&self.figures, &mut out),
            ReportFormat::Json => serde_json::to_writer_pretty(&mut out, &self.figures)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out)),
        };
        written.and_then(|()| out.flush()).map_err(Error::write)
    }
}
