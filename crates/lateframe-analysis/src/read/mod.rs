//! Opens trace files and replays their events, with one module for each format.

mod lft;
mod nesting;
mod span_frames;

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::time::Duration;

use span_frames::{Finder, SpanFrames};

use crate::Error;
use crate::model::{Health, Sink, Tables, Warmup, units};

/// What to make of a trace, in place of what it says itself.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    frame_span: Option<String>,
    deadline: Option<Duration>,
    warmup_frames: Option<u64>,
}

impl Options {
    /// Takes frames, deadlines and warm-up from the trace.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes each host span of this name a frame, numbered from 0, and its children the stages.
    pub fn frame_span(self, name: impl Into<String>) -> Self {
        Self { frame_span: Some(name.into()), ..self }
    }

    /// Sets the deadline of every run.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Takes the first `count` frames of each run as its warm-up.
    pub fn warmup_frames(self, count: u64) -> Self {
        Self { warmup_frames: Some(count), ..self }
    }
}

/// An open trace. Its events stay on disk, and are read again for each report or export.
pub struct Trace {
    pub(crate) tables: Tables,
    pub(crate) label: String,
    source: lft::Source,
    span_frames: Option<SpanFrames>,
}

impl Trace {
    /// Opens and checks the file. A recording that was killed, or is still running, is completed
    /// from its pools. Damage is not an error: it shows in the report's warnings.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = open_seekable(path).map_err(|cause| Error::read(path, cause))?;
        let mut tables = Tables::default();
        let source = lft::Source::open(path, file, &mut tables)?;
        let label = path.display().to_string();
        let mut trace = Self { tables, label, source, span_frames: None };
        if let Some(name) = &options.frame_span {
            trace.span_frames = Some(trace.find_frames(name)?);
        }
        let deadline_ns =
            options.deadline.map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX));
        for run in &mut trace.tables.runs {
            run.deadline_ns = deadline_ns.or(run.deadline_ns);
            run.warmup = options.warmup_frames.map_or(run.warmup, Warmup::Frames);
        }
        Ok(trace)
    }

    fn find_frames(&mut self, name: &str) -> Result<SpanFrames, Error> {
        let none = || {
            let (label, name) = (&self.label, units::printable(name));
            Error::request(format!(
                "{label} has no finished host span named \"{name}\" to take frames from; \
                 a report without --frame lists the names"
            ))
        };
        let mut finder = Finder::new(self.tables.find_name(name).ok_or_else(none)?);
        self.replay(&mut finder)?;
        finder.finish(self.tables.add_run(name, 1, None)).ok_or_else(none)
    }

    pub(crate) fn replay(&self, sink: &mut impl Sink) -> Result<Health, Error> {
        match &self.span_frames {
            Some(frames) => self.source.replay(&mut frames.apply(sink)),
            None => self.source.replay(sink),
        }
    }
}

/// A pipe is copied to a temporary file, since a trace is read more than once.
fn open_seekable(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    if file.stream_position().is_ok() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}
