//! The explanation for a terminal: causes first, then the worst frame of each leading cause, and
//! last what would cure most.

use std::io::{self, Write};

use super::labels;
use super::told::Told;
use crate::Explanation;
use crate::answer::Account;
use crate::model::units::{duration, number, run_label, shortened};
use crate::model::{CauseRow, CausesNotKept};
use crate::write::table::{Table, line, paragraph};

const CAUSES: usize = 15;
const STORIES: usize = 3;
const REMEDIES: usize = 3;

const BAR_WIDTH: u64 = 32;

pub(super) fn write(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let figures = &explanation.analysis.pass.figures;
    let findings: u64 = explanation.counts.values().map(|it| it.findings).sum();
    let names_run = figures.runs.len() > 1;
    if explanation.is_asking {
        for (at, account) in explanation.asked.iter().enumerate() {
            out.write_all(if at > 0 { b"\n" } else { b"" })?;
            tell(account, names_run, out)?;
        }
        super::holes::tell(explanation, explanation.holes.iter(), out)?;
        let more = findings - explanation.asked.len() as u64;
        return if more > 0 {
            line(out, &format!("{} more, in JSON", number(more)))
        } else {
            Ok(())
        };
    }
    super::headline::write(explanation, out)?;
    causes_table("<Causes", (&figures.causes, figures.causes_not_kept), CAUSES, names_run, out)?;
    cures(&figures.causes, out)?;
    let told: Vec<_> = explanation
        .stories
        .iter()
        .flatten()
        .take(STORIES)
        .chain(&explanation.worst_held_up)
        .collect();
    for account in &told {
        writeln!(out)?;
        tell(account, names_run, out)?;
    }
    if !told.is_empty() {
        writeln!(out, "\n{}", Told::LEGEND)?;
    }
    if findings > told.len() as u64 {
        writeln!(
            out,
            "These are the worst frames of the leading causes. --id N explains any other."
        )?;
    }
    let late = figures.causes.iter().map(|row| row.late).fold(0, u64::saturating_add);
    let lacks_causes = figures.causes_not_kept.is_some_and(|it| it.late > 0);
    let known = if lacks_causes { " whose cause is known" } else { "" };
    for (at, remedy) in explanation.remedies.iter().take(REMEDIES).enumerate() {
        if at == 0 {
            writeln!(out, "\nWhat would help most, each on its own, by replaying the trace:")?;
        }
        let row = figures.causes.iter().find(|row| row.group == Some(remedy.class.group()));
        let change = labels::remedy(remedy, row, explanation.analysis.tables);
        let cured = match (remedy.cured.min(late), late) {
            (1, 1) => "the late frame".into(),
            (cured, late) if cured == late => format!("all {} late frames", number(late)),
            (cured, late) => format!("{} of {} late frames", number(cured), number(late)),
        };
        paragraph(out, &format!("- {change}, {cured}{known} would have been on time."))?;
    }
    super::holes::write(explanation, out)
}

/// One line for each reason, with its leading cause.
fn cures(causes: &[CauseRow], out: &mut impl Write) -> io::Result<()> {
    let shown = &causes[..causes.len().min(CAUSES)];
    let firsts = shown
        .iter()
        .enumerate()
        .filter(|(at, row)| shown[..*at].iter().all(|it| it.cure != row.cure));
    for (at, (cure, row)) in firsts.filter_map(|(_, row)| Some((row.cure?, row))).enumerate() {
        (at == 0).then(|| writeln!(out, "\nThe usual cure:")).transpose()?;
        let label =
            if shown.len() > 1 { format!("For {}: ", labels::cause(row)) } else { String::new() };
        paragraph(out, &format!("- {label}{cure}"))?;
    }
    Ok(())
}

pub(in crate::write) fn causes_table(
    title: &str,
    (causes, not_kept): (&[CauseRow], Option<CausesNotKept>),
    rows: usize,
    names_run: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut table = Table::new(&[title, "late", "dropped", "happened", "worst", "<at"]);
    let some = |found: u64| if found > 0 { number(found) } else { "-".into() };
    for row in causes.iter().take(rows) {
        let run =
            names_run.then(|| format!(" of {}", run_label(&row.worst.run, row.worst.instance)));
        let cells = [
            some(row.late),
            some(row.dropped),
            row.occurrences.map_or("-".into(), labels::times),
            row.worst_latency_ns.map_or("-".into(), duration),
            format!("frame {}{}", row.worst.id, run.unwrap_or_default()),
        ];
        table.row(&labels::cause(row), cells);
    }
    let rest = causes.get(rows..).unwrap_or_default();
    if !rest.is_empty() {
        let sum = |of: fn(&CauseRow) -> u64| some(rest.iter().map(of).fold(0, u64::saturating_add));
        table.row(
            &format!("{} more", number(rest.len() as u64)),
            [sum(|row| row.late), sum(|row| row.dropped)],
        );
    }
    if let Some(CausesNotKept { late, dropped }) = not_kept {
        table.row(labels::NOT_KEPT, [some(late), some(dropped)]);
    }
    table.write(out)
}

fn tell(account: &Account, names_run: bool, out: &mut impl Write) -> io::Result<()> {
    let Told { story, identity, rows, .. } = Told::new(account, names_run, BAR_WIDTH);
    [story].iter().chain(&identity).try_for_each(|it| paragraph(out, it))?;
    let mut table = Table::new(&["<", "time", "typical", "="]);
    rows.into_iter().for_each(|[label, cells @ ..]| table.row(&label, cells));
    table.write_close(out)?;
    stacks(account, out)
}

pub(super) fn stacks(account: &Account, out: &mut impl Write) -> io::Result<()> {
    let reason = account.cause.as_ref().and_then(|it| it.reason.as_ref());
    for (title, calls) in reason.map(super::reason::stacks).unwrap_or_default() {
        line(out, &format!("  {title}:"))?;
        calls.iter().try_for_each(|call| line(out, &format!("    {}", shortened(call, 94))))?;
    }
    Ok(())
}
