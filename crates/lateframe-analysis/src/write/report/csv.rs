//! The report as one table, whose first column says what each row is.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use crate::figures::{CounterRow, DeviceTime, Figures, Frames, HoleRow, Status, Summary};
use crate::model::CounterMode;
use crate::model::units::no_formula;
use crate::write::cadence;
use crate::write::explanation::labels;

/// A cell is empty where the figure does not apply, or could not be measured.
#[derive(Default, Serialize)]
struct Row<'a> {
    kind: &'static str,
    name: Cow<'a, str>,
    domain: Cow<'a, str>,
    instance: Option<u32>,
    id: Option<u64>,
    count: Option<u64>,
    total_ns: Option<u64>,
    self_ns: Option<u64>,
    min_ns: Option<u64>,
    mean_ns: Option<u64>,
    p50_ns: Option<u64>,
    p90_ns: Option<u64>,
    p99_ns: Option<u64>,
    p999_ns: Option<u64>,
    max_ns: Option<u64>,
    late: Option<u64>,
    dropped: Option<u64>,
    deadline_ns: Option<u64>,
    throughput_hz: Option<f64>,
    utilisation: Option<f64>,
    min: Option<f64>,
    mean: Option<f64>,
    max: Option<f64>,
    n_calls: Option<u64>,
    mean_ms: Option<f64>,
    n_calls_per_ts: Option<f64>,
    mean_ms_per_ts: Option<f64>,
    ms_per_ts: Option<f64>,
    span: Cow<'a, str>,
    unit: Cow<'a, str>,
    mode: Option<CounterMode>,
    status: Option<Status>,
    coverage: Option<f64>,
    total: Option<f64>,
    per_second: Option<f64>,
    per_frame: Option<f64>,
    unfinished: Option<u64>,
    late_dropped: Option<u64>,
    late_unfinished: Option<u64>,
    outcome: &'static str,
    from_ns: Option<u64>,
    to_ns: Option<u64>,
    run: Cow<'a, str>,
    cancelled: Option<u64>,
    late_cancelled: Option<u64>,
    freezes: Option<u64>,
    late_wake_ups: Option<u64>,
    skipped_periods: Option<u64>,
    missing_ids: Option<u64>,
}

impl<'a> Row<'a> {
    fn new(kind: &'static str, name: &'a str, count: Option<u64>) -> Self {
        Self { kind, name: no_formula(name), count, ..Self::default() }
    }

    fn times(self, summary: Summary) -> Self {
        let Summary { min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns, .. } = summary;
        Self { min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns, ..self }
    }

    fn total(self, domain: &'a str, total_ns: u64) -> Self {
        Self { domain: no_formula(domain), total_ns: Some(total_ns), ..self }
    }

    fn counter(kind: &'static str, span: &'a str, row: &'a CounterRow) -> Self {
        let CounterRow {
            mode, status, coverage, min, mean, max, total, per_second, per_frame, ..
        } = *row;
        let [span, unit, domain] = [span, &row.unit, &row.domain].map(no_formula);
        let (mode, status, coverage) = (Some(mode), Some(status), Some(coverage));
        let named = Self::new(kind, &row.name, Some(row.count));
        Self {
            domain,
            span,
            unit,
            mode,
            status,
            coverage,
            min,
            mean,
            max,
            total,
            per_second,
            per_frame,
            ..named
        }
    }

    fn intervals(name: &'a str, instance: Option<u32>, frames: &Frames) -> Self {
        let [freezes, late_wake_ups, skipped_periods, missing_ids] =
            frames.cadence.counts().map(|it| it.2);
        let row = Self::new("interval", name, frames.interval.count).times(frames.interval.time);
        Self { instance, freezes, late_wake_ups, skipped_periods, missing_ids, ..row }
    }

    fn hole(hole: &'a HoleRow) -> Self {
        Self {
            kind: "hole",
            name: no_formula(&cadence::cause(hole)).into_owned().into(),
            run: no_formula(&hole.run),
            instance: Some(hole.instance),
            id: Some(hole.id),
            total_ns: Some(hole.ns),
            from_ns: Some(hole.start_ns),
            outcome: cadence::kind(hole),
            skipped_periods: Some(hole.skipped_periods),
            missing_ids: hole.missing_ids,
            ..Self::default()
        }
    }

    fn frames(kind: &'static str, name: &'a str, frames: &Frames) -> Self {
        let Frames { count, late, dropped, deadline_ns, throughput_hz, latency, .. } = *frames;
        let row = Self::new(kind, name, Some(count)).times(latency);
        let [unfinished, late_dropped, late_unfinished] =
            [frames.unfinished, frames.late_dropped, frames.late_unfinished].map(Some);
        Self {
            late,
            dropped: Some(dropped),
            cancelled: Some(frames.cancelled),
            late_cancelled: Some(frames.late_cancelled),
            unfinished,
            late_dropped,
            late_unfinished,
            deadline_ns,
            throughput_hz,
            ..row
        }
    }
}

/// Writes each row as it comes, and keeps the first failure.
struct Rows<W: Write> {
    table: csv::Writer<W>,
    result: io::Result<()>,
}

impl<W: Write> Rows<W> {
    fn push(&mut self, row: Row) {
        if self.result.is_ok() {
            // The conversion that the library offers would hide a broken pipe.
            self.result = self.table.serialize(row).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(cause) => cause,
                other => io::Error::other(format!("{other:?}")),
            });
        }
    }

    fn extend<'a>(&mut self, rows: impl Iterator<Item = Row<'a>>) {
        rows.for_each(|row| self.push(row));
    }
}

pub(super) fn write(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let mut rows = Rows { table: csv::Writer::from_writer(out), result: Ok(()) };
    rows.push(Row::frames("frames", "", &report.frames));
    let warmup = &report.frames.warmup;
    let row = Row::new("warmup", "", Some(warmup.count)).times(warmup.latency);
    rows.push(Row { dropped: Some(warmup.dropped), ..row });
    let Frames { sampled, held_up, .. } = &report.frames;
    if sampled.count + sampled.dropped > 0 {
        let row = Row::new("sampled", "", Some(sampled.count)).times(sampled.latency);
        rows.push(Row { dropped: Some(sampled.dropped), ..row });
        rows.push(Row::new("held_up", "", Some(held_up.count)).times(held_up.latency));
    }
    let overhang = &report.frames.overhang;
    rows.push(Row::new("overhang", "", Some(overhang.count)).times(overhang.time));
    if let DeviceTime { count: count @ 1.., time, utilisation } = report.frames.device {
        rows.push(Row { utilisation, ..Row::new("device", "", Some(count)).times(time) });
    }
    for run in &report.runs {
        rows.push(Row {
            instance: Some(run.instance),
            ..Row::frames("run", &run.name, &run.frames)
        });
    }
    rows.extend(
        report.runs.iter().map(|run| Row::intervals(&run.name, Some(run.instance), &run.frames)),
    );
    rows.extend(report.holes.iter().map(Row::hole));
    for row in &report.milestones {
        for (kind, legs) in
            ["milestone_first", "milestone_gap"].into_iter().zip([&row.first, &row.gap])
        {
            let (run, instance, late, deadline_ns) =
                (no_formula(&row.run), Some(row.instance), legs.late, legs.deadline_ns);
            rows.push(Row {
                run,
                instance,
                late,
                deadline_ns,
                ..Row::new(kind, &row.name, Some(legs.count)).times(legs.time)
            });
        }
    }
    if let Some(all) = &report.groups {
        for group in &all.groups {
            let value = group
                .value
                .as_str()
                .map_or_else(|| group.value.to_string(), |it| no_formula(it).into());
            let name = if group.value.is_null() { String::new() } else { value };
            rows.push(Row { name: name.into(), ..Row::frames("group", "", &group.frames) });
        }
        rows.extend(
            all.other_groups.iter().map(|rest| Row::frames("other_groups", "", &rest.frames)),
        );
    }
    for frame in &report.worst_frames {
        let (instance, id, deadline_ns) = (Some(frame.instance), Some(frame.id), frame.deadline_ns);
        let row = Row::new("worst_frame", &frame.run, None).total("", frame.latency_ns);
        rows.push(Row { instance, id, deadline_ns, outcome: frame.outcome, ..row });
    }
    for stage in &report.stages {
        let run = || no_formula(stage.run.as_deref().unwrap_or_default());
        let row = |kind, count, ns| Row {
            run: run(),
            ..Row::new(kind, &stage.name, Some(count)).total(&stage.domain, ns)
        };
        rows.push(row("stage", stage.count, stage.total_ns).times(stage.time));
        rows.push(row("wait", stage.wait.count, stage.wait.total_ns).times(stage.wait.time));
        rows.extend(stage.batches.iter().map(|it| {
            let [min, max] = [it.size.min, it.size.max].map(|size| size.map(|it| it as f64));
            Row {
                min,
                mean: Some(it.size.mean),
                max,
                total_ns: None,
                ..row("batch", it.count, 0).times(it.fill)
            }
        }));
    }
    for span in &report.spans {
        let row = Row::new("span", &span.name, Some(span.count)).total(&span.domain, span.total_ns);
        rows.push(Row { self_ns: Some(span.self_ns), ..row.times(span.time) });
    }
    for it in &report.tags {
        rows.push(Row {
            id: Some(it.number.into()),
            n_calls: Some(it.n_calls),
            mean_ms: it.mean_ms,
            n_calls_per_ts: Some(it.n_calls_per_ts),
            mean_ms_per_ts: Some(it.mean_ms_per_ts),
            ms_per_ts: Some(it.ms_per_ts),
            ..Row::new("tag", &it.tag, None)
        });
    }
    for it in &report.operators {
        rows.push(Row::new("operator", &it.name, Some(it.count)).total(&it.domain, it.total_ns));
    }
    for domain in &report.domains {
        let row = |kind, name, spans, busy_ns, utilisation| Row {
            utilisation,
            ..Row::new(kind, name, Some(spans)).total(&domain.name, busy_ns)
        };
        rows.push(row("domain", &domain.name, domain.spans, domain.busy_ns, domain.utilisation));
        for track in &domain.tracks {
            let row = row("track", &track.name, track.spans, track.busy_ns, track.utilisation);
            rows.push(Row { id: track.thread, ..row });
        }
    }
    rows.extend(report.counters.iter().map(|row| Row::counter("counter", "", row)));
    rows.extend(report.frame_counters.iter().map(|row| Row::counter("frame_counter", "", row)));
    for span in &report.spans {
        rows.extend(span.counters.iter().map(|row| Row::counter("span_counter", &span.name, row)));
    }
    rows.extend(report.markers.iter().map(|it| Row::new("marker", &it.name, Some(it.count))));

    for cause in &report.causes {
        let label = no_formula(&labels::cause(cause)).into_owned().into();
        let (late, dropped, max_ns) =
            (Some(cause.late), Some(cause.dropped), cause.worst_latency_ns);
        rows.push(Row {
            kind: "cause",
            name: label,
            late,
            dropped,
            late_dropped: Some(cause.late_dropped),
            max_ns,
            ..Row::default()
        });
    }
    rows.extend(report.causes_not_kept.iter().map(|it| Row {
        late: Some(it.late),
        dropped: Some(it.dropped),
        ..Row::new("cause", labels::NOT_KEPT, None)
    }));

    let health = &report.health;
    rows.push(Row::new("health", "events", Some(health.events)));
    rows.push(Row::new("health", "discarded_events", Some(health.discarded_events)));
    rows.push(Row::new("health", "lost_events", health.lost_events));
    rows.push(Row::new("health", "unfinished_spans", Some(health.unfinished_spans)));
    rows.extend(
        health.cost.iter().map(|it| Row::new("health", "cost", None).total("", it.events_ns)),
    );
    rows.extend(health.losses.iter().map(|loss| Row {
        domain: no_formula(loss.domain.as_deref().unwrap_or_default()),
        id: loss.pid.map(u64::from),
        outcome: loss.kind.word(),
        from_ns: loss.from_ns,
        to_ns: loss.to_ns,
        ..Row::new("loss", loss.track.as_deref().unwrap_or_default(), loss.events)
    }));
    rows.extend(health.clocks.iter().map(|clock| Row {
        max_ns: clock.error_ns,
        ..Row::new(
            "clock",
            if clock.source == "firmware" { &clock.domain } else { clock.source },
            None,
        )
    }));
    rows.extend(health.warnings.iter().map(|warning| Row::new("warning", warning, None)));

    rows.result?;
    rows.table.flush()
}
