//! Samples the counters of a command that `record` runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use lateframe_counters::{Counter, Counts, Reader, Scope};
use lateframe_pool::{Metronome, Recording, SampleStream};

use crate::output::say;

const DEFAULT_PERIOD: Duration = Duration::from_millis(100);

/// Counters that will follow the next command that this thread starts.
pub(crate) struct Sampling(Reader, Counts);

impl Sampling {
    /// `None` for an empty list.
    pub(crate) fn open(list: &str) -> Result<Option<Self>> {
        let counters = Counter::list(list)?;
        if counters.is_empty() {
            return Ok(None);
        }
        let reader = Reader::new(counters, Scope::NextCommand)?;
        let first = reader.read();
        Ok(Some(Self(reader, first)))
    }

    /// The command is running by now, so a failure is only told.
    pub(crate) fn start(
        self,
        recording: &Arc<Recording>,
        pid: u32,
        period: Option<Duration>,
    ) -> Option<Metronome> {
        let Self(mut reader, mut last) = self;
        reader.set.follow_memory(pid, &mut last);
        let started = SampleStream::new(recording, &reader.set).and_then(|mut stream| {
            Metronome::start(period.unwrap_or(DEFAULT_PERIOD), move || {
                let now = reader.read();
                stream.sample(&reader.set, &last, &now);
                last = now;
            })
        });
        started.inspect_err(|error| say(&format!("cannot sample the counters: {error}"))).ok()
    }
}
