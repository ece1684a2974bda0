//! Renders reports and exports, with one module for each format.

mod arguments;
mod cadence;
mod check;
mod diff;
mod explanation;
mod export;
mod exporter;
mod format;
mod html;
#[cfg(unix)]
mod lft;
mod losses;
mod prediction;
mod report;
mod samples;
mod selection;
mod stacks;
mod table;
mod tables;
mod timeline;

#[cfg(unix)]
pub use explanation::told::Told;
pub use export::ExportFormat;
pub use format::AnswerFormat;
#[cfg(unix)]
pub use lft::sift;
pub use report::ReportFormat;
pub use table::text_table;
pub use tables::Table;
pub use timeline::{Invocation, chrome_trace};
#[cfg(unix)]
pub(crate) use {
    cadence::{cause as hole_label, story as hole_story},
    explanation::labels::cause as cause_label,
    lft::abridged,
};
