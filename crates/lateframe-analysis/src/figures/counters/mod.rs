//! Counters over time, by span and by frame.

mod curve;
pub(crate) mod derived;
mod frames;
pub(super) mod tally;

use std::collections::BTreeMap;

use curve::Curve;
pub(crate) use frames::FrameCounts;
use indexmap::IndexMap;
use lateframe_core::format::{SAMPLING_PROCESS, SAMPLING_THREAD};
use rustc_hash::FxBuildHasher;
use tally::Tally;
pub(crate) use tally::{CounterRow, Status};

use super::latency::Frames;
use super::spans::SpanRow;
use crate::frames::{Frame, Outcome};
use crate::model::units::printable;
use crate::model::{
    Aggregate, Counted, Counter, CounterKey, CounterMode, SourceId, Span, Subject, Tables, Time,
    TrackId,
};

/// When a timeline's finished frames ran, without those set apart, and how many there were.
type Busy = (Time, Time, u64);

/// Whose events a track's samples take in. A wider one has counted those of a narrower one too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Thread,
    Process,
    Command,
}

impl Reach {
    fn of(track: TrackId, tables: &Tables) -> Self {
        match (&*tables[track].name, tables[track].process().map(|it| &*tables[it].name)) {
            (_, Some(SAMPLING_PROCESS)) => Self::Command,
            (SAMPLING_THREAD, _) => Self::Process,
            _ => Self::Thread,
        }
    }
}

#[derive(Default)]
pub(super) struct Counters {
    /// As they first came, which is the order in which they were asked for.
    tallies: IndexMap<(Counted, CounterKey), Tally, FxBuildHasher>,
    curves: BTreeMap<(CounterKey, TrackId), Curve>,
    /// For each running counter, the reach of the samples that count.
    reaches: BTreeMap<CounterKey, Reach>,
    frames: FrameCounts,
    busy: BTreeMap<SourceId, Busy>,
}

pub(super) struct Rows {
    pub(super) sampled: Vec<CounterRow>,
    pub(super) of_frames: Vec<CounterRow>,
    pub(super) warnings: Vec<String>,
}

impl Counters {
    pub(super) fn add_sample(&mut self, counter: &Counter, tables: &Tables) {
        let key = (tables[counter.track].domain, counter.name);
        let Some(value) = counter.value.number() else { return };
        if tables.counter(key).mode == CounterMode::Delta {
            let reach = Reach::of(counter.track, tables);
            let widest = self.reaches.entry(key).or_insert(reach);
            if reach < *widest {
                return;
            }
            if std::mem::replace(widest, reach) < reach {
                self.tallies.insert((Counted::Samples, key), Tally::default());
                self.curves.retain(|(other, _), _| *other != key);
            }
            self.curves.entry((key, counter.track)).or_default().add(counter.time, value);
        }
        self.tallies.entry((Counted::Samples, key)).or_default().add(value, counter.coverage);
    }

    #[inline]
    pub(super) fn add_span(&mut self, span: &Span, tables: &Tables) {
        for measure in span.measures {
            let key = (Counted::Span(span.name), (span.domain, measure.name));
            self.tallies.entry(key).or_default().add(measure.value, measure.coverage);
        }
        self.frames.add(span, tables);
    }

    /// After the last span.
    pub(super) fn add_frame(&mut self, frame: &Frame, tables: &Tables) {
        let (false, false, Some(begin), Outcome::Finished(end)) =
            (self.tallies.is_empty(), frame.is_apart(), frame.begin, frame.outcome)
        else {
            return;
        };
        let busy = self.busy.entry(tables.timeline_of(frame.id.run)).or_insert((begin, end, 0));
        *busy = (busy.0.min(begin), busy.1.max(end), busy.2 + 1);
        for (domain, sum) in self.frames.take(frame) {
            let key = (Counted::Frames, (domain, sum.name));
            self.tallies.entry(key).or_default().add(sum.value, sum.coverage);
        }
    }

    pub(super) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        if let Subject::Counter(of, key) = *subject {
            self.tallies.entry((of, key)).or_default().absorb(statistic);
        }
    }

    pub(super) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.tallies
            .iter()
            .map(|(&(of, key), tally)| (Subject::Counter(of, key), tally.statistic()))
    }

    /// A running counter's growth for each second that was sampled, and for each frame.
    fn rates(&self, key: CounterKey, tables: &Tables) -> [Option<f64>; 2] {
        let mut by_timeline = BTreeMap::<_, Vec<_>>::new();
        for ((_, track), curve) in self.curves.range((key, TrackId(0))..=(key, TrackId(u32::MAX))) {
            by_timeline.entry(tables[tables[*track].source].timeline).or_default().push(curve);
        }
        let [mut timed, mut framed] = [[0.0; 2]; 2];
        for (timeline, curves) in by_timeline {
            let ranges = curves.iter().map(|curve| curve.time_range());
            let (first, last) =
                ranges.fold((Time::MAX, Time::MIN), |a, b| (a.0.min(b.0), a.1.max(b.1)));
            let growth = |from, to| curves.iter().map(|it| it.growth(from, to)).sum::<f64>();
            timed = [timed[0] + growth(first, last), timed[1] + last.ns_since(first) as f64 / 1e9];
            let Some(&(begin, end, frames)) = self.busy.get(&timeline) else { continue };
            // Where sampling covers only part of the frames' time, it stands for as many of them.
            let share =
                end.min(last).ns_since(begin.max(first)) as f64 / end.ns_since(begin).max(1) as f64;
            framed = [framed[0] + growth(begin, end), framed[1] + frames as f64 * share];
        }
        [timed, framed].map(|[growth, over]| derived::ratio("", growth, over))
    }

    /// Gives each of `spans` its rows.
    pub(super) fn finish(
        self,
        spans: &mut [SpanRow],
        frames: &Frames,
        duration_ns: u64,
        tables: &Tables,
    ) -> Rows {
        let (mut sampled, mut of_frames, mut of_spans) = (Vec::new(), Vec::new(), BTreeMap::new());
        let is_sifted = tables.is_sifted();
        for (&(of, key), tally) in &self.tallies {
            let mut row = tally.row(key, tables);
            match of {
                Counted::Samples => {
                    // With detail discarded, only the total is known.
                    let all =
                        [duration_ns as f64 / 1e9, (frames.count + frames.finished_apart()) as f64];
                    [row.per_second, row.per_frame] = match is_sifted {
                        true => all.map(|over| derived::ratio("", row.total?, over)),
                        false => self.rates(key, tables).map(|rate| Some(rate? * tally.scale())),
                    }
                    .map(|rate| rate.filter(|_| row.count > 0));
                    sampled.push(row);
                }
                // Stages that overlap would each count the same joules.
                Counted::Frames
                    if row.unit == "J" && self.tallies.contains_key(&(Counted::Samples, key)) => {}
                Counted::Frames => of_frames.push(row),
                Counted::Span(name) => of_spans
                    .entry((&tables[name], &tables[key.0]))
                    .or_insert_with(Vec::new)
                    .push(row),
            }
        }
        for span in spans.iter_mut().filter(|_| !self.tallies.is_empty()) {
            let own = of_spans.get(&(&*span.name, &*span.domain)).cloned();
            span.counters = own.unwrap_or_default();
            derived::extend(&mut span.counters, span.time.mean_ns);
        }
        derived::extend(&mut sampled, None);
        derived::extend(&mut of_frames, None);
        let lacking = tables.counters.iter().filter(|(key, info)| {
            info.problem.is_some() && !self.tallies.contains_key(&(Counted::Samples, **key))
        });
        sampled.extend(lacking.map(|(&key, _)| Tally::default().row(key, tables)));
        let all = sampled.iter().chain(&of_frames).chain(of_spans.values().flatten());
        Rows { warnings: warnings(all.map(|row| (&*row.name, &row.problem))), sampled, of_frames }
    }
}

/// The warnings about counters that were asked for, and could not be read.
pub(crate) fn unavailable_counters(tables: &Tables) -> Vec<String> {
    warnings(tables.counters.iter().map(|(key, info)| (&tables[key.1], &info.problem)))
}

/// One for each reason, with the counters that it holds for.
fn warnings<'a>(counters: impl Iterator<Item = (&'a str, &'a Option<String>)>) -> Vec<String> {
    let mut names = IndexMap::<_, indexmap::IndexSet<_>>::new();
    for (name, problem) in counters {
        problem.iter().for_each(|why| _ = names.entry(why).or_default().insert(name));
    }
    let sentence = |(why, names): (&String, indexmap::IndexSet<&str>)| {
        let verb = if names.len() == 1 { "is" } else { "are" };
        printable(&format!("{} {verb} unavailable: {why}", Vec::from_iter(names).join(", ")))
    };
    names.into_iter().map(sentence).collect()
}
