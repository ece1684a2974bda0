//! What the caller chooses when opening traces.

use std::sync::Arc;
use std::time::Duration;

use super::progress::Progress;

/// What to make of a trace, in place of what it says itself.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) frame_span: Option<String>,
    deadline: Option<Duration>,
    pub(crate) warmup_frames: Option<u64>,
    pub(super) skip_arguments: bool,
    pub(super) progress: Progress,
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

    /// Saves the memory for the arguments of imported spans, which only exports use.
    pub fn skip_arguments(self) -> Self {
        Self { skip_arguments: true, ..self }
    }

    /// Calls `listener` during long work with what is being done, how much of it is done, and how
    /// much there is, or 0 if that is not known.
    pub fn on_progress(self, listener: impl Fn(&str, u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress(Some(Arc::new(listener))), ..self }
    }

    pub(super) fn deadline_ns(&self) -> Option<u64> {
        self.deadline.map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}
