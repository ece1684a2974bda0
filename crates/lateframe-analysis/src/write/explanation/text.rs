//! The explanation for a terminal: causes first, then the worst frame of each leading cause.

use std::io::{self, Write};

use super::{waterfall, words};
use crate::Explanation;
use crate::analyse::{Account, CauseRow, Finding, Kind, Scratch, Verdict};
use crate::model::units::{count, duration, number, percent, run_label};
use crate::write::table::{Table, line, paragraph};

const CAUSES: usize = 15;
const STORIES: usize = 3;
/// Of frames that are asked for by id.
const MOST_STORIES: usize = 100;
const BAR_WIDTH: u64 = 32;

pub(super) fn write(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let (findings, mut scratch) = (&explanation.findings, Scratch::default());
    let names_run = explanation.figures.runs.len() > 1;
    let mut tell = |finding: &Finding, out: &mut _| {
        story(&explanation.account(finding, &mut scratch), names_run, out)
    };
    if explanation.is_by_id {
        for (at, finding) in findings.iter().take(MOST_STORIES).enumerate() {
            out.write_all(if at > 0 { b"\n" } else { b"" })?;
            tell(finding, out)?;
        }
        let more = findings.len().saturating_sub(MOST_STORIES) as u64;
        return if more > 0 {
            line(out, &format!("{} more, in JSON", number(more)))
        } else {
            Ok(())
        };
    }
    paragraph(out, &headline(explanation))?;
    causes_table("<Causes", &explanation.causes, CAUSES, names_run, out)?;
    for cause in explanation.causes.iter().take(STORIES) {
        writeln!(out)?;
        tell(&findings[cause.members[0] as usize], out)?;
    }
    let held_up = findings.iter().filter(|it| it.verdict == Verdict::HeldUp);
    let worst = held_up.max_by_key(|it| explanation.scene.frames[it.frame].age_ns());
    if let Some(finding) = worst {
        writeln!(out)?;
        tell(finding, out)?;
    }
    if findings.len() > STORIES.min(explanation.causes.len()) + usize::from(worst.is_some()) {
        writeln!(out, "\n--id N explains any one frame, and --format json gives them all.")?;
    }
    Ok(())
}

fn headline(explanation: &Explanation) -> String {
    let (figures, (selected, slowest)) = (&explanation.figures, explanation.selected);
    let frames = explanation.frame_figures();
    let is_sifted = figures.health.discarded_events > 0;
    let total = if is_sifted { frames.measured() } else { selected };
    let found =
        |verdict| explanation.findings.iter().filter(|it| it.verdict == verdict).count() as u64;
    let (late, dropped, all) =
        (found(Verdict::Late), found(Verdict::Dropped), count(total, "frame"));
    let limit = |run: &crate::analyse::RunFrames| run.frames.deadline_ns.is_some();
    let has_deadlines = explanation.only_run.is_none() && figures.runs.iter().any(limit);
    let against = match (frames.deadline_ns, has_deadlines) {
        (Some(ns), _) => format!("late, against a deadline of {}", duration(ns)),
        (None, true) => "late, or outliers where a run has no deadline".into(),
        (None, false) => "outliers; there is no deadline, which --deadline 33ms would set".into(),
    };
    let (all_late, all_dropped) = if is_sifted {
        (frames.late.unwrap_or(late), frames.dropped.saturating_sub(frames.late_dropped))
    } else {
        (late, dropped)
    };
    let share = percent(all_late as f64 / total.max(1) as f64);
    let mut text = format!("{} of {all} ({share}) were {against}.", number(all_late));
    let late_frames = || {
        let late = explanation.findings.iter().filter(|it| it.verdict == Verdict::Late);
        late.map(|it| &explanation.scene.frames[it.frame])
    };
    let late_dropped = match is_sifted {
        true => frames.late_dropped,
        false => late_frames().filter(|it| it.is_dropped()).count() as u64,
    };
    let never_ended = late_frames().filter(|it| it.is_unfinished()).count() as u64;
    text.extend(
        words::late_endings(late_dropped, never_ended).map(|it| format!(" Of those, {it}.")),
    );
    if all_dropped > 0 {
        text += &format!(
            " {} more {} dropped.",
            number(all_dropped),
            if all_dropped == 1 { "was" } else { "were" }
        );
    }
    if late + dropped < all_late + all_dropped {
        text +=
            &format!(" The recording kept the detail of {}, worst first.", number(late + dropped));
    }
    let sampled = frames.sampled.count + frames.sampled.dropped;
    if sampled > 0 {
        text += &format!(" Set apart: {} that a profiler sampled", count(sampled, "frame"));
        text += &match frames.held_up.count {
            0 => ".".into(),
            held_up => format!(", and {} late only for waiting behind those.", number(held_up)),
        };
    }
    if let Some(frame) = slowest.filter(|_| explanation.findings.is_empty()) {
        let frame = &explanation.scene.frames[frame];
        let (time, id) = (duration(frame.age_ns()), frame.id.id);
        text += &format!(" The slowest took {time}; --id {id} shows its parts.");
    }
    text
}

pub(in crate::write) fn causes_table(
    title: &str,
    causes: &[CauseRow],
    rows: usize,
    names_run: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut table = Table::new(&[title, "late", "dropped", "arose in", "worst", "<frame"]);
    let some = |found: u64| if found > 0 { number(found) } else { "-".into() };
    for row in causes.iter().take(rows) {
        let run = if names_run {
            format!(" of {}", run_label(&row.worst.run, row.worst.instance))
        } else {
            String::new()
        };
        let cells = [
            some(row.late),
            some(row.dropped),
            row.occurrences.map_or("-".into(), |frames| count(frames, "frame")),
            row.worst_latency_ns.map_or("-".into(), duration),
            format!("{}{run}", row.worst.id),
        ];
        table.row(&words::cause_label(row), cells);
    }
    let rest = causes.get(rows..).unwrap_or_default();
    if !rest.is_empty() {
        let sums =
            [rest.iter().map(|row| row.late).sum(), rest.iter().map(|row| row.dropped).sum()];
        table.row(&format!("{} more", number(rest.len() as u64)), sums.map(some));
    }
    table.write(out)
}

fn story(account: &Account, names_run: bool, out: &mut impl Write) -> io::Result<()> {
    paragraph(out, &words::story(account, names_run))?;
    let mut table = Table::new(&["<", "time", "typical", "="]);
    let column = |ns: u64| {
        (u128::from(ns) * u128::from(BAR_WIDTH) / u128::from(account.latency_ns.max(1))) as usize
    };
    let mut elapsed_ns = 0;
    for row in waterfall::rows(account) {
        let (from, to) = (column(elapsed_ns), column(elapsed_ns + row.ns));
        elapsed_ns += row.ns;
        let ink = match row.kind {
            _ if from == to => "·",
            Kind::Run => "█",
            Kind::OffCpu => "▒",
            _ => "░",
        };
        let bar = " ".repeat(from.min(BAR_WIDTH as usize - 1)) + &ink.repeat((to - from).max(1));
        table.row(&row.label, [duration(row.ns), row.typical_ns.map_or("-".into(), duration), bar]);
    }
    table.write_close(out)
}
