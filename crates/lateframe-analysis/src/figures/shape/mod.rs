//! Finds where a run's latency steps, drifts, has a spell or has two peaks. `docs/report.md` has the rules.
//!
//! A wrong finding is worse than none, so each rule asks for a large change that stands clear of the
//! run's own noise.

mod drift;
mod peaks;
mod points;
#[cfg(test)]
mod scores;
mod spell;
mod stage;
mod step;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use points::{Point, Points};

use crate::frames::{Frame, Outcome};
use crate::model::{Health, RunId, Tables, Time};

/// A smaller change is not worth a word, and neither is one of a few ticks of the clock.
const LEAST_NS: u64 = 2000;
const LEAST_TICKS: u64 = 3;

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct Shape {
    pub(crate) run: String,
    pub(crate) instance: u32,
    pub(crate) kind: ShapeKind,
    pub(crate) figure: ShapeFigure,
    pub(crate) at_ns: Option<u64>,
    pub(crate) frame_id: Option<u64>,
    pub(crate) until_ns: Option<u64>,
    pub(crate) last_frame_id: Option<u64>,
    pub(crate) from: Side,
    pub(crate) to: Side,
    pub(crate) stage: Option<String>,
    pub(crate) is_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ShapeKind {
    Step,
    Drift,
    Spell,
    TwoPeaks,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ShapeFigure {
    P50,
    P90,
    LateShare,
}

/// The frames before or after a step, at one end of a drift, in or outside a spell, or in one peak.
#[derive(Debug, Serialize)]
pub(crate) struct Side {
    pub(crate) share: f64,
    pub(crate) latency_ns: Option<u64>,
    pub(crate) stage_ns: Option<u64>,
    pub(crate) late_share: Option<f64>,
}

/// What a rule found in one run's points.
struct Found<'a> {
    kind: ShapeKind,
    figure: ShapeFigure,
    /// Those of a drift are each in order from their end of the run.
    sides: [Vec<&'a Point>; 2],
    /// The percentile, as a share, at which the sides differ.
    share: f64,
}

impl Found<'_> {
    /// What `time` is on each side.
    fn levels(&self, time: impl Fn(&Point) -> u64) -> [u64; 2] {
        self.sides.each_ref().map(|side| {
            let times = side.iter().map(|it| time(it));
            match self.kind {
                ShapeKind::Drift => drift::level_at_end(&times.collect::<Vec<_>>()),
                _ => quantile(times, self.share),
            }
        })
    }
}

/// There is at least one value.
fn quantile(values: impl Iterator<Item = u64>, share: f64) -> u64 {
    let mut values: Vec<_> = values.collect();
    let place = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable(place).1
}

fn late_share<'a>(points: impl ExactSizeIterator<Item = &'a Point>) -> f64 {
    let count = points.len() as f64;
    points.filter(|it| it.is_late).count() as f64 / count
}

/// The one of `cuts` that best parts `values` into two stretches with different means.
fn best_cut(values: &[f64], cuts: Range<usize>) -> Option<usize> {
    let (count, mut sum) = (values.len() as f64, 0.0);
    let mean = values.iter().sum::<f64>() / count;
    let gains = values.iter().zip(1..).map(|(value, cut)| {
        sum += value - mean;
        (sum * sum / (cut as f64 * (count - cut as f64)), cut)
    });
    gains.filter(|it| cuts.contains(&it.1)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// The logarithm of each, with the most extreme drawn in so that a few outliers weigh little.
fn tamed_logarithms(values: impl Iterator<Item = u64> + Clone, outer_share: f64) -> Vec<f64> {
    let [low, high] = [outer_share, 1.0 - outer_share].map(|share| quantile(values.clone(), share));
    values.map(|ns| (ns.clamp(low, high) as f64).ln_1p()).collect()
}

/// A run has one shape at most, since a drift through a deadline is also a step in late frames,
/// and a step also makes two peaks.
fn find(points: &[Point]) -> Option<Found<'_>> {
    drift::find(points).or_else(|| step::find(points)).or_else(|| peaks::find(points))
}

pub(super) struct Shapes<'a> {
    tables: &'a Tables,
    /// For each source, the time from which reports count.
    first_times: &'a [Time],
    least_ns: u64,
    /// By service, for those that may get more frames.
    open: BTreeMap<RunId, Points>,
    last_run: Option<RunId>,
    found: BTreeMap<RunId, Shape>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(tables: &'a Tables, first_times: &'a [Time], health: &Health) -> Self {
        let ticks = health.clocks.iter().filter_map(|it| 1_000_000_000u64.checked_div(it.hertz));
        let least_ns = (ticks.max().unwrap_or(0) * LEAST_TICKS).max(LEAST_NS);
        let (open, last_run, found) = Default::default();
        Self { tables, first_times, least_ns, open, last_run, found }
    }

    /// Frames come run by run.
    #[inline]
    pub(super) fn add(&mut self, frame: &Frame) {
        let (tables, run) = (self.tables, frame.id.run);
        if let Some(last) = self.last_run.replace(run).filter(|&it| it != run) {
            (!tables[last].has_peers).then(|| self.close(last));
        }
        // The frames that a trace kept when it discarded others are no fair sample. The age of an
        // unfinished frame tells only how soon after it the trace ended.
        let source = tables.source_of(run);
        let is_fair = !source.is_sifted() && source.aggregates.is_empty();
        if is_fair && !frame.is_apart() && frame.outcome != Outcome::Unfinished {
            self.open.entry(tables[run].service).or_default().add(frame);
        }
    }

    fn close(&mut self, run: RunId) {
        let Some(points) = self.open.remove(&run).map(Points::in_time_order) else { return };
        let shape = find(&points).and_then(|found| self.describe(run, &found, &points));
        self.found.extend(shape.map(|shape| (run, shape)));
    }

    fn describe(&self, run: RunId, found: &Found, points: &[Point]) -> Option<Shape> {
        let (run, is_time) = (&self.tables[run], found.figure != ShapeFigure::LateShare);
        let latencies = found.levels(|it| it.ns);
        let is_large = latencies[0].abs_diff(latencies[1]) >= self.least_ns;
        (is_large || !is_time).then_some(())?;
        let stage = is_large.then(|| stage::find(found, latencies)).flatten();
        let has_deadline = points.iter().all(|it| it.has_deadline);
        let [from, to] = [0, 1].map(|at| Side {
            share: found.sides[at].len() as f64 / points.len() as f64,
            latency_ns: is_time.then_some(latencies[at]),
            stage_ns: stage.filter(|_| is_time).map(|(_, levels)| levels[at]),
            late_share: (has_deadline || !is_time)
                .then(|| late_share(found.sides[at].iter().copied())),
        });
        let first =
            matches!(found.kind, ShapeKind::Step | ShapeKind::Spell).then(|| found.sides[1][0]);
        let last = found.sides[1].last().filter(|_| found.kind == ShapeKind::Spell);
        let origin = self.first_times[run.source.index()];
        Some(Shape {
            run: run.name.clone(),
            instance: run.instance,
            kind: found.kind,
            figure: found.figure,
            at_ns: first.map(|it| it.begin.ns_since(origin)),
            frame_id: first.map(|it| it.id),
            until_ns: last.map(|it| it.begin.ns_since(origin).saturating_add(it.ns)),
            last_frame_id: last.map(|it| it.id),
            from,
            to,
            stage: stage.map(|(part, _)| self.tables[part.stage].into()),
            is_wait: stage.is_some_and(|(part, _)| part.is_wait),
        })
    }

    /// In the order of their runs.
    pub(super) fn finish(mut self) -> Vec<Shape> {
        while let Some((&run, _)) = self.open.first_key_value() {
            self.close(run);
        }
        self.found.into_values().collect()
    }
}
