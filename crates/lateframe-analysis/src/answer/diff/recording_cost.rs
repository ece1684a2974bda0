//! Warns where the cost of recording, and not the work, may be what differs.

use super::LEAST_SHARE;
use crate::figures::Figures;
use crate::model::units::{duration, number};

/// The cost is timed anew for each recording, and two timings differ by less than this factor.
const TIMING_FACTOR: f64 = 2.0;
/// A greater factor between the events a frame means that other things were recorded.
const EVENTS_FACTOR: f64 = 1.1;
/// A difference in cost that is a smaller share of the change in latency leaves that change standing.
const LEAST_SHARE_OF_CHANGE: f64 = 0.25;

/// Of one trace, for a frame.
struct Recorded {
    cost_ns: u64,
    events: f64,
    latency_ns: u64,
}

impl Recorded {
    fn of(Figures { health, frames, .. }: &Figures) -> Option<Self> {
        let cost = health.cost.as_ref()?;
        let events = health.events.saturating_add(health.discarded_events) as f64;
        Some(Self {
            cost_ns: cost.frame_ns?,
            events: events / cost.frames as f64,
            latency_ns: frames.latency.p50_ns?,
        })
    }
}

pub(super) fn warning(before: &Figures, after: &Figures) -> Option<String> {
    let (before, after) = (Recorded::of(before)?, Recorded::of(after)?);
    let factor = |one: f64, other: f64| one.max(other) / one.min(other);
    let is_real = factor(before.events, after.events) > EVENTS_FACTOR
        || factor(before.cost_ns as f64, after.cost_ns as f64) > TIMING_FACTOR;
    let (step_ns, change_ns) =
        (before.cost_ns.abs_diff(after.cost_ns), before.latency_ns.abs_diff(after.latency_ns));
    let least_ns =
        (before.latency_ns as f64 * LEAST_SHARE).max(change_ns as f64 * LEAST_SHARE_OF_CHANGE);
    (is_real && step_ns as f64 > least_ns).then(|| {
        format!(
            "recording cost about {} a frame before and {} after, for {} and {} events; the difference is {} the change of {} in p50, so record both with the same marks",
            duration(before.cost_ns),
            duration(after.cost_ns),
            number(before.events.round() as u64),
            number(after.events.round() as u64),
            if step_ns > change_ns { "more than" } else { "much of" },
            duration(change_ns),
        )
    })
}
