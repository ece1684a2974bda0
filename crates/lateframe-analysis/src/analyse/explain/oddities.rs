//! Finds the counters that differ in a frame from their values in on-time frames.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use super::ledger::Origin;
use crate::analyse::counters::derived::{RATIOS, ratio};
use crate::analyse::{FrameNo, Outlines};
use crate::model::{
    Counter, CounterKey, CounterMode, NameId, Periods, RunId, SourceId, Span, Tables, Time, TrackId,
};

/// Counters over time beyond this many are not looked at, which keeps the work linear.
const MOST_SERIES: usize = 64;
/// A counter needs this many on-time frames to have a usual range.
const LEAST_FRAMES: usize = 5;
/// A count that differs by less than this many events is no news.
const LEAST_EVENTS: f64 = 10.0;
const MOST_SHOWN: usize = 8;

/// `docs/explain.md` describes each field.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Oddity<'a> {
    pub(crate) name: &'a str,
    pub(crate) span: Option<&'a str>,
    pub(crate) unit: &'a str,
    pub(crate) value: f64,
    pub(crate) typical: f64,
    /// The values are for each second.
    pub(crate) is_rate: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum What {
    /// By its place among the series.
    Sampled(usize),
    Counted {
        stage: NameId,
        span: NameId,
        counter: CounterKey,
    },
    /// By its place in `RATIOS`.
    Derived {
        stage: NameId,
        span: NameId,
        ratio: usize,
    },
}

/// One track's samples of one counter, around the frames that matter.
#[derive(Default)]
struct Series {
    /// Each with the time of the one before it.
    samples: Vec<(Time, Time, f64)>,
    last: Option<(Time, Time, f64)>,
}

#[derive(Default)]
pub(super) struct Oddities {
    series: IndexMap<(TrackId, NameId), Series, FxBuildHasher>,
    /// The sum and the number of each frame's readings.
    counted: FxHashMap<FrameNo, Vec<(What, f64, u32)>>,
    /// The quartiles in on-time frames.
    usual: FxHashMap<(RunId, What), [f64; 3]>,
}

impl Oddities {
    pub(super) fn add_sample(&mut self, counter: &Counter, windows: &Periods) {
        let key = (counter.track, counter.name);
        let has_room = self.series.len() < MOST_SERIES || self.series.contains_key(&key);
        let Some(value) = counter.value.number().filter(|_| has_room) else { return };
        let series = self.series.entry(key).or_default();
        let since = series.last.map_or(counter.time, |last| last.1);
        let earlier = series.last.replace((since, counter.time, value));
        if windows.touches(since, counter.time) && counter.coverage > 0.0 {
            let kept = series.samples.last().copied();
            series
                .samples
                .extend(earlier.filter(|&it| Some(it) != kept).into_iter().chain(series.last));
        }
    }

    #[inline]
    pub(super) fn add_span(&mut self, span: &Span, frame: FrameNo, tables: &Tables) {
        if span.measures.is_empty() {
            return;
        }
        let (stage, sums) =
            (span.stage.unwrap_or(span.name), self.counted.entry(frame).or_default());
        let mut add = |what, value| match sums.iter_mut().find(|it| it.0 == what) {
            Some(sum) => *sum = (what, sum.1 + value, sum.2 + 1),
            None => sums.push((what, value, 1)),
        };
        let known = span.measures.iter().filter(|measure| measure.coverage > 0.0);
        for measure in known.clone() {
            let counter = (span.domain, measure.name);
            // CPU time is told already.
            if &tables[measure.name] != "task-clock" {
                add(What::Counted { stage, span: span.name, counter }, measure.value);
            }
        }
        let named = |name| known.clone().find(|it| &tables[it.name] == name).map(|it| it.value);
        for (at, &[_, unit, above, below]) in RATIOS.iter().enumerate() {
            let value = named(above).zip(named(below)).and_then(|(a, b)| ratio(unit, a, b));
            value.inspect(|&value| add(What::Derived { stage, span: span.name, ratio: at }, value));
        }
    }

    /// After the last event. `sample` has on-time frames only.
    pub(super) fn learn(
        &mut self,
        sample: impl Iterator<Item = FrameNo>,
        frames: &Outlines,
        tables: &Tables,
    ) {
        for series in self.series.values_mut() {
            let kept = series.samples.last().copied();
            series.samples.extend(series.last.filter(|&last| Some(last) != kept));
        }
        let mut values = FxHashMap::<_, Vec<f64>>::default();
        for frame in sample {
            for (what, value) in self.values(frame, frames, tables) {
                values.entry((frames[frame].id.run, what)).or_default().push(value);
            }
        }
        let quartiles = |(key, mut values): (_, Vec<f64>)| {
            values.sort_by(f64::total_cmp);
            (key, [1, 2, 3].map(|quarter| values[(values.len() - 1) * quarter / 4]))
        };
        self.usual =
            values.into_iter().filter(|it| it.1.len() >= LEAST_FRAMES).map(quartiles).collect();
    }

    fn values(
        &self,
        frame: FrameNo,
        frames: &Outlines,
        tables: &Tables,
    ) -> impl Iterator<Item = (What, f64)> {
        let outline = frames[frame];
        let timeline: SourceId = tables.timeline_of(outline.id.run);
        let sampled =
            self.series.iter().enumerate().filter_map(move |(at, (&(track, name), series))| {
                let track =
                    Some(&tables[track]).filter(|it| tables[it.source].timeline == timeline)?;
                let mode = tables.counter((track.domain, name)).mode;
                Some((What::Sampled(at), series.during(outline.begin, outline.end, mode)?))
            });
        let counted = self.counted.get(&frame).into_iter().flatten().map(|&(what, sum, count)| {
            let adds_up = matches!(what, What::Counted { counter, .. } if tables.counter(counter).mode == CounterMode::Delta);
            (what, if adds_up { sum } else { sum / f64::from(count) })
        });
        sampled.chain(counted)
    }

    /// Those of the frame where the delay arose, and of its spans only those in that stage. Levels
    /// and ratios come first, since a count grows with any span that runs long.
    pub(super) fn of<'a>(
        &self,
        cause: &Origin,
        frames: &Outlines,
        tables: &'a Tables,
    ) -> Vec<Oddity<'a>> {
        let mut found = Vec::new();
        for (what, value) in self.values(cause.frame, frames, tables) {
            let Some(&[low, typical, high]) = self.usual.get(&(frames[cause.frame].id.run, what))
            else {
                continue;
            };
            let of_counter = |key: CounterKey| {
                (&tables[key.1], tables.counter(key).unit.as_str(), tables.counter(key).mode)
            };
            let ((name, unit, mode), span) = match what {
                What::Counted { stage, .. } | What::Derived { stage, .. }
                    if Some(stage) != cause.class.stage =>
                {
                    continue;
                }
                What::Counted { span, counter, .. } => (of_counter(counter), Some(&tables[span])),
                What::Derived { span, ratio, .. } => (
                    (RATIOS[ratio][0], RATIOS[ratio][1], CounterMode::Derived),
                    Some(&tables[span]),
                ),
                What::Sampled(at) => {
                    let Some((&(track, name), _)) = self.series.get_index(at) else { continue };
                    (of_counter((tables[track].domain, name)), None)
                }
            };
            let (is_count, change) = (mode == CounterMode::Delta, (value - typical).abs());
            let is_rate = is_count && span.is_none();
            let seconds = if is_rate { frames[cause.frame].age_ns() as f64 / 1e9 } else { 1.0 };
            // Tukey's outer fences, as for frames.
            let is_usual = (low - 3.0 * (high - low)..=high + 3.0 * (high - low)).contains(&value);
            let is_small = change <= typical.abs() / 10.0
                || is_count && unit.is_empty() && change * seconds < LEAST_EVENTS;
            if !is_usual && !is_small {
                let size = change / value.abs().max(typical.abs());
                found.push((is_count, -size, Oddity { name, span, unit, value, typical, is_rate }));
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        found.into_iter().take(MOST_SHOWN).map(|it| it.2).collect()
    }
}

impl Series {
    /// A running counter's rate. For a level, the mean of the samples then, or else the last before.
    fn during(&self, begin: Time, end: Time, mode: CounterMode) -> Option<f64> {
        // So many stand for a frame however long it is.
        const MOST: usize = 32;
        let first = self.samples.partition_point(|it| it.1 < begin);
        let len = match mode {
            CounterMode::Raw => self.samples[first..].partition_point(|it| it.1 <= end),
            _ => self.samples[first..].partition_point(|it| it.0 < end),
        };
        let within = self.samples[first..][..len].iter().step_by(len.div_ceil(MOST).max(1));
        let weight = |it: &(Time, Time, f64)| match mode {
            CounterMode::Delta => it.1.ns_since(it.0) as f64 / 1e9,
            _ => 1.0,
        };
        let (sum, over) =
            within.fold((0.0, 0.0), |(sum, over), it| (sum + it.2, over + weight(it)));
        let before = self.samples[..first].last().filter(|_| mode == CounterMode::Raw);
        ratio("", sum, over).or(before.map(|it| it.2))
    }
}
