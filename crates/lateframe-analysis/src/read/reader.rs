//! What every format's reader gives the analysis.

use super::progress::Progress;
use super::{import, lft, spinnaker};
use crate::Error;
use crate::model::{Health, Sink, Tables};

/// Where a file's frames come from, unless the caller names a span.
pub(super) enum Framing<'a> {
    /// The program recorded them, or the format has none.
    Recorded,
    /// The file gives them in this way, which no choice of a span can replace.
    Given(&'static str),
    /// From spans that writers are known to put around each: the first of these that the file has.
    Spans(&'a [String]),
}

/// An open file, whose definitions are in the tables already.
pub(super) trait Reader {
    fn framing(&self) -> Framing<'_> {
        Framing::Recorded
    }

    /// Gives `sink` every event, each time that it is called.
    fn replay<S: Sink>(
        &self,
        sink: &mut S,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error>;
}

/// Each sink is compiled into each reader, so this stands in for a trait object.
pub(super) enum AnyReader {
    Native(Box<lft::Source>),
    Imported(Box<import::Source>),
    Spinnaker(Box<spinnaker::Source>),
    #[cfg(test)]
    Listed(super::Listed),
}

macro_rules! each {
    ($any:expr, $reader:ident => $call:expr) => {
        match $any {
            AnyReader::Native($reader) => $call,
            AnyReader::Imported($reader) => $call,
            AnyReader::Spinnaker($reader) => $call,
            #[cfg(test)]
            AnyReader::Listed($reader) => $call,
        }
    };
}

impl Reader for AnyReader {
    fn framing(&self) -> Framing<'_> {
        each!(self, reader => reader.framing())
    }

    fn replay<S: Sink>(
        &self,
        sink: &mut S,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error> {
        each!(self, reader => reader.replay(sink, tables, progress))
    }
}
