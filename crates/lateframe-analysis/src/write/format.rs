//! What the writers of answers share.

use std::io::{self, BufWriter, Write};

use crate::Error;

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
pub(super) fn buffered<W: Write>(
    out: W,
    write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>,
) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out).and_then(|()| out.flush()).map_err(Error::write)
}

pub(super) fn pretty_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
