//! The first lines of a report. Runs with different names each get their own.

use std::io::{self, Write};

use super::text::time;
use crate::figures::{Figures, Frames, RunFrames};
use crate::model::units::{count, duration, number, percent, run_label, shortened, three_digits};
use crate::write::explanation::labels::late_endings;
use crate::write::table::line;

const MOST_RUNS: usize = 5;
const MOST_MILESTONES: usize = 3;

/// `has_times` adds the main percentiles, where no table follows.
pub(super) fn write(report: &Figures, has_times: bool, out: &mut impl Write) -> io::Result<()> {
    let spans = count(report.spans.iter().map(|row| row.count).sum(), "span");
    let traces = match &report.traces[..] {
        [one] => shortened(one, 50),
        many => count(many.len() as u64, "trace"),
    };
    line(out, &format!("{traces}: {spans} over {}", duration(report.duration_ns)))?;
    if let Some(choice) = report.choice() {
        line(out, &shortened(&format!("Only the frames {choice}"), 100))?;
    }
    let lines = |frames: &Frames, runs: &[RunFrames]| {
        let workers = runs.iter().map(|run| run.workers).max().unwrap_or(0);
        let mut lines = vec![frame_counts(frames, workers)];
        lines.extend(late(frames, runs, report));
        lines.extend(has_times.then(|| times(frames, runs, report)).into_iter().flatten());
        lines.extend(crate::write::cadence::headline(&frames.cadence, runs, report));
        lines
    };
    if report.has_unlike_runs() {
        let mut runs: Vec<_> = report.runs.iter().collect();
        runs.sort_by_key(|run| {
            std::cmp::Reverse((run.frames.late.unwrap_or(0), run.frames.dropped))
        });
        for &run in runs.iter().take(MOST_RUNS) {
            line(out, &format!("Run {}", shortened(&run_label(&run.name, run.instance), 80)))?;
            lines(&run.frames, std::slice::from_ref(run))
                .iter()
                .try_for_each(|text| line(out, &format!("  {text}")))?;
        }
        let more = runs.len().saturating_sub(MOST_RUNS) as u64;
        (more > 0).then(|| line(out, &count(more, "more run"))).transpose()?;
    } else if !report.runs.is_empty() {
        lines(&report.frames, &report.runs).iter().try_for_each(|text| line(out, text))?;
    }
    let health = &report.health;
    match health.lost_events {
        Some(0) => Ok(()),
        Some(lost) if Some(lost) == health.overwritten_events => {
            line(out, "These figures cover only what the ring still held.")
        }
        Some(_) => {
            line(out, "These figures cover only part of what happened: some events are lost.")
        }
        None if health.intact => Ok(()),
        None => {
            line(out, "These figures may cover only part of what happened: the file is not whole.")
        }
    }
}

fn frame_counts(frames: &Frames, workers: u32) -> String {
    let pace = frames.throughput_hz.map(|hertz| format!(" at {} a second", three_digits(hertz)));
    let workers = (workers > 1).then(|| format!(" by {workers} workers"));
    let (finished, dropped) = (number(frames.count), number(frames.dropped));
    let mut text = format!(
        "Frames: {finished} finished{}, {dropped} dropped",
        pace.into_iter().chain(workers).collect::<String>()
    );
    for (found, what) in [
        (frames.cancelled, "cancelled"),
        (frames.unfinished, "unfinished"),
        (frames.warmup.count + frames.warmup.dropped, "more in warm-up"),
        (frames.sampled.count + frames.sampled.dropped, "more sampled"),
        (frames.held_up.count, "held up by those"),
    ] {
        if found > 0 {
            text += &format!(", {} {what}", number(found));
        }
    }
    text
}

fn milestones<'a>(
    runs: &[RunFrames],
    report: &'a Figures,
) -> impl Iterator<Item = &'a crate::figures::MilestoneRow> {
    report
        .milestones
        .iter()
        .filter(move |row| runs.binary_search_by_key(&row.key.0, |run| run.id).is_ok())
}

fn late(frames: &Frames, runs: &[RunFrames], report: &Figures) -> Option<String> {
    let late = frames.late.filter(|_| frames.with_deadline > 0)?;
    let mut share = percent(late as f64 / frames.with_deadline as f64);
    if frames.with_deadline < frames.measured() {
        share += &format!(" of the {} that have a deadline", number(frames.with_deadline));
    }
    let of_milestones =
        milestones(runs, report).any(|row| row.first.late.or(row.gap.late).is_some());
    let deadline = match (frames.deadline_ns.map(duration), of_milestones) {
        _ if frames.with_own_deadline > 0 => ", against their deadlines".into(),
        (Some(own), true) => format!(", against a deadline of {own} and those of milestones"),
        (Some(own), false) => format!(", against a deadline of {own}"),
        (None, true) => ", against the deadlines of milestones".into(),
        (None, false) => String::new(),
    };
    let endings = late_endings(frames.late_dropped, frames.late_unfinished, frames.late_cancelled);
    Some(format!(
        "Late: {} ({share}){deadline}{}",
        number(late),
        endings.map(|it| format!("; {it}")).unwrap_or_default()
    ))
}

fn times(frames: &Frames, runs: &[RunFrames], report: &Figures) -> Vec<String> {
    let legs = milestones(runs, report).take(MOST_MILESTONES).flat_map(|row| {
        let name = shortened(&row.name, 40);
        [(format!("First {name}"), row.first.time), (format!("Each next {name}"), row.gap.time)]
    });
    let all = [("Latency".into(), frames.latency)]
        .into_iter()
        .chain(legs)
        .filter(|it| it.1.max_ns.is_some());
    let each = all.map(|(what, times)| {
        let [p50, p99, max] = [times.p50_ns, times.p99_ns, times.max_ns].map(time);
        format!("{what}: p50 {p50}, p99 {p99}, max {max}")
    });
    each.collect()
}
