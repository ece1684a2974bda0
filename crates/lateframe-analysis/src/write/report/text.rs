//! The report for a terminal: frames first, then where their time went, the recording's health, and
//! last why frames were late.

use std::io::{self, Write};

use bytesize::ByteSize;
use rustc_hash::FxHashMap;

use indexmap::IndexMap;

use super::{headline, serving, shape};
use crate::figures::{Figures, Frames, SpanRow, WorstFrame};
use crate::model::Health;
use crate::model::units::{count, duration, number, percent, run_label, three_digits};
use crate::write::explanation::causes_table;

use crate::write::table::{Table, line, paragraph};
use crate::write::{cadence, losses};

/// A long table shows this many rows. JSON and CSV have them all.
pub(super) const ROWS: usize = 20;
const FEW_ROWS: usize = 5;

pub(super) fn write(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    headline::write(report, false, out)?;
    shape::write(report, false, out)?;
    latency(report, out)?;
    cadence::runs_table(report, ROWS, out)?;
    cadence::holes_table(report.holes.iter(), FEW_ROWS, out)?;
    serving::milestones(report, out)?;
    serving::groups(report, out)?;
    worst_frames(report, out)?;
    stages(report, out)?;
    serving::batches(report, out)?;
    threads(report, out)?;
    tags(report, out)?;
    operators(report, out)?;
    spans(report, out)?;
    domains(report, out)?;
    super::counters::write(report, out)?;
    markers(report, out)?;
    writeln!(out, "\nHealth")?;
    health(report).iter().try_for_each(|text| line(out, &format!("  {text}")))?;
    lost_events(&report.health, out)?;
    let title =
        if report.frames.late.is_some() { "<Causes of late frames" } else { "<Causes of outliers" };
    causes_table(
        title,
        (&report.causes, report.causes_not_kept),
        FEW_ROWS,
        report.runs.len() > 1,
        out,
    )?;
    if !report.causes.is_empty() {
        line(out, "  `lateframe explain` tells each frame's story.")?;
    }
    Ok(())
}

pub(super) fn write_brief(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    headline::write(report, true, out)?;
    shape::write(report, true, out)?;
    line(out, &events(&report.health))
}

pub(super) fn time(ns: Option<u64>) -> String {
    ns.map_or("-".into(), duration)
}

/// Empty where there is only one, so that the column is left out.
fn domain(report: &Figures, name: &str) -> String {
    if report.spans.iter().any(|row| row.domain != report.spans[0].domain) {
        name.into()
    } else {
        String::new()
    }
}

fn latency(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let headings =
        ["<Latency", "frames", "late", "min", "mean", "p50", "p90", "p99", "p99.9", "max"];
    let mut table = Table::new(&headings);
    let mut row = |name: &str, frames: &Frames| {
        let counts = [number(frames.measured()), frames.late.map_or("-".into(), number)];
        table.row(name, counts.into_iter().chain(frames.latency.columns().map(time)));
    };
    if report.runs.len() > 1 && !report.has_unlike_runs() {
        row("all runs", &report.frames);
    }
    for run in report.runs.iter().take(ROWS) {
        row(&run_label(&run.name, run.instance), &run.frames);
    }
    let Frames { warmup, sampled, held_up, overhang, device, .. } = &report.frames;
    let apart = [
        ("warm-up", warmup.count, warmup.latency),
        ("sampled", sampled.count, sampled.latency),
        ("held up by sampling", held_up.count, held_up.latency),
        ("device time", device.count, device.time),
        ("device overhang", overhang.count, overhang.time),
    ];
    for (name, count, times) in apart.into_iter().filter(|row| row.1 > 0) {
        let counts = [number(count), String::new()];
        table.row(name, counts.into_iter().chain(times.columns().map(time)));
    }
    table.write_part(report.runs.len(), ROWS, out)?;
    if let Some(share) = device.utilisation.map(percent) {
        line(out, &format!("  A device ran a frame's own work for {share} of its latency."))?;
    }

    let mut table = Table::new(&["<Dropped frames", "count"]);
    let reasons = &report.frames.drop_reasons;
    reasons.iter().take(FEW_ROWS).for_each(|row| table.row(&row.reason, [number(row.count)]));
    for (name, count) in [("in warm-up", warmup.dropped), ("sampled", sampled.dropped)] {
        if count > 0 {
            table.row(name, [number(count)]);
        }
    }
    table.write_part(reasons.len(), FEW_ROWS, out)
}

fn worst_frames(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let headings = [
        if report.health.discarded_events > 0 { "<Worst frames kept" } else { "<Worst frames" },
        "id",
        "at",
        "latency",
        "late by",
        "<outcome",
        "<longest stage",
        "<longest wait",
    ];
    let mut table = Table::new(&headings);
    for frame in report.worst_frames.iter().take(FEW_ROWS) {
        let WorstFrame { id, start_ns, latency_ns, deadline_ns, ref stages, .. } = *frame;
        let late_by =
            deadline_ns.map(|limit| latency_ns.saturating_sub(limit)).filter(|&ns| ns > 0);
        let mut totals = IndexMap::<&str, u64>::new();
        stages.iter().for_each(|it| *totals.entry(&it.name).or_default() += it.ns.min(latency_ns));
        let stage = totals.into_iter().max_by_key(|(_, ns)| *ns);
        let wait = stages.iter().max_by_key(|stage| stage.wait_ns).and_then(|stage| {
            let place = stage.resource.as_ref().filter(|resource| **resource != stage.name);
            let place = place.map(|resource| format!(" on {resource}"));
            Some(format!(
                "{}{} for {}",
                duration(stage.wait_ns?),
                place.unwrap_or_default(),
                stage.name
            ))
        });
        table.row(
            &run_label(&frame.run, frame.instance),
            [
                id.to_string(),
                duration(start_ns),
                duration(latency_ns),
                time(late_by),
                match frame.outcome {
                    "finished" => String::new(),
                    "unfinished" => "never ended".into(),
                    other => other.into(),
                },
                stage.map_or("-".into(), |(name, ns)| format!("{} {name}", duration(ns))),
                wait.unwrap_or("-".into()),
            ],
        );
    }
    table.write(out)?;
    for frame in report.worst_frames.iter().take(FEW_ROWS).filter(|it| !it.attributes.is_empty()) {
        let when = frame.time.as_ref().map(|time| format!(", at {time}")).unwrap_or_default();
        paragraph(out, &format!("- Frame {}{when}: {}", frame.id, frame.attributes))?;
    }
    Ok(())
}

fn stages(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let headings = [
        "<Stages", "<run", "<domain", "count", "mean", "p50", "p99", "max", "wait p50", "wait p99",
    ];
    let mut table = Table::new(&headings);
    for row in report.stages.iter().take(ROWS) {
        let (own, wait) = (row.time, row.wait.time);
        let times = [own.mean_ns, own.p50_ns, own.p99_ns, own.max_ns, wait.p50_ns, wait.p99_ns];
        table.row(
            &row.name,
            [serving::run_of(report, row), domain(report, &row.domain), number(row.count)]
                .into_iter()
                .chain(times.map(time)),
        );
    }
    table.write_part(report.stages.len(), ROWS, out)
}

fn threads(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let title = format!("<Stages on the CPU{}", report.frames.with_apart());
    let mut table = Table::new(&[
        &title,
        "metered",
        "CPU",
        "off it",
        "preemptions",
        "waits",
        "page faults",
        "switches",
    ]);
    let metered =
        report.spans.iter().filter_map(|it| Some(((&it.name, &it.domain), it.thread.as_ref()?)));
    let metered: FxHashMap<_, _> = metered.collect();
    let rows = report
        .pooled_stages()
        .iter()
        .filter_map(|it| Some((&it.name, metered.get(&(&it.name, &it.domain))?)));
    for (name, it) in rows.take(ROWS) {
        let faults = it.minor_faults.saturating_add(it.major_faults);
        let times = [number(it.count), duration(it.cpu_ns), duration(it.off_cpu_ns)];
        // A board's scheduler does not say why it switches, and has no pages.
        let is_board = report.domains.iter().any(|domain| domain.is_one_core);
        // Any switch of unknown kind may have been a preemption.
        let preemptions = match (it.preemptions, it.preemptions.saturating_add(it.switches)) {
            (known, most) if known == most => number(known),
            (0, most) => format!("up to {}", number(most)),
            (known, most) => format!("{} to {}", number(known), number(most)),
        };
        let counts = [(it.blocks, !is_board), (faults, !is_board), (it.switches, is_board)];
        table.row(
            name,
            times.into_iter().chain([preemptions]).chain(
                counts.map(|(count, is_known)| if is_known { number(count) } else { "-".into() }),
            ),
        );
    }
    table.write(out)
}

fn tags(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    const TAGS: usize = 100;
    let title = format!(
        "<tag, with a timestep of {}",
        time(report.tags.first().map(|row| row.timestep_ns))
    );
    let mut table = Table::new(&[
        &title,
        "n_calls",
        "mean_ms",
        "n_calls_per_ts",
        "mean_ms_per_ts",
        "ms_per_ts",
    ]);
    for row in report.tags.iter().take(TAGS) {
        let figures =
            [row.mean_ms, Some(row.n_calls_per_ts), Some(row.mean_ms_per_ts), Some(row.ms_per_ts)];
        table.row(
            &row.tag,
            [number(row.n_calls)]
                .into_iter()
                .chain(figures.map(|it| it.map_or("-".into(), |it| format!("{it:.6}")))),
        );
    }
    table.write_part(report.tags.len(), TAGS, out)
}

fn operators(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&["<Operators", "<domain", "layers", "count", "total", "share"]);
    let all_ns: f64 = report.operators.iter().map(|row| row.total_ns as f64).sum();
    for row in report.operators.iter().take(ROWS) {
        let share = percent(row.total_ns as f64 / all_ns.max(1.0));
        table.row(
            &row.name,
            [
                domain(report, &row.domain),
                number(row.layers),
                number(row.count),
                duration(row.total_ns),
                share,
            ],
        );
    }
    table.write_part(report.operators.len(), ROWS, out)
}

fn spans(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let title = &format!("<Spans{}", report.frames.with_apart());
    let mut table =
        Table::new(&[title, "<domain", "<stage", "count", "self", "total", "p50", "p99", "max"]);
    for row in report.spans.iter().take(ROWS) {
        let times = [
            Some(row.self_ns),
            Some(row.total_ns),
            row.time.p50_ns,
            row.time.p99_ns,
            row.time.max_ns,
        ];
        table.row(
            &row.name,
            [domain(report, &row.domain), row.stage.clone().unwrap_or_default(), number(row.count)]
                .into_iter()
                .chain(times.map(time)),
        );
    }
    let rest = report.spans.get(ROWS..).unwrap_or_default();
    if !rest.is_empty() {
        let sum = |of: fn(&SpanRow) -> u64| rest.iter().map(of).fold(0, u64::saturating_add);
        let cells = [
            String::new(),
            String::new(),
            number(sum(|it| it.count)),
            duration(sum(|it| it.self_ns)),
        ];
        table.row(&format!("{} more", number(rest.len() as u64)), cells);
    }
    table.write(out)
}

fn domains(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    const TRACKS: usize = 8;
    let mut table = Table::new(&["<Domains and tracks", "spans", "busy", "utilisation"]);
    let cells = |spans, busy_ns, share: Option<f64>| {
        [number(spans), duration(busy_ns), share.map_or("-".into(), percent)]
    };
    let all_tracks = || report.domains.iter().flat_map(|domain| &domain.tracks);
    let first_pid = all_tracks().find_map(|track| track.pid);
    let several_processes = all_tracks().any(|track| track.pid.is_some() && track.pid != first_pid);
    let mut shown = 0;
    for domain in report.domains.iter().take(ROWS) {
        let mean = (domain.tracks.len() > 1 && !domain.is_one_core)
            .then(|| format!(" (mean of {} tracks)", domain.tracks.len()));
        table.row(
            &(domain.name.clone() + &mean.unwrap_or_default()),
            cells(domain.spans, domain.busy_ns, domain.utilisation),
        );
        for track in domain.tracks.iter().take(TRACKS) {
            let process = track
                .process
                .as_ref()
                .zip(track.pid)
                .filter(|_| several_processes && !domain.is_one_core);
            let process = process.map(|(name, pid)| format!(" ({name} {pid})")).unwrap_or_default();
            let name = format!("  {}{process}", track.name);
            table.row(&name, cells(track.spans, track.busy_ns, track.utilisation));
            shown += 1;
        }
    }
    table.write_part(all_tracks().count(), shown, out)
}

fn markers(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&["<Markers", "count"]);
    report.markers.iter().take(FEW_ROWS).for_each(|row| table.row(&row.name, [number(row.count)]));
    table.write_part(report.markers.len(), FEW_ROWS, out)
}

/// Each track's first loss comes before any track's second, where there are too many rows.
fn lost_events(health: &Health, out: &mut impl Write) -> io::Result<()> {
    let same_track =
        health.losses.chunk_by(|a, b| a.track_id.is_some() && a.track_id == b.track_id);
    let mut rows: Vec<_> =
        same_track.flat_map(|same| same.iter().enumerate()).enumerate().collect();
    rows.sort_by_key(|&(_, (place, loss))| (loss.track_id.is_some(), place));
    rows.truncate(ROWS);
    rows.sort_by_key(|row| row.0);
    let mut table = Table::new(&["<Lost events", "count", "<how", "<when"]);
    for (_, (_, loss)) in rows {
        let events = loss.events.map_or("unknown".into(), number);
        table.row(&losses::track(loss), [events, loss.kind.word().into(), losses::period(loss)]);
    }
    table.write_part(health.losses.len(), ROWS, out)
}

fn events(health: &Health) -> String {
    let mut text = count(health.events, "event");
    if let Some(bytes) = health.trace_bytes {
        let lost = health.lost_events.map_or("an unknown number".into(), number);
        text += &format!(" in {}, {lost} lost", ByteSize(bytes).display().si());
    }
    if health.discarded_events > 0 {
        text += &format!(", {} more kept only as statistics", number(health.discarded_events));
    }
    if health.unfinished_spans > 0 {
        text += &format!(", {}", count(health.unfinished_spans, "unfinished span"));
    }
    if !health.intact {
        text += "; the file is not whole";
    }
    text
}

fn health(report: &Figures) -> Vec<String> {
    let mut lines = vec![events(&report.health)];
    lines.extend(report.health.notes.iter().map(|&note| note.into()));
    lines.extend(report.health.clocks.iter().take(FEW_ROWS).map(|clock| {
        let rate = three_digits(clock.hertz as f64 / 1e6);
        let fit = match clock.error_ns {
            Some(0) => String::new(),
            Some(ns) => format!(", within {} of {}", duration(ns), clock.reference),
            None => ", unaligned".into(),
        };
        let drift =
            clock.drift_ppm.map(|ppm| format!(", drifting {ppm:+.1} ppm")).unwrap_or_default();
        let name = if clock.source == "firmware" { &clock.domain } else { clock.source };
        format!("Clock: {name} at {rate} MHz{fit}{drift}")
    }));
    if let Some(cost) = &report.health.cost {
        let (span, events) = (three_digits(cost.span_ns), duration(cost.events_ns));
        let share =
            (report.duration_ns > 0).then(|| cost.events_ns as f64 / report.duration_ns as f64);
        let share =
            share.map(|share| format!(" ({} of one core)", percent(share))).unwrap_or_default();
        let frame = cost.frame_ns.map(|ns| format!(" and {} a frame", duration(ns)));
        let frame = frame.unwrap_or_default();
        lines.push(format!("Recording cost about {events}{share}, at {span} ns a span{frame}"));
        let (setup, drain) = (duration(cost.setup_ns), time(cost.drain_cpu_ns));
        lines.push(format!("Set-up took {setup}, and the drain used {drain} of CPU"));
    }
    lines
}
