//! Cadence in words and tables: its counts, and each hole with its cause.

use std::io::{self, Write};

use super::explanation::{labels, story};
use super::table::{Table, line};
use crate::answer::Account;
use crate::figures::{Cadence, Figures, HoleRow, RunFrames};
use crate::frames::HoleKind;
use crate::model::units::{count, duration, number, run_label};
use crate::model::{Kind, Reason, Scope};

/// As in "1 freeze, 15 skipped periods and 15 missing ids". `None` where there is no such thing.
pub(super) fn counts(cadence: &Cadence) -> Option<String> {
    let found =
        cadence.counts().into_iter().filter_map(|it| Some(count(it.2.filter(|&it| it > 0)?, it.1)));
    let mut all: Vec<_> = found.collect();
    let last = all.pop()?;
    let list = if all.is_empty() { last } else { format!("{} and {last}", all.join(", ")) };
    Some(
        cadence
            .period_ns
            .iter()
            .fold(list, |it, &ns| format!("{it}, at a period of {}", duration(ns))),
    )
}

/// The lines of a report's headline for these runs, where they have any hole.
pub(super) fn headline(cadence: &Cadence, runs: &[RunFrames], report: &Figures) -> Vec<String> {
    let is_own = |it: &&HoleRow| runs.binary_search_by_key(&it.frame.run, |run| run.id).is_ok();
    let longest = report.holes.iter().find(is_own).map(|it| {
        let kept = if report.health.discarded_events > 0 { " kept" } else { "" };
        format!("Longest hole{kept}: {} before frame {}; {}", duration(it.ns), it.id, cause(it))
    });
    counts(cadence).map(|it| format!("Cadence: {it}")).into_iter().chain(longest).collect()
}

pub(super) fn kind(row: &HoleRow) -> &'static str {
    match row.kind {
        _ if row.freeze => "freeze",
        HoleKind::LateWakeUp => "late wake-up",
        HoleKind::Overrun => "overrun",
        HoleKind::Source => "left out",
    }
}

pub(crate) fn cause(row: &HoleRow) -> String {
    match &row.cause {
        None => "unknown".into(),
        Some(cause) if cause.kind == Some(Kind::Gap) && row.kind != HoleKind::Overrun => {
            let reason = cause
                .reason
                .and_then(|it| labels::reason(it, cause.subject.as_deref(), cause.is_on_board));
            let plain = match cause.reason {
                Some(Reason::Preempted) => "preemption",
                _ => "time outside any span",
            };
            format!("{}, between frames", reason.as_deref().unwrap_or(plain))
        }
        Some(cause) => labels::cause(cause),
    }
}

pub(super) fn runs_table(report: &Figures, most: usize, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&[
        "<Intervals",
        "count",
        "min",
        "p50",
        "p99",
        "max",
        "freezes",
        "late wake-ups",
        "skipped",
        "missing ids",
    ]);
    let runs = || report.runs.iter().filter(|run| run.frames.interval.count > Some(0));
    for RunFrames { name, instance, frames, .. } in runs().take(most) {
        let (time, cell) = (frames.interval.time, |it: Option<String>| it.unwrap_or("-".into()));
        let times = [time.min_ns, time.p50_ns, time.p99_ns, time.max_ns].map(|it| it.map(duration));
        let counts = frames.cadence.counts().map(|it| it.2.map(number));
        let cells = [frames.interval.count.map(number)].into_iter().chain(times).chain(counts);
        table.row(&run_label(name, *instance), cells.map(cell));
    }
    table.write_part(runs().count(), most, out)?;
    if let Some(why) = report.frames.interval.unavailable {
        writeln!(out)?;
        line(out, &format!("Intervals are unknown: {why}."))?;
    }
    for silence in report.runs.iter().filter_map(RunFrames::silence).take(most) {
        line(out, &format!("  At the end, {silence}."))?;
    }
    match report.frames.cadence.unjudged {
        0 => Ok(()),
        found => line(
            out,
            &format!(
                "  Not counted as holes: {}, which may be start-up, idleness, a pause or a loss.",
                count(found, "long interval")
            ),
        ),
    }
}

pub(super) fn holes_table<'a>(
    holes: impl ExactSizeIterator<Item = &'a HoleRow>,
    most: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut table =
        Table::new(&["<Longest holes", "before", "at", "length", "skipped", "<kind", "<cause"]);
    let all = holes.len();
    for row in holes.take(most) {
        let [start, length] = [row.start_ns, row.ns].map(duration);
        let cells = [
            row.id.to_string(),
            start,
            length,
            number(row.skipped_periods),
            kind(row).into(),
            cause(row),
        ];
        table.row(&run_label(&row.run, row.instance), cells);
    }
    table.write(out)?;
    match all.saturating_sub(most) {
        0 => Ok(()),
        more => line(out, &format!("  {} more, in JSON", number(more as u64))),
    }
}

/// `account` is that of the frame that stands for the hole.
pub(crate) fn story(row: &HoleRow, account: Option<&Account>, names_run: bool) -> String {
    let run =
        names_run.then(|| format!(" of {}", labels::short(&run_label(&row.run, row.instance))));
    let (run, [length, period]) = (run.unwrap_or_default(), [row.ns, row.period_ns].map(duration));
    let lead = if row.freeze { "The run froze: no frame" } else { "No frame" };
    let mut sentences = vec![format!(
        "{lead}{run} was begun for {length} between frames {} and {}, where one is due every {period}.",
        row.last_id, row.id
    )];
    let skipped = match row.skipped_periods {
        0 => "no period".into(),
        found => count(found, "period"),
    };
    let ids = row
        .missing_ids
        .filter(|&it| it > 0)
        .map(|it| format!(", with {}", count(it, "missing id")));
    let (ids, next) = (ids.unwrap_or_default(), row.hole.interval.next);
    sentences.push(match row.kind {
        HoleKind::LateWakeUp => {
            let late = duration(next.woke.ns_since(row.hole.due()));
            format!("It woke {late} late and skipped {skipped}{ids}.")
        }
        HoleKind::Overrun => {
            let more = duration(row.hole.overrun_ns());
            format!(
                "Frame {} took {more} longer than usual, and the run skipped {skipped}{ids}.",
                row.last_id
            )
        }
        HoleKind::Source => format!("It skipped {skipped}{ids}."),
    });
    match account.and_then(|it| Some((it, it.cause.as_ref()?))) {
        Some((account, cause)) => {
            let mut told = story::of_cause(cause, account);
            let is_own = cause.frame == account.name() && row.kind != HoleKind::Overrun;
            // The frame that stands for the hole is none of the program's, so this speaks of its thread.
            if is_own
                && (cause.kind, cause.scope) == (Kind::Gap, Scope::Whole)
                && !cause.is_one_of_many
            {
                let thread =
                    cause.track.map_or("its thread".into(), |it| labels::short(&it.label()));
                told[0] = format!(
                    "With a frame due, {thread} spent {} outside any span.",
                    duration(cause.ns)
                );
            }
            sentences.extend(told.into_iter().chain(story::doubts(account)));
        }
        None => sentences.push("The trace does not show why; the source of the frames may.".into()),
    }
    sentences.extend(row.time.iter().map(|time| format!("The frame before began at {time}.")));
    sentences.join(" ")
}
