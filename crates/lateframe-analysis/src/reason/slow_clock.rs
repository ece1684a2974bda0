//! A stage that ran on a core whose clock was held down.
//!
//! The clock is the reason only where the stage would have been about as quick as ever at the clock
//! that it has in on-time frames. Short of that, what held the clock down is only mentioned.

use itertools::Itertools;
use serde::Serialize;

use super::delay::{Delay, Period};
use super::why::Why;
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{ClockReading, Kind, NameId, Reason, SlowedBy, UsualClock};

/// A clock is slower than another if it is under this share of it. Cores whose top clocks differ so
/// are of different kinds.
const SLOWER: f64 = 0.9;
/// The slower clock must account for this share of the stage's excess.
const LEAST_SHARE: f64 = 0.75;
/// Where nothing was seen to hold the clock down, it takes this many readings that are all slow,
/// since a governor starts a stage slowly too.
const LEAST_UNEXPLAINED: usize = 3;

/// `docs/reasons.md` describes each field.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct SlowClock {
    pub(crate) hz: Option<u64>,
    pub(crate) typical_hz: Option<u64>,
    pub(crate) celsius: Option<f64>,
    pub(crate) slowed_by: SlowedBy,
    /// What late frames are grouped by, where the clock is their reason.
    #[serde(skip)]
    pub(crate) subject: Option<NameId>,
}

/// Takes the reason that the other evidence gives.
pub(crate) fn with_slow_clock(why: Why, graph: &Graph, baseline: &Baseline, delay: &Delay) -> Why {
    use Reason::{Code, Gc, Idle, Input, Load, PageFaults, Repeats, Unknown};
    let (tables, Period { track, from, to, .. }) = (graph.window.tables, delay.period);
    let readings = tables.evidence.clocks.between(track, from, to);
    let is_work =
        matches!(why.kind, Repeats | Input | Gc | PageFaults | Code | Idle | Load | Unknown);
    let Some(slowed_by) = slowed_by(readings).filter(|_| is_work) else { return why };

    let has_on_time = baseline.on_time(graph.window.frame(delay.frame).id.run) > 0;
    let usual = tables.evidence.clocks.usual(&readings[readings.len() / 2]).filter(|_| has_on_time);
    let kilohertz = mean(readings, |it| it.kilohertz);
    let hertz = |kilohertz: f64| kilohertz.round() as u64 * 1000;
    let hottest = readings.iter().map(|it| it.millidegrees).max().filter(|&it| it > 0);
    let clock = SlowClock {
        hz: kilohertz.map(hertz),
        typical_hz: usual.map(|it| hertz(it.kilohertz)),
        celsius: hottest.map(|it| f64::from(it) / 1000.0),
        slowed_by,
        subject: None,
    };

    let speed = usual.and_then(|usual| speed(readings, usual, slowed_by));
    let may_be_reason =
        matches!(why.kind, Code | Unknown) || why.kind == Idle && slowed_by != SlowedBy::Unknown;
    match speed.filter(|_| may_be_reason).and_then(|speed| lost_ns(graph, baseline, delay, speed)) {
        Some(ns) => {
            let subject = tables.find_name(slowed_by.subject());
            Why { clock: Some(SlowClock { subject, ..clock }), ..Why::new(Reason::Throttled, ns) }
        }
        // A limit that on-time frames have too is the machine's setting, and no news.
        None if slowed_by > SlowedBy::Limit || slowed_by == SlowedBy::Limit && speed.is_some() => {
            Why { clock: Some(clock), ..why }
        }
        None => why,
    }
}

/// What held the clock down in at least half of the readings. `None` where there are none.
fn slowed_by(readings: &[ClockReading]) -> Option<SlowedBy> {
    let seen = readings.iter().map(|it| SlowedBy::new(it.slowdown));
    let counts = seen.filter(|&it| it != SlowedBy::Unknown).counts_by(|it| it as usize);
    let commonest = counts.iter().max_by_key(|&(at, count)| (count, at));
    let is_most = 2 * counts.values().sum::<usize>() >= readings.len();
    let found = commonest.filter(|_| is_most).map(|(&at, _)| SlowedBy::ALL[at]);
    (!readings.is_empty()).then_some(found.unwrap_or(SlowedBy::Unknown))
}

/// Of the values that are known.
fn mean(readings: &[ClockReading], of: fn(&ClockReading) -> u32) -> Option<f64> {
    let known = readings.iter().map(of).filter(|&it| it > 0).map(f64::from);
    let count = known.clone().count();
    (count > 0).then(|| known.sum::<f64>() / count as f64)
}

/// The clock as a share of the usual one, where it was slower on the same kind of core.
fn speed(readings: &[ClockReading], usual: UsualClock, slowed_by: SlowedBy) -> Option<f64> {
    let top = mean(readings, |it| it.top_kilohertz).unwrap_or(0.0);
    let is_same_kind = top.min(usual.top_kilohertz) >= SLOWER * top.max(usual.top_kilohertz);
    let is_slow = |it: &ClockReading| f64::from(it.kilohertz) < SLOWER * usual.kilohertz;
    let is_sure = slowed_by != SlowedBy::Unknown
        || readings.len() >= LEAST_UNEXPLAINED && readings.iter().all(is_slow);
    Some(mean(readings, |it| it.kilohertz)? / usual.kilohertz)
        .filter(|&speed| speed < SLOWER && is_same_kind && is_sure)
}

/// What the stage lost by running at `speed`, if that is most of its extra time on a core.
fn lost_ns(graph: &Graph, baseline: &Baseline, delay: &Delay, speed: f64) -> Option<u64> {
    let Period { track, from, to, stage, typical_ns } = delay.period;
    let (stage, ns) = (stage.filter(|_| delay.kind == Kind::Run)?, to.ns_since(from));
    let on_core_ns = match delay.usage {
        Some([usage, _]) => usage.cpu_ns.min(ns) as f64,
        None => {
            let samples = graph.window.tables.evidence.between(track, from, to);
            let (cpu_ns, seen_ns) = samples
                .fold((0.0, 0.0), |sums, it| (sums.0 + it.cpu_ns as f64, sums.1 + it.ns as f64));
            ns as f64 * (cpu_ns / f64::max(seen_ns, 1.0)).min(1.0)
        }
    };
    let off_core_ns =
        baseline.median(graph.window.frame(delay.frame).id.run, Measured::OffCpu(stage));
    // The delay may be that of one span, and the clock has to account for the whole stage.
    let stage_excess_ns = on_core_ns - typical_ns.saturating_sub(off_core_ns) as f64;
    let (lost_ns, excess_ns) =
        (on_core_ns * (1.0 - speed), stage_excess_ns.max(delay.excess_ns as f64));
    (delay.excess_ns > 0 && lost_ns >= LEAST_SHARE * excess_ns)
        .then(|| delay.excess_ns.min(lost_ns.round() as u64))
}
