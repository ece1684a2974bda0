//! Renders a report.

mod counters;
mod csv;
mod headline;
mod serving;
pub(super) mod shape;
mod text;

use std::io::Write;

use super::format::{buffered, pretty_json};
use crate::{Error, Report};

/// How to render a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// Tables within 100 columns.
    Text,
    /// A few lines: the frames, and the recording's health.
    #[doc(hidden)]
    Brief,
    /// Every figure, in integer nanoseconds.
    Json,
    /// One table, with a row for each run, stage, span, domain and so on.
    Csv,
}

impl Report {
    /// Only JSON and CSV include the [warnings](Report::warnings).
    pub fn write(&self, format: ReportFormat, out: impl Write) -> Result<(), Error> {
        buffered(out, |out| match format {
            ReportFormat::Text => text::write(&self.figures, out),
            ReportFormat::Brief => text::write_brief(&self.figures, out),
            ReportFormat::Csv => csv::write(&self.figures, out),
            ReportFormat::Json => pretty_json(&self.figures, out),
        })
    }
}
