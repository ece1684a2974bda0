//! How far a trace can be trusted.

use serde::Serialize;

use super::{LossCounts, LossRow};

/// The events attempted are `events + discarded_events + lost_events`.
/// `docs/report.md` describes each field.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Health {
    pub(crate) events: u64,
    /// On purpose, with statistics that stand in for them.
    pub(crate) discarded_events: u64,
    /// `None` where the accounts themselves are missing.
    pub(crate) lost_events: Option<u64>,
    pub(crate) dropped_events: Option<u64>,
    pub(crate) overwritten_events: Option<u64>,
    pub(crate) unwritten_events: Option<u64>,
    pub(crate) missing_events: Option<u64>,
    /// Those of the dropped events that were spans nested too deep, and so no frame's begin or end.
    #[serde(skip)]
    pub(crate) too_deep_events: u64,
    pub(crate) unrecorded_processes: u64,
    /// The recording ended while one of its processes was still recording.
    pub(crate) cut_short: bool,
    pub(crate) losses: Vec<LossRow>,
    /// In the order of `Tables::sources`.
    #[serde(skip)]
    pub(crate) by_source: Vec<LossCounts>,
    /// Times that a track, a counter or a warm-up mark found no room; in an older trace, a name or a run too.
    #[serde(skip)]
    pub(crate) overflowed_names: u64,
    #[serde(skip)]
    pub(crate) pauses: u64,
    pub(crate) unfinished_spans: u64,
    pub(crate) surplus_ends: u64,
    /// The file is whole: not cut, not damaged, and closed or completed from its pools.
    pub(crate) intact: bool,
    pub(crate) trace_bytes: Option<u64>,
    pub(crate) clocks: Vec<Clock>,
    pub(crate) cost: Option<Cost>,
    pub(crate) warnings: Vec<String>,
    /// Why a format lacks some figures. They ask nothing of the user, so the text report has them
    /// under its health and not on standard error. A report's warnings end with them.
    #[serde(skip)]
    pub(crate) notes: Vec<&'static str>,
}

impl Health {
    /// That of two traces together. What either does not know is unknown.
    pub(crate) fn pool(mut self, other: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        self.by_source.extend(other.by_source);
        self.clocks.extend(other.clocks);
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.notes.sort_unstable();
        self.notes.dedup();
        Self {
            events: self.events + other.events,
            discarded_events: self.discarded_events.saturating_add(other.discarded_events),
            lost_events: sum(self.lost_events, other.lost_events),
            dropped_events: sum(self.dropped_events, other.dropped_events),
            overwritten_events: sum(self.overwritten_events, other.overwritten_events),
            unwritten_events: sum(self.unwritten_events, other.unwritten_events),
            missing_events: sum(self.missing_events, other.missing_events),
            too_deep_events: self.too_deep_events.saturating_add(other.too_deep_events),
            unrecorded_processes: self
                .unrecorded_processes
                .saturating_add(other.unrecorded_processes),
            cut_short: self.cut_short || other.cut_short,
            overflowed_names: self.overflowed_names.saturating_add(other.overflowed_names),
            pauses: self.pauses.saturating_add(other.pauses),
            unfinished_spans: self.unfinished_spans + other.unfinished_spans,
            surplus_ends: self.surplus_ends.saturating_add(other.surplus_ends),
            intact: self.intact && other.intact,
            trace_bytes: sum(self.trace_bytes, other.trace_bytes),
            cost: self.cost.zip(other.cost).map(|(a, b)| Cost {
                span_ns: a.span_ns.max(b.span_ns),
                events_ns: a.events_ns.saturating_add(b.events_ns),
                setup_ns: a.setup_ns.saturating_add(b.setup_ns),
                drain_cpu_ns: sum(a.drain_cpu_ns, b.drain_cpu_ns),
                ..Cost::default()
            }),
            ..self
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Clock {
    pub(crate) source: &'static str,
    pub(crate) hertz: u64,
    /// The bound on its disagreement with the reference clock, or `None` if it is unaligned.
    pub(crate) error_ns: Option<u64>,
    pub(crate) domain: String,
    /// `CLOCK_MONOTONIC`, or the domain whose clock a board's cores are put on.
    pub(crate) reference: String,
    /// How much faster than that a core's clock runs, where its messages show that it does.
    pub(crate) drift_ppm: Option<f64>,
}

/// What recording cost.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Cost {
    /// A begin and an end, as timed at set-up.
    pub(crate) span_ns: f64,
    /// Each event read, at the cost timed at set-up.
    pub(crate) events_ns: u64,
    /// That over `frames`, which is all of the trace's however they ended. The first pass sets both.
    pub(crate) frame_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) frames: u64,
    pub(crate) setup_ns: u64,
    pub(crate) drain_cpu_ns: Option<u64>,
}

impl LossCounts {
    /// `health` is that of a single source.
    pub(crate) fn of(health: &Health) -> Self {
        let is_uncounted = health.dropped_events.is_none() && health.lost_events.is_none();
        Self {
            dropped: health.dropped_events.unwrap_or(0),
            too_deep: health.too_deep_events,
            overwritten: health.overwritten_events.unwrap_or(0),
            unwritten: health.unwritten_events.unwrap_or(0),
            missing: health.missing_events.unwrap_or(0),
            unrecorded_processes: health.unrecorded_processes,
            pauses: health.pauses,
            has_total: health.lost_events.is_some(),
            is_incomplete: !health.intact || health.lost_events.is_none() && !is_uncounted,
            is_uncounted,
        }
    }
}
