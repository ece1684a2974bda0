//! The figures of one trace that are compared, each with the values that it came from.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use indexmap::IndexMap;

use super::hits::Hits;
use super::sample::{Kept, Sample};
use super::series::{AllSeries, Series, is_sifted};
use crate::Error;
use crate::figures::{Distribution, FirstPass, Frames, Summary};
use crate::frames::FrameSummary;
use crate::model::units::run_label;
use crate::model::{Tables, Time};

pub(super) enum Evidence {
    /// With the share of the values that are below the figure.
    Percentile(Rc<Sample>, f64),
    Rate(Hits),
}

pub(super) struct Reading {
    pub(super) value: f64,
    pub(super) count: u64,
    pub(super) evidence: Evidence,
}

/// The fields that a change has of the same names.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub(super) name: String,
    pub(super) run: Option<String>,
    pub(super) domain: Option<String>,
    pub(super) figure: &'static str,
}

pub(super) type Readings = IndexMap<Key, Reading>;

fn percentile(values: &Rc<Sample>, ns: Option<u64>, share: f64, count: u64) -> Option<Reading> {
    Some(Reading {
        value: ns? as f64,
        count,
        evidence: Evidence::Percentile(values.clone(), share),
    })
}

/// The first and last time of a trace that kept only some frames.
fn sifted_period(pass: &FirstPass, tables: &Tables) -> Option<(Time, Time)> {
    is_sifted(tables).then_some(pass.time_range)
}

/// `series` has the values whose detail is in the trace, and `all` has every value.
fn sample(series: Option<&Series>, all: &Distribution, sifted: Option<(Time, Time)>) -> Rc<Sample> {
    let none = Series::default();
    let series = series.unwrap_or(&none);
    Rc::new(match sifted {
        Some(period) => Sample::sifted(all, series, period),
        None => Sample::in_order(series.in_time_order()),
    })
}

/// Of the frames whose fate is known.
enum Outcomes {
    /// As they began.
    Whole { latencies: Vec<u64>, missed: Vec<bool>, dropped: Vec<bool> },
    /// The series of misses and of drops have a 1 for each.
    Sifted { latencies: Series, missed: Series, dropped: Series, period: (Time, Time) },
}

impl Outcomes {
    fn new(sifted: Option<(Time, Time)>) -> Self {
        match sifted {
            Some(period) => {
                let (latencies, missed, dropped) = Default::default();
                Self::Sifted { latencies, missed, dropped, period }
            }
            None => Self::Whole { latencies: Vec::new(), missed: Vec::new(), dropped: Vec::new() },
        }
    }

    fn add(&mut self, frame: &FrameSummary) {
        let is_missed = frame.is_dropped() || frame.is_late;
        match self {
            Self::Whole { latencies, missed, dropped } => {
                latencies.extend(frame.latency_ns());
                missed.push(is_missed);
                dropped.push(frame.is_dropped());
            }
            Self::Sifted { latencies, missed, dropped, .. } => {
                frame.latency_ns().inspect(|&ns| latencies.add(frame.begin, ns));
                is_missed.then(|| missed.add(frame.begin, 1));
                frame.is_dropped().then(|| dropped.add(frame.begin, 1));
            }
        }
    }

    /// Their latencies, misses and drops.
    fn finish(self, frames: &Frames) -> (Rc<Sample>, Hits, Hits) {
        match self {
            Self::Whole { latencies, missed, dropped } => {
                (Sample::in_order(latencies).into(), Hits::InOrder(missed), Hits::InOrder(dropped))
            }
            Self::Sifted { latencies, missed, dropped, period } => {
                let all = frames.decided();
                let hits = |kept: &Series, found: u64| {
                    Kept::of(kept, period).above(0, found as f64 / all.max(1) as f64, all)
                };
                (
                    sample(Some(&latencies), &frames.times.latencies, Some(period)),
                    hits(&missed, frames.missed().unwrap_or(0)),
                    hits(&dropped, frames.dropped),
                )
            }
        }
    }
}

pub(super) fn frame_readings(
    pass: &FirstPass,
    tables: &Tables,
    by_run: bool,
    has_one_deadline: bool,
) -> Result<Readings, Error> {
    let none = || Outcomes::new(sifted_period(pass, tables));
    let (mut of_all, mut of_run) = (none(), BTreeMap::new());
    pass.summaries.for_each(|frame| {
        if frame.is_chosen(tables) && (frame.latency_ns().is_some() || frame.is_dropped()) {
            of_all.add(&frame);
            by_run.then(|| {
                of_run.entry(tables[frame.id.run].service).or_insert_with(none).add(&frame)
            });
        }
    })?;

    let mut readings = Readings::new();
    let mut add = |name: String, frames: &Frames, outcomes: Outcomes| {
        let (count, dropped, latency) = (frames.measured(), frames.dropped, frames.latency);
        let ((latencies, misses, drops), all) = (outcomes.finish(frames), frames.decided());
        let rate = |found: u64, hits: Hits| {
            (all > 0).then(|| Reading {
                value: found as f64 / all as f64,
                count: all,
                evidence: Evidence::Rate(hits),
            })
        };
        let all = [
            ("p50_ns", percentile(&latencies, latency.p50_ns, 0.5, count)),
            ("p90_ns", percentile(&latencies, latency.p90_ns, 0.9, count)),
            ("p99_ns", percentile(&latencies, latency.p99_ns, 0.99, count)),
            (
                "miss_rate",
                frames
                    .missed()
                    .filter(|_| has_one_deadline)
                    .and_then(|missed| rate(missed, misses)),
            ),
            ("drop_rate", rate(dropped, drops)),
        ];
        readings.extend(all.into_iter().filter_map(|(figure, reading)| {
            Some((Key { name: name.clone(), run: None, domain: None, figure }, reading?))
        }));
    };
    add(String::new(), &pass.figures.frames, of_all);
    for run in pass.figures.runs.iter().filter(|_| by_run) {
        add(
            run_label(&run.name, run.instance),
            &run.frames,
            of_run.remove(&run.id).unwrap_or_else(none),
        );
    }
    Ok(readings)
}

pub(super) fn milestone_readings(
    pass: &FirstPass,
    series: &AllSeries,
    tables: &Tables,
    by_run: bool,
    has_one_deadline: bool,
) -> Readings {
    const FIGURES: [[&str; 4]; 2] = [
        ["first_p50_ns", "first_p90_ns", "first_p99_ns", "first_miss_rate"],
        ["gap_p50_ns", "gap_p90_ns", "gap_p99_ns", "gap_miss_rate"],
    ];
    let mut readings = Readings::new();
    for row in &pass.figures.milestones {
        for ((kind, legs), figures) in row.legs().into_iter().zip(FIGURES) {
            let values =
                sample(series.legs.get(&(row.key, kind)), &legs.times, sifted_period(pass, tables));
            let times =
                [(legs.time.p50_ns, 0.5), (legs.time.p90_ns, 0.9), (legs.time.p99_ns, 0.99)];
            let times = times.map(|(ns, share)| percentile(&values, ns, share, legs.count));
            let judged =
                legs.late.zip(legs.deadline_ns).filter(|_| has_one_deadline && legs.count > 0);
            let misses = judged.map(|(late, deadline_ns)| {
                let value = late as f64 / legs.count as f64;
                Reading {
                    value,
                    count: legs.count,
                    evidence: Evidence::Rate(values.above(deadline_ns, value)),
                }
            });
            for (figure, reading) in figures.into_iter().zip(times.into_iter().chain([misses])) {
                let key = Key {
                    name: row.name.clone(),
                    run: by_run.then(|| run_label(&row.run, row.instance)),
                    domain: None,
                    figure,
                };
                readings.extend(reading.map(|it| (key, it)));
            }
        }
    }
    readings
}

/// Those of stages, for each name of run if `by_name`, and of the other spans.
pub(super) fn span_readings(
    pass: &FirstPass,
    series: &AllSeries,
    tables: &Tables,
    by_name: bool,
) -> [Readings; 2] {
    let stage_series: BTreeMap<_, _> = series
        .stages
        .iter()
        .map(|(&(run, name, domain), it)| ((run, &tables[name], &tables[domain]), it))
        .collect();
    let span_series: BTreeMap<_, _> = series
        .spans
        .iter()
        .map(|(&(name, domain), it)| ((&tables[name], &tables[domain]), it))
        .collect();
    let sifted = sifted_period(pass, tables);
    let add = |readings: &mut Readings,
               (run, name, domain): (Option<&str>, &str, &str),
               figure,
               reading: Option<Reading>| {
        let key = Key {
            name: name.into(),
            run: run.map(Into::into),
            domain: Some(domain.into()),
            figure,
        };
        readings.extend(reading.map(|reading| (key, reading)));
    };
    let (mut stages, mut spans) = (Readings::new(), Readings::new());
    let rows = if by_name { &pass.figures.stages } else { pass.figures.pooled_stages() };
    for row in rows {
        let (key, Summary { p50_ns, p90_ns, p99_ns, .. }) =
            ((row.run.as_deref().filter(|_| by_name), &*row.name, &*row.domain), row.time);
        let [times, waits] = [(0, &row.times), (1, &row.wait.times)]
            .map(|(at, all)| sample(stage_series.get(&key).map(|both| &both[at]), all, sifted));
        add(&mut stages, key, "p50_ns", percentile(&times, p50_ns, 0.5, row.count));
        add(&mut stages, key, "p90_ns", percentile(&times, p90_ns, 0.9, row.count));
        add(&mut stages, key, "p99_ns", percentile(&times, p99_ns, 0.99, row.count));
        add(
            &mut stages,
            key,
            "wait_p50_ns",
            percentile(&waits, row.wait.time.p50_ns, 0.5, row.wait.count),
        );
    }
    let of_stages: BTreeSet<_> = rows.iter().map(|row| (&row.name, &row.domain)).collect();
    for row in &pass.figures.spans {
        let key = (None, &*row.name, &*row.domain);
        if !of_stages.contains(&(&row.name, &row.domain)) {
            let times = sample(span_series.get(&(key.1, key.2)).copied(), &row.times, sifted);
            add(&mut spans, key, "p50_ns", percentile(&times, row.time.p50_ns, 0.5, row.count));
            add(&mut spans, key, "p90_ns", percentile(&times, row.time.p90_ns, 0.9, row.count));
        }
    }
    [stages, spans]
}
