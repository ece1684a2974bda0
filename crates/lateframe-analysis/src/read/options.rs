//! What the caller chooses when opening traces.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use super::database::OpenDatabase;
use super::progress::Progress;
use crate::model::Condition;
use crate::model::budget::RunSetting;

/// What to make of a trace, in place of what it says itself.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) frame_span: Option<String>,
    deadline: Option<Duration>,
    pub(crate) warmup_frames: Option<u64>,
    pub(crate) run_settings: Vec<RunSetting>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) last: Option<Duration>,
    /// The most frames that typical times are learned from, in place of the usual number.
    pub(crate) sample_frames: Option<u64>,
    pub(super) skip_arguments: bool,
    pub(super) spinnaker: Option<SpinnakerOptions>,
    pub(super) open_database: Option<OpenDatabase>,
    pub(super) progress: Progress,
    cores: Option<NonZeroUsize>,
}

/// How to read SpiNNaker profile regions, which do not say any of this themselves.
#[derive(Clone, Debug)]
#[must_use]
pub struct SpinnakerOptions {
    pub(super) hertz: u64,
    pub(super) timestep_ns: u64,
    labels: BTreeMap<u32, String>,
    pub(super) is_unfinalised: bool,
}

impl Default for SpinnakerOptions {
    fn default() -> Self {
        Self {
            hertz: 200_000_000,
            timestep_ns: 1_000_000,
            labels: BTreeMap::new(),
            is_unfinalised: false,
        }
    }
}

impl SpinnakerOptions {
    /// A timer of 200 MHz, a timestep of 1 ms, and no labels.
    pub fn new() -> Self {
        Self::default()
    }

    /// The timer's rate.
    pub fn hertz(self, hertz: u64) -> Self {
        Self { hertz: hertz.max(1), ..self }
    }

    /// The simulation's timestep, in real time.
    pub fn timestep(self, timestep: Duration) -> Self {
        Self { timestep_ns: whole_ns(timestep).max(1), ..self }
    }

    /// Says that `profiler_finalise` was never called, so that the first word is the room and no count.
    pub fn unfinalised(self) -> Self {
        Self { is_unfinalised: true, ..self }
    }

    /// Names a tag, which is otherwise `tag N`.
    pub fn label(mut self, tag: u32, name: impl Into<String>) -> Self {
        self.labels.insert(tag, name.into());
        self
    }

    /// No two tags get the same.
    pub(super) fn name(&self, tag: u32) -> String {
        match self.labels.get(&tag) {
            Some(name)
                if self.labels.values().filter(|it| *it == name).count() > 1
                    || name.starts_with("tag ") =>
            {
                format!("{name} (tag {tag})")
            }
            Some(name) => name.clone(),
            None => format!("tag {tag}"),
        }
    }
}

impl Options {
    /// Takes frames, deadlines and warm-up from the trace.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes each host span of this name a frame, numbered from 0, and its children the stages.
    /// In the name, `*` stands for any text and `?` for any character.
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

    /// Keeps to the frames that meet `condition`, and any that further calls add. The other frames
    /// are in no figure, but may still be the cause of a delay.
    pub fn only(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Keeps to this much time at the trace's end, and to the frames that ended or were still open in it.
    /// Earlier frames are in no figure, but show what is typical and may be the cause of a delay.
    pub fn last(self, time: Duration) -> Self {
        Self { last: Some(time), ..self }
    }

    /// Takes every file for a SpiNNaker profile region, which cannot be told by its content.
    pub fn spinnaker(self, how: SpinnakerOptions) -> Self {
        Self { spinnaker: Some(how), ..self }
    }

    /// Keeps at most this many cores busy with a large trace. The default is all that the process has,
    /// up to 16.
    pub fn cores(self, cores: NonZeroUsize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Saves the memory for the arguments of imported spans, which only exports use.
    #[doc(hidden)]
    pub fn skip_arguments(self) -> Self {
        Self { skip_arguments: true, ..self }
    }

    /// For `lateframe_sqlite::enable`.
    #[doc(hidden)]
    pub fn databases(self, open: OpenDatabase) -> Self {
        Self { open_database: Some(open), ..self }
    }

    /// Calls `listener` during long work with what is being done, how much of it is done, and how
    /// much there is, or 0 if that is not known.
    #[doc(hidden)]
    pub fn on_progress(self, listener: impl Fn(&str, u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress(Some(Arc::new(listener))), ..self }
    }

    pub(crate) fn core_count(&self) -> usize {
        // Each has histograms of its own, and more would only wait for the thread that nests.
        let all = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(16));
        self.cores.map_or_else(all, NonZeroUsize::get)
    }

    pub(crate) fn deadline_ns(&self) -> Option<u64> {
        self.deadline.map(whole_ns)
    }

    pub(crate) fn last_ns(&self) -> Option<u64> {
        self.last.map(whole_ns)
    }
}

fn whole_ns(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
