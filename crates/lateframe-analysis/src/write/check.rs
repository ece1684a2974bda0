//! Renders how a trace stands against its budget.

use std::io::{self, Write};

use super::explanation::causes_table;
use super::table::{Table, line};
use super::{AnswerFormat, buffered, pretty_json};
use crate::analyse::Line;
use crate::model::budget::{Amount, Section};
use crate::model::units::{count, duration, number, three_digits};
use crate::{Check, Error};

const CAUSES: usize = 5;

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
    };
    match amount {
        _ if amount == other || rounded(amount) != rounded(other) => rounded(amount),
        Amount::Share(share) => format!("{:.6}%", share * 100.0),
        Amount::Ns(ns) => format!("{} ns", number(ns)),
        Amount::Count(count) => number(count),
    }
}

fn text(check: &Check, out: &mut impl Write) -> io::Result<()> {
    let (all, broken) =
        (check.limits.len() as u64, check.limits.iter().filter(|it| !it.met).count());
    match broken {
        0 => line(out, &format!("The budget is met: {}.", count(all, "limit")))?,
        _ => line(out, &format!("The budget is broken: {broken} of {}.", count(all, "limit")))?,
    }
    let mut table = Table::new(&["<Limits", "<figure", "measured", "limit", "<"]);
    for Line { section, name, key, measured, limit, met, .. } in &check.limits {
        let subject = match section {
            Section::Frames => "frames".into(),
            Section::Health => "health".into(),
            Section::Runs => format!("run {name}"),
            Section::Stages => format!("stage {name}"),
            Section::Spans => format!("span {name}"),
        };
        let verdict = if *met { "ok" } else { "BROKEN" };
        table.row(
            &subject,
            [(*key).into(), amount(*measured, *limit), amount(*limit, *measured), verdict.into()],
        );
    }
    table.write(out)?;
    let is_of_frames =
        |line: &Line| !line.met && matches!(line.section, Section::Frames | Section::Runs);
    let causes = if check.limits.iter().any(is_of_frames) { &check.causes[..] } else { &[] };
    causes_table("<Causes", causes, CAUSES, check.has_several_runs, out)
}
