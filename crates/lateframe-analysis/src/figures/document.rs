//! All the figures of a report, as plain data.

use serde::Serialize;

use super::cadence::HoleRow;
use super::counters::CounterRow;
use super::groups::Groups;
use super::latency::{Frames, RunFrames};
use super::markers::MarkerRow;
use super::milestones::MilestoneRow;
use super::shape::Shape;
use super::spans::{OperatorRow, SpanRow};
use super::stages::StageRow;
use super::tags::TagRow;
use super::utilisation::DomainRow;
use super::worst::WorstFrame;
use crate::model::units::duration;
use crate::model::{CauseRow, CausesNotKept, Health};

pub(super) const NO_THROUGHPUT: &str = "no throughput, since that takes two finishes";
pub(super) const NO_DEADLINE: &str =
    "late frames are not counted in a run without a deadline; try --deadline 33ms";

/// The report's JSON, which `docs/report.md` describes. Fields may be added, and never changed.
#[derive(Debug, Serialize)]
pub(crate) struct Figures {
    pub(super) schema: u32,
    pub(crate) traces: Vec<String>,
    pub(crate) duration_ns: u64,
    pub(crate) frames: Frames,
    pub(crate) runs: Vec<RunFrames>,
    pub(crate) milestones: Vec<MilestoneRow>,
    #[serde(rename = "where", skip_serializing_if = "Vec::is_empty")]
    pub(crate) conditions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_ns: Option<u64>,
    #[serde(flatten)]
    pub(crate) groups: Option<Groups>,
    pub(crate) worst_frames: Vec<WorstFrame>,
    pub(crate) shapes: Vec<Shape>,
    pub(crate) holes: Vec<HoleRow>,
    pub(crate) stages: Vec<StageRow>,
    /// The same over all runs, where the stages are of runs with several names.
    #[serde(skip)]
    pub(super) pooled_stages: Option<Vec<StageRow>>,
    pub(crate) spans: Vec<SpanRow>,
    pub(crate) operators: Vec<OperatorRow>,
    pub(crate) tags: Vec<TagRow>,
    pub(crate) domains: Vec<DomainRow>,
    pub(crate) counters: Vec<CounterRow>,
    pub(crate) frame_counters: Vec<CounterRow>,
    pub(crate) markers: Vec<MarkerRow>,
    pub(crate) frame_candidates: Vec<String>,
    pub(crate) causes: Vec<CauseRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) causes_not_kept: Option<CausesNotKept>,
    pub(crate) health: Health,
    /// How many of the warnings, from the first, came from reading.
    #[serde(skip)]
    pub(crate) recording_warnings: usize,
}

impl Figures {
    /// Each stage once, over all runs.
    pub(crate) fn pooled_stages(&self) -> &[StageRow] {
        self.pooled_stages.as_ref().unwrap_or(&self.stages)
    }

    /// Whether its runs have several names, so that their frames are not alike.
    pub(crate) fn has_unlike_runs(&self) -> bool {
        self.runs.iter().any(|run| run.name != self.runs[0].name)
    }

    /// Which frames the caller kept to, as in "with route=/chat in the last 60.0 s".
    pub(crate) fn choice(&self) -> Option<String> {
        let with = (!self.conditions.is_empty())
            .then(|| format!("with {}", self.conditions.join(" and ")));
        with.into_iter().chain(self.when()).reduce(|with, when| format!("{with} {when}"))
    }

    /// As in "in the last 60.0 s", where the caller kept to a last stretch.
    pub(crate) fn when(&self) -> Option<String> {
        self.last_ns.map(|ns| format!("in the last {}", duration(ns)))
    }

    /// Without the notes.
    pub(crate) fn warnings(&self) -> &[String] {
        &self.health.warnings[..self.health.warnings.len() - self.health.notes.len()]
    }

    /// The warnings, for an answer that does without a deadline.
    pub(crate) fn doubts(&self) -> impl Iterator<Item = &String> {
        self.warnings().iter().filter(|it| ![NO_DEADLINE, NO_THROUGHPUT].contains(&it.as_str()))
    }
}
