//! What a trace lacks, and where.

use serde::Serialize;

use super::{SourceId, TrackId};

/// The counts of what one source lost. Unlike a report's health, it still knows them beside a source that
/// keeps no counts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LossCounts {
    pub(crate) dropped: u64,
    /// Those of `dropped` that were spans nested too deep.
    pub(crate) too_deep: u64,
    pub(crate) overwritten: u64,
    pub(crate) unwritten: u64,
    pub(crate) missing: u64,
    pub(crate) unrecorded_processes: u64,
    pub(crate) pauses: u64,
    /// The file has the count of all that the recording attempted.
    pub(crate) has_total: bool,
    /// The source has lost an unknown number of events as well, as a file that is cut off has.
    pub(crate) is_incomplete: bool,
    /// The source's format has no such counts.
    pub(crate) is_uncounted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LossKind {
    Dropped,
    Overwritten,
    Unwritten,
    Missing,
    /// The file stops before the recording did.
    Truncated,
}

impl LossKind {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Dropped => "dropped",
            Self::Overwritten => "overwritten",
            Self::Unwritten => "unwritten",
            Self::Missing => "missing",
            Self::Truncated => "truncated",
        }
    }
}

/// Events that were lost together. `docs/report.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct LossRow {
    pub(crate) kind: LossKind,
    pub(crate) events: Option<u64>,
    pub(crate) trace: String,
    pub(crate) track: Option<String>,
    pub(crate) domain: Option<String>,
    pub(crate) pid: Option<u32>,
    pub(crate) from_ns: Option<u64>,
    pub(crate) to_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) source: SourceId,
    #[serde(skip)]
    pub(crate) track_id: Option<TrackId>,
}
