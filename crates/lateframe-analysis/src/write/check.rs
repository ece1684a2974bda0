//! Renders how a trace stands against its budget.

use std::cmp::Ordering;
use std::io::{self, Write};

use super::explanation::causes_table;
use super::format::{AnswerFormat, buffered, pretty_json};
use super::table::{Table, line, paragraph};
use crate::answer::Line;
use crate::model::budget::{Amount, Section};
use crate::model::units::{count, duration, number, three_digits};
use crate::{Check, Error};

const CAUSES: usize = 5;
/// Of the instances or domains that one limit holds for, the text has the worst this many.
const LINES: usize = 5;

impl Check {
    /// Only JSON includes the [warnings](Check::warnings).
    pub fn write(&self, format: AnswerFormat, out: impl Write) -> Result<(), Error> {
        buffered(out, |out| match format {
            AnswerFormat::Text => text(self, out),
            AnswerFormat::Json => pretty_json(self, out),
        })
    }
}

/// With every digit where three would not tell it from `other`.
fn amount(amount: Amount, other: Amount) -> String {
    let rounded = |amount| match amount {
        Amount::Ns(ns) => duration(ns),
        Amount::Share(share) => format!("{}%", three_digits(share * 100.0)),
        Amount::Count(count) => number(count),
        Amount::Hertz(hertz) => format!("{}/s", three_digits(hertz)),
    };
    match amount {
        _ if amount == other || rounded(amount) != rounded(other) => rounded(amount),
        Amount::Share(share) => format!("{:.6}%", share * 100.0),
        Amount::Ns(ns) => format!("{} ns", number(ns)),
        Amount::Hertz(hertz) => format!("{hertz:.6}/s"),
        Amount::Count(count) => number(count),
    }
}

fn subject(Line { section, name, .. }: &Line) -> String {
    match section {
        Section::Frames => "frames".into(),
        Section::Health => "health".into(),
        Section::Runs => format!("run {name}"),
        Section::Stages => format!("stage {name}"),
        Section::Spans => format!("span {name}"),
        Section::FirstMilestones => format!("first {name}"),
        Section::MilestoneGaps => format!("gaps in {name}"),
    }
}

/// Of two lines of one limit, the worse has the greater.
fn badness(line: &Line) -> Amount {
    match line.measured {
        Amount::Count(count) if line.key == "min_count" => Amount::Count(u64::MAX - count),
        Amount::Hertz(hertz) => Amount::Hertz(-hertz),
        measured => measured,
    }
}

fn text(check: &Check, out: &mut impl Write) -> io::Result<()> {
    let (all, broken) =
        (check.limits.len() as u64, check.limits.iter().filter(|it| !it.met).count());
    match broken {
        0 => line(out, &format!("The budget is met: {}.", count(all, "limit")))?,
        _ => line(
            out,
            &format!("The budget is broken: {} of {}.", number(broken as u64), count(all, "limit")),
        )?,
    }
    let mut table = Table::new(&["<Limits", "<figure", "measured", "limit", "<"]);
    for same in check.limits.chunk_by(|a, b| a.place == b.place) {
        let mut lines: Vec<_> = same.iter().collect();
        if lines.len() > LINES {
            lines.sort_by(|a, b| badness(b).partial_cmp(&badness(a)).unwrap_or(Ordering::Equal));
        }
        let rest = lines.split_off(lines.len().min(LINES));
        for line @ Line { key, measured, limit, met, .. } in lines {
            let verdict = if *met { "ok" } else { "BROKEN" };
            table.row(
                &subject(line),
                [
                    (*key).into(),
                    amount(*measured, *limit),
                    amount(*limit, *measured),
                    verdict.into(),
                ],
            );
        }
        if let Some(first) = rest.first() {
            let verdict = match rest.iter().filter(|line| !line.met).count() {
                0 => "ok".into(),
                broken => format!("{} BROKEN", number(broken as u64)),
            };
            let cells =
                [first.key.into(), String::new(), amount(first.limit, first.limit), verdict];
            table.row(&format!("{} more, in JSON", number(rest.len() as u64)), cells);
        }
    }
    table.write(out)?;
    if !check.unjudged.is_empty() {
        writeln!(out, "\nNot judged")?;
        check.unjudged.iter().try_for_each(|sentence| paragraph(out, sentence))?;
    }
    let is_of_frames = |line: &Line| {
        !line.met
            && !line.is_of_cadence
            && !matches!(line.section, Section::Stages | Section::Spans | Section::Health)
    };
    if check.limits.iter().any(|line| !line.met && line.is_of_cadence) {
        super::cadence::holes_table(check.holes.iter(), CAUSES, out)?;
    }
    if !check.limits.iter().any(is_of_frames) {
        return Ok(());
    }
    let causes = (&check.causes[..], check.causes_not_kept);
    causes_table("<Causes of late frames", causes, CAUSES, check.has_several_runs, out)
}
