//! Limits that a trace is held to.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::LegKind;

/// Limits on a trace's figures, from a TOML file. `docs/check.md` describes it.
#[derive(Debug)]
pub struct Budget {
    pub(crate) path: PathBuf,
    pub(crate) frame_span: Option<String>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) warmup_frames: Option<u64>,
    pub(crate) run_settings: Vec<RunSetting>,
    /// As the file has them.
    pub(crate) limits: Vec<Limit>,
}

/// What a budget says of how to read one run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RunSetting {
    pub(crate) run: String,
    /// Where it is of a milestone, which the run's frames are then expected to reach.
    pub(crate) milestone: Option<(String, LegKind)>,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) line: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Limit {
    pub(crate) section: Section,
    /// Empty in a section that has no names.
    pub(crate) name: String,
    /// For a stage or a milestone, the one run that it is judged in.
    pub(crate) run: Option<String>,
    pub(crate) key: &'static str,
    pub(crate) figure: Figure,
    pub(crate) amount: Amount,
    pub(crate) line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Section {
    Frames,
    Runs,
    Stages,
    Spans,
    FirstMilestones,
    MilestoneGaps,
    Health,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Figure {
    Time(Statistic),
    Wait(Statistic),
    MissRate,
    DropRate,
    Unfinished,
    Interval(Statistic),
    Freezes,
    LateWakeUps,
    SkippedPeriods,
    MissingIds,
    /// These two are a least, and all others a most.
    Count,
    Throughput,
    LostEvents,
    UnfinishedSpans,
}

impl Figure {
    pub(crate) fn is_of_cadence(self) -> bool {
        use Figure::{Freezes, Interval, LateWakeUps, MissingIds, SkippedPeriods};
        matches!(self, Interval(_) | Freezes | LateWakeUps | SkippedPeriods | MissingIds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(untagged)]
pub(crate) enum Amount {
    Ns(u64),
    Share(f64),
    Count(u64),
    Hertz(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Statistic {
    Mean,
    P50,
    P90,
    P95,
    P99,
    P999,
    Max,
}
