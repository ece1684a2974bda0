//! Turns a trace's events into figures and explanations.

mod caveats;
mod check;
mod counters;
mod diff;
mod distribution;
mod explain;
mod extent;
mod frames;
mod keep;
mod latency;
mod lateness;
mod losses;
mod markers;
mod observation;
mod open_times;
mod outline;
mod profiler_cost;
mod spans;
mod stages;
mod survey;
mod tags;
mod utilisation;
mod visits;
mod worst;

use serde::Serialize;

pub use check::Check;
pub(crate) use check::Line;
pub(crate) use counters::{CounterRow, FrameCounts, Status, unavailable_counters};
pub use diff::Diff;
pub(crate) use diff::{Change, Trend};
pub(crate) use distribution::{Distribution, Summary};
pub use explain::Explanation;
pub(crate) use explain::{
    Account, Behind, CauseRow, CauseView, Extent, Finding, FrameName, Kind, Oddity, PartView,
    QueueView, Scratch, State, Verdict,
};
pub(crate) use extent::Extents;
pub(crate) use frames::{Frame, FrameLog, Outcome};
pub(crate) use keep::{Keep, Keeper};
pub(crate) use latency::{DeviceTime, Frames, RunFrames};
pub(crate) use lateness::Limits;
pub(crate) use losses::{LossDetail, loss_rows};
use markers::MarkerRow;
pub(crate) use observation::{Observation, OpenSpan};
pub(crate) use outline::{Ending, FrameNo, Outline, Outlines, Windows};
use spans::OperatorRow;
pub(crate) use spans::SpanRow;
use stages::StageRow;
pub(crate) use survey::Survey;
use utilisation::DomainRow;
pub(crate) use worst::WorstFrame;

use crate::model::Health;
use crate::{Error, Trace};

/// The figures of a trace. [`Report::write`] renders them.
#[derive(Debug)]
pub struct Report {
    pub(crate) figures: Figures,
}

/// The report's JSON, which `docs/report.md` describes. Fields may be added, and never changed.
#[derive(Debug, Serialize)]
pub(crate) struct Figures {
    schema: u32,
    pub(crate) traces: Vec<String>,
    pub(crate) duration_ns: u64,
    pub(crate) frames: Frames,
    pub(crate) runs: Vec<RunFrames>,
    pub(crate) worst_frames: Vec<WorstFrame>,
    pub(crate) stages: Vec<StageRow>,
    pub(crate) spans: Vec<SpanRow>,
    pub(crate) operators: Vec<OperatorRow>,
    pub(crate) tags: Vec<tags::TagRow>,
    pub(crate) domains: Vec<DomainRow>,
    pub(crate) counters: Vec<CounterRow>,
    pub(crate) frame_counters: Vec<CounterRow>,
    pub(crate) markers: Vec<MarkerRow>,
    pub(crate) frame_candidates: Vec<String>,
    pub(crate) causes: Vec<CauseRow>,
    pub(crate) health: Health,
    /// How many of the warnings, from the first, came from reading.
    #[serde(skip)]
    recording_warnings: usize,
}

impl Figures {
    /// Without the notes.
    pub(crate) fn warnings(&self) -> &[String] {
        &self.health.warnings[..self.health.warnings.len() - self.health.notes.len()]
    }

    /// The warnings, for an answer that does without a deadline.
    fn doubts(&self) -> impl Iterator<Item = &String> {
        self.warnings().iter().filter(|it| *it != caveats::NO_DEADLINE)
    }
}

impl Report {
    /// What makes the figures doubtful or absent, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        self.figures.warnings()
    }

    /// Whether a flame graph would have anything to draw.
    #[doc(hidden)]
    pub fn has_spans(&self) -> bool {
        self.figures.spans.iter().any(|span| span.self_ns > 0)
    }

    /// Those of the warnings that are about the recording and its file, and not about frames.
    #[doc(hidden)]
    pub fn recording_warnings(&self) -> &[String] {
        &self.warnings()[..self.figures.recording_warnings]
    }
}

impl Trace {
    /// Reads every event and works out the figures. If frames were late or dropped, it reads the
    /// events again for their causes.
    pub fn report(&self) -> Result<Report, Error> {
        Ok(Report { figures: self.with_causes(self.survey()?)? })
    }

    fn with_causes(&self, survey: Survey) -> Result<Figures, Error> {
        let limits = Limits::new(&survey, &self.tables);
        if !survey.outlines.iter().any(|(_, frame)| limits.is_late(frame) || frame.is_dropped()) {
            return Ok(survey.figures);
        }
        let mut explanation = Explanation::of_all(self, survey)?;
        explanation.complete_figures();
        Ok(explanation.figures)
    }
}
