//! Finds the counters that differ in a frame from their values in on-time frames.

use serde::Serialize;

use super::typical::{Baseline, Measured};
use crate::figures::{RATIOS, ratio};
use crate::model::{CounterKey, CounterMode, NameId, Time};
use crate::window::{FrameNo, Series, Window};

/// A counter needs this many on-time frames to have a usual range.
const LEAST_FRAMES: usize = 5;
/// A count that differs by less than this many events is no news.
const LEAST_EVENTS: f64 = 10.0;
const MOST_SHOWN: usize = 8;
/// This many samples stand for a frame however long it is.
const MOST_SAMPLES: usize = 32;

/// `docs/explain.md` describes each field.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct UnusualCounter<'a> {
    pub(crate) name: &'a str,
    pub(crate) span: Option<&'a str>,
    pub(crate) unit: &'a str,
    pub(crate) value: f64,
    pub(crate) typical: f64,
    /// The values are for each second.
    pub(crate) is_rate: bool,
}

/// The frame's value of each counter: counts are added up over its spans, and levels averaged.
pub(crate) fn counter_values(window: &Window, frame: FrameNo) -> Vec<(Measured, f64)> {
    let (tables, own) = (window.tables, window.frame(frame));
    let mut sums: Vec<(Measured, f64, f64)> = Vec::new();
    let mut add = |what, value, adds_up: bool| match sums.iter_mut().find(|it| it.0 == what) {
        Some(sum) => *sum = (what, sum.1 + value, if adds_up { 1.0 } else { sum.2 + 1.0 }),
        None => sums.push((what, value, 1.0)),
    };
    for (&(track, name), series) in &window.series {
        let mode = tables.counter((tables[track].domain, name)).mode;
        during(series, own.begin, own.end, mode)
            .inspect(|&it| add(Measured::Series(track, name), it, false));
    }
    for &(stage, span, domain, ref measures) in window.measures.get(&frame).into_iter().flatten() {
        let known = measures.iter().filter(|measure| measure.coverage > 0.0);
        // CPU time is told already.
        for measure in known.clone().filter(|it| &tables[it.name] != "task-clock") {
            let adds_up = tables.counter((domain, measure.name)).mode == CounterMode::Delta;
            add(Measured::Counter(stage, span, (domain, measure.name)), measure.value, adds_up);
        }
        let named = |name| known.clone().find(|it| &tables[it.name] == name).map(|it| it.value);
        for (at, &[_, unit, above, below]) in RATIOS.iter().enumerate() {
            let value = named(above).zip(named(below)).and_then(|(a, b)| ratio(unit, a, b));
            value.inspect(|&value| add(Measured::Ratio(stage, span, at), value, false));
        }
    }
    sums.into_iter().map(|(what, sum, count)| (what, sum / count)).collect()
}

/// Of the frame's spans, only those in `stage` count. Levels and ratios come first, since a count
/// grows with any span that runs long.
pub(crate) fn unusual_counters<'a>(
    window: &Window<'a>,
    frame: FrameNo,
    stage: Option<NameId>,
    baseline: &Baseline,
) -> Vec<UnusualCounter<'a>> {
    let (tables, own, mut found) = (window.tables, window.frame(frame), Vec::new());
    let about =
        |key: CounterKey| (&tables[key.1], &*tables.counter(key).unit, tables.counter(key).mode);
    for (what, value) in counter_values(window, frame) {
        let ((name, unit, mode), span) = match what {
            Measured::Series(track, name) => (about((tables[track].domain, name)), None),
            Measured::Counter(own, span, key) if Some(own) == stage => {
                (about(key), Some(&tables[span]))
            }
            Measured::Ratio(own, span, at) if Some(own) == stage => {
                ((RATIOS[at][0], RATIOS[at][1], CounterMode::Derived), Some(&tables[span]))
            }
            _ => continue,
        };
        let (usual, is_count) = (baseline.of(own.id.run, what), mode == CounterMode::Delta);
        let (typical, is_rate) = (usual.median, is_count && span.is_none());
        let (change, seconds) =
            ((value - typical).abs(), if is_rate { own.age_ns() as f64 / 1e9 } else { 1.0 });
        let is_few = is_count && unit.is_empty() && change * seconds < LEAST_EVENTS;
        if usual.count >= LEAST_FRAMES && usual.is_unusual(value) && !is_few {
            let size = change / value.abs().max(typical.abs());
            found.push((
                is_count,
                -size,
                UnusualCounter { name, span, unit, value, typical, is_rate },
            ));
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    found.into_iter().take(MOST_SHOWN).map(|it| it.2).collect()
}

/// A running counter's rate. For a level, the mean of the samples then, or else the last before.
fn during(series: &Series, begin: Time, end: Time, mode: CounterMode) -> Option<f64> {
    let (before, later) = series.split_at(series.partition_point(|it| it.1 < begin));
    let len =
        later.partition_point(|it| if mode == CounterMode::Raw { it.1 <= end } else { it.0 < end });
    let within = later[..len].iter().step_by(len.div_ceil(MOST_SAMPLES).max(1));
    let weight = |since: Time, time: Time| {
        if mode == CounterMode::Delta { time.ns_since(since) as f64 / 1e9 } else { 1.0 }
    };
    let (sum, over) =
        within.fold((0.0, 0.0), |(sum, over), it| (sum + it.2, over + weight(it.0, it.1)));
    ratio("", sum, over).or(before.last().filter(|_| mode == CounterMode::Raw).map(|it| it.2))
}
