//! How far a trace can be trusted.

use serde::Serialize;

/// The events attempted are `events + lost_events`. `docs/report.md` describes each field.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Health {
    pub(crate) events: u64,
    /// `None` where the accounts themselves are missing.
    pub(crate) lost_events: Option<u64>,
    pub(crate) dropped_events: Option<u64>,
    pub(crate) overwritten_events: Option<u64>,
    pub(crate) unwritten_events: Option<u64>,
    pub(crate) missing_events: Option<u64>,
    pub(crate) unfinished_spans: u64,
    pub(crate) surplus_ends: u64,
    /// The file is whole: not cut, not damaged, and closed or completed from its pools.
    pub(crate) intact: bool,
    pub(crate) trace_bytes: u64,
    pub(crate) clocks: Vec<Clock>,
    pub(crate) cost: Option<Cost>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Clock {
    pub(crate) source: &'static str,
    pub(crate) hertz: u64,
    /// The bound on its disagreement with the reference clock, or `None` if it is unaligned.
    pub(crate) error_ns: Option<u64>,
}

/// What recording cost.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Cost {
    /// A begin and an end, as timed at set-up.
    pub(crate) span_ns: f64,
    /// Each event read, at the cost timed at set-up.
    pub(crate) events_ns: u64,
    pub(crate) setup_ns: u64,
    pub(crate) drain_cpu_ns: Option<u64>,
}
