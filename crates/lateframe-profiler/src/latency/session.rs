//! Groups of runs.

use std::sync::{Arc, Mutex, Weak};

use lateframe::Run;

use super::slot::{Attachment, RunInfo};
use super::{AttachError, Attachable, LatencyProfiler, lock};

/// A group of runs. A profiler that is attached to it follows those that are added later too.
#[derive(Debug, Default)]
pub struct Session(Mutex<Members>);

#[derive(Debug, Default)]
struct Members {
    runs: Vec<RunInfo>,
    profilers: Vec<Weak<Attachment>>,
}

impl Session {
    /// With no runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// The error is from a profiler that has no room for it. The others follow it.
    pub fn add(&self, run: &Run) -> Result<(), AttachError> {
        let (mut members, run) = (lock(&self.0), RunInfo::of(run));
        let attached = members.profilers.iter().filter_map(Weak::upgrade);
        let results: Vec<_> = attached.map(|profiler| profiler.watch(&run)).collect();
        members.runs.push(run);
        results.into_iter().collect()
    }
}

impl Attachable for Session {
    fn attach_to(&self, profiler: &LatencyProfiler) -> Result<(), AttachError> {
        let mut members = lock(&self.0);
        members.profilers.retain(|earlier| earlier.strong_count() > 0);
        members.profilers.push(Arc::downgrade(&profiler.0));
        members.runs.iter().try_for_each(|run| profiler.0.watch(run))
    }
}
