//! Renders an explanation.

mod board;
mod headline;
mod holes;
mod json;
pub(super) mod labels;
pub(super) mod reason;
mod slow_clock;
pub(super) mod story;
mod text;
pub(super) mod told;
pub(super) mod waterfall;

use std::io::{BufWriter, Write};

pub(super) use text::causes_table;

use super::format::{AnswerFormat, buffered};
use crate::{Error, Explanation};

impl Explanation<'_> {
    /// Only JSON includes the [warnings](Explanation::warnings).
    pub fn write(&self, format: AnswerFormat, out: impl Write) -> Result<(), Error> {
        if format == AnswerFormat::Text {
            return buffered(out, |out| text::write(self, out));
        }
        let mut out = BufWriter::with_capacity(1 << 16, out);
        json::write(self, &mut out).and_then(|()| out.flush().map_err(Error::write))
    }
}
