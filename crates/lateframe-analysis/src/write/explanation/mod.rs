//! Renders an explanation.

mod json;
mod text;
pub(super) mod waterfall;
pub(super) mod words;

use std::io::{BufWriter, Write};

pub(super) use text::causes_table;

use crate::{Error, Explanation};

/// How to render an answer, such as an [`Explanation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// What matters most, within 100 columns.
    Text,
    /// All of it, in integer nanoseconds.
    Json,
}

impl Explanation<'_> {
    /// Only JSON includes the [warnings](Explanation::warnings).
    pub fn write(&self, format: Format, out: impl Write) -> Result<(), Error> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let written = match format {
            Format::Text => text::write(self, &mut out),
            Format::Json => json::write(self, &mut out),
        };
        written.and_then(|()| out.flush()).map_err(Error::write)
    }
}
