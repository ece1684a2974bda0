//! Renders an explanation.

mod json;
mod text;
pub(super) mod waterfall;
pub(super) mod words;

use std::io::Write;

pub(super) use text::causes_table;

use super::{Format, buffered};
use crate::{Error, Explanation};

impl Explanation<'_> {
    /// Only JSON includes the [warnings](Explanation::warnings).
    pub fn write(&self, format: Format, out: impl Write) -> Result<(), Error> {
        buffered(out, |out| match format {
            Format::Text => text::write(self, out),
            Format::Json => json::write(self, out),
        })
    }
}
