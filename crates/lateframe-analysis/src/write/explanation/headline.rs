//! How many frames were late, for each name of run.

use std::io::{self, Write};

use super::labels::{late_endings, short};
use crate::Explanation;
use crate::answer::Counts;
use crate::figures::Frames;
use crate::model::FrameId;
use crate::model::units::{count, duration, number, percent, run_label};
use crate::write::table::{line, paragraph};

const MOST_RUNS: usize = 8;

pub(super) fn write(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let (figures, tables) = (&explanation.analysis.pass.figures, explanation.analysis.tables);
    if let Some(choice) = figures.choice() {
        if tables.chosen.as_ref().is_some_and(|it| it.count == 0) {
            return paragraph(
                out,
                &format!("No frame was {choice}, though there were earlier ones."),
            );
        }
        let which = match tables.has_every_chosen_frame() {
            true => "",
            false => ", counting only the ones that the recording kept, which are mostly the worst",
        };
        paragraph(out, &format!("Of the frames {choice}{which}:"))?;
    }
    let is_selected = |run| explanation.selection.names(FrameId { run, id: 0 }, tables);
    let mut by_name = indexmap::IndexMap::<&str, Vec<&Frames>>::new();
    for run in figures.runs.iter().filter(|run| is_selected(run.id)) {
        by_name.entry(&run.name).or_default().push(&run.frames);
    }
    let counts = |name: &str| explanation.counts.get(name).copied().unwrap_or_default();
    by_name.sort_by_cached_key(|name, _| std::cmp::Reverse(counts(name).late));
    let is_sifted = figures.health.discarded_events > 0 && tables.chosen.is_none();
    for (name, frames) in by_name.iter().take(MOST_RUNS) {
        let run = (by_name.len() > 1).then(|| format!("{}: ", short(&run_label(name, 1))));
        paragraph(out, &(run.unwrap_or_default() + &of_run(frames, &counts(name), is_sifted)))?;
    }
    match by_name.len().saturating_sub(MOST_RUNS) {
        0 => Ok(()),
        more => line(out, &format!("{}; --run NAME explains one.", count(more as u64, "more run"))),
    }
}

/// `instances` are the figures of each run of one name.
fn of_run(instances: &[&Frames], counts: &Counts, is_sifted: bool) -> String {
    let sum =
        |of: fn(&Frames) -> u64| instances.iter().map(|it| of(it)).fold(0, u64::saturating_add);
    let [measured, with_deadline, late, late_dropped, dropped] = match is_sifted {
        true => [
            sum(Frames::measured),
            sum(|it| it.with_deadline),
            sum(|it| it.late.unwrap_or(0)),
            sum(|it| it.late_dropped),
            sum(|it| it.dropped.saturating_sub(it.late_dropped)),
        ],
        false => [
            counts.measured,
            counts.with_deadline,
            counts.late - counts.outliers,
            counts.late_dropped,
            counts.dropped,
        ],
    };
    let share = |found: u64, of: u64| {
        format!(
            "{} of {} ({})",
            number(found),
            count(of, "frame"),
            percent(found as f64 / of.max(1) as f64)
        )
    };
    let (late_share, outliers) = (
        share(late, with_deadline),
        share(counts.outliers, measured.saturating_sub(with_deadline)),
    );
    let deadline_ns = instances[0].deadline_ns.filter(|&ns| {
        instances.iter().all(|it| it.deadline_ns == Some(ns) && it.with_own_deadline == 0)
    });
    let mut text = match deadline_ns {
        _ if measured == 0 => "No frame finished or was late.".into(),
        _ if counts.missed_milestone > 0 && counts.outliers == 0 => match counts.missed_milestone {
            missed if missed == late => format!("{late_share} were late for a milestone."),
            missed => {
                format!("{late_share} were late, {} of them for a milestone.", number(missed))
            }
        },
        Some(ns) => format!("{late_share} were late, against a deadline of {}.", duration(ns)),
        None if with_deadline == 0 => format!(
            "{outliers} were outliers; there is no deadline, which --deadline 33ms would set."
        ),
        None if with_deadline == measured => {
            format!("{late_share} were late, against their deadlines.")
        }
        None => format!(
            "{late_share} that have a deadline were late. With no deadline, {outliers} were outliers."
        ),
    };
    let endings = late_endings(late_dropped, counts.never_ended, counts.late_cancelled);
    text.extend(endings.map(|it| format!(" Of the late ones, {it}.")));
    let cancelled = sum(|it| it.cancelled.saturating_sub(it.late_cancelled));
    for (more, what) in [(dropped, "dropped"), (cancelled, "cancelled in good time")]
        .into_iter()
        .filter(|it| it.0 > 0)
    {
        text +=
            &format!(" {} more {} {what}.", number(more), if more == 1 { "was" } else { "were" });
    }
    let kept = counts.late + counts.dropped;
    if kept - counts.outliers < late.saturating_add(dropped) {
        text += &format!(" The recording kept the detail of {}, worst first.", number(kept));
    }
    let sampled = sum(|it| it.sampled.count + it.sampled.dropped);
    if sampled > 0 {
        text += &format!(" Set apart: {} that a profiler sampled", count(sampled, "frame"));
        text += &match sum(|it| it.held_up.count) {
            0 => ".".into(),
            held_up => format!(", and {} late only for waiting behind those.", number(held_up)),
        };
    }
    if let Some((ns, frame)) = counts.slowest.filter(|_| counts.findings == 0) {
        text += &format!(" The slowest took {}; --id {} shows its parts.", duration(ns), frame.id);
    }
    text
}
