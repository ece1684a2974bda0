//! The figures of one trace that are compared, each with the values that it came from.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::series::{AllSeries, Series, is_sifted};
use crate::analyse::{Frames, Outline, Summary, Survey};
use crate::model::Tables;
use crate::model::units::run_label;

pub(super) enum Evidence {
    /// The values in time order, and the share of them that are below the figure.
    Percentile(Rc<[u64]>, f64),
    Rate(Vec<bool>),
}

pub(super) struct Reading {
    pub(super) value: f64,
    pub(super) count: u64,
    pub(super) evidence: Evidence,
}

/// By name, domain and figure.
pub(super) type Readings = IndexMap<(String, Option<String>, &'static str), Reading>;

fn percentile(values: &Rc<[u64]>, ns: Option<u64>, share: f64, count: u64) -> Option<Reading> {
    Some(Reading {
        value: ns? as f64,
        count,
        evidence: Evidence::Percentile(values.clone(), share),
    })
}

pub(super) fn frame_readings(
    survey: &Survey,
    tables: &Tables,
    by_run: bool,
    has_one_deadline: bool,
) -> Readings {
    let order = if is_sifted(tables) { Vec::new() } else { survey.outlines.in_time_order(tables) };
    let ended = order
        .iter()
        .map(|&frame| &survey.outlines[frame])
        .filter(|it| it.latency_ns().is_some() || it.is_dropped());
    let mut of_run = BTreeMap::<_, Vec<_>>::new();
    ended
        .clone()
        .filter(|_| by_run)
        .for_each(|frame| of_run.entry(frame.id.run).or_default().push(frame));

    let mut readings = Readings::new();
    let mut add = |name: String, frames: &Frames, outlines: &[&Outline]| {
        let (count, dropped, latency) = (frames.measured(), frames.dropped, frames.latency);
        let latencies = outlines.iter().filter_map(|frame| frame.latency_ns()).collect();
        let rate = |found: u64, is_hit: &dyn Fn(&Outline) -> bool| {
            let (all, hits) =
                (frames.decided(), outlines.iter().map(|frame| is_hit(frame)).collect());
            (all > 0).then(|| Reading {
                value: found as f64 / all as f64,
                count: all,
                evidence: Evidence::Rate(hits),
            })
        };
        let is_missed = |frame: &Outline| frame.is_dropped() || frame.is_late;
        let all = [
            ("p50_ns", percentile(&latencies, latency.p50_ns, 0.5, count)),
            ("p90_ns", percentile(&latencies, latency.p90_ns, 0.9, count)),
            ("p99_ns", percentile(&latencies, latency.p99_ns, 0.99, count)),
            (
                "miss_rate",
                frames
                    .missed()
                    .filter(|_| has_one_deadline)
                    .and_then(|missed| rate(missed, &is_missed)),
            ),
            ("drop_rate", rate(dropped, &Outline::is_dropped)),
        ];
        readings.extend(
            all.into_iter()
                .filter_map(|(figure, reading)| Some(((name.clone(), None, figure), reading?))),
        );
    };
    add(String::new(), &survey.figures.frames, &ended.collect::<Vec<_>>());
    for run in survey.figures.runs.iter().filter(|_| by_run) {
        add(
            run_label(&run.name, run.instance),
            &run.frames,
            &of_run.remove(&run.id).unwrap_or_default(),
        );
    }
    readings
}

/// Those of stages, and of the other spans.
pub(super) fn span_readings(survey: &Survey, series: &AllSeries, tables: &Tables) -> [Readings; 2] {
    let stage_series: BTreeMap<_, _> = series
        .stages
        .iter()
        .map(|(&(name, domain), it)| ((&tables[name], &tables[domain]), it))
        .collect();
    let span_series: BTreeMap<_, _> = series
        .spans
        .iter()
        .map(|(&(name, domain), it)| ((&tables[name], &tables[domain]), it))
        .collect();
    let values =
        |series: Option<&Series>| series.map(Series::in_time_order).unwrap_or_default().into();
    let add = |readings: &mut Readings,
               (name, domain): (&str, &str),
               figure,
               reading: Option<Reading>| {
        readings
            .extend(reading.map(|reading| ((name.into(), Some(domain.into()), figure), reading)));
    };
    let (mut stages, mut spans) = (Readings::new(), Readings::new());
    for row in &survey.figures.stages {
        let (key, Summary { p50_ns, p90_ns, p99_ns, .. }) = ((&*row.name, &*row.domain), row.time);
        let [times, waits] = [0, 1].map(|at| values(stage_series.get(&key).map(|both| &both[at])));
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
    for row in &survey.figures.spans {
        let key = (&*row.name, &*row.domain);
        if !stages.contains_key(&(row.name.clone(), Some(row.domain.clone()), "p50_ns")) {
            let times = values(span_series.get(&key).copied());
            add(&mut spans, key, "p50_ns", percentile(&times, row.time.p50_ns, 0.5, row.count));
            add(&mut spans, key, "p90_ns", percentile(&times, row.time.p90_ns, 0.9, row.count));
        }
    }
    [stages, spans]
}
