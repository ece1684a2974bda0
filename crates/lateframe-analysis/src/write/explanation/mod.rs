//! Renders an explanation.

mod json;
mod text;
pub(super) mod waterfall;
pub(super) mod words;

use std::io::Write;

pub(super) use text::causes_table;

use super::{AnswerFormat, buffered};
use crate::{Error, Explanation};

impl Explanation<'_> {
    /// Only JSON includes the [warnings](Explanation::warnings).
    pub fn write(&self, format: AnswerFormat, out: impl Write) -> Result<(), Error> {
        buffered(out, |out| match format {
            AnswerFormat::Text => text::write(self, out),
            AnswerFormat::Json => json::write(self, out),
        })
    }
}
