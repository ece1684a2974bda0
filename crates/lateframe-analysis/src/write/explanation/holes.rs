//! The holes in an explanation: their counts, a table, and the story of the longest of each cause.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::Value;

use super::labels::short;
use crate::Explanation;
use crate::answer::HoleAccount;
use crate::model::FrameId;
use crate::model::units::run_label;
use crate::write::cadence;
use crate::write::table::paragraph;

const RUNS: usize = 8;
const HOLES: usize = 10;
const STORIES: usize = 3;

pub(super) fn write(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let (figures, tables) = (&explanation.analysis.pass.figures, explanation.analysis.tables);
    let is_selected = |run| explanation.selection.names(FrameId { run, id: 0 }, tables);
    let runs = figures.runs.iter().filter(|run| is_selected(run.id));
    let counts = runs.filter_map(|run| Some((run, cadence::counts(&run.frames.cadence)?)));
    for (at, (run, counts)) in counts.take(RUNS).enumerate() {
        (at == 0).then(|| writeln!(out)).transpose()?;
        let name = short(&run_label(&run.name, run.instance));
        paragraph(out, &format!("The run {name} had {counts}."))?;
    }
    let row = |it: &HoleAccount| &figures.holes[it.0];
    cadence::holes_table(explanation.holes.iter().map(row), HOLES, out)?;
    let firsts = explanation.holes.iter().unique_by(|it| cadence::cause(row(it)));
    tell(explanation, firsts.take(STORIES), out)
}

pub(super) fn tell<'a>(
    explanation: &Explanation,
    holes: impl Iterator<Item = &'a HoleAccount<'a>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let figures = &explanation.analysis.pass.figures;
    for (at, account) in holes {
        writeln!(out)?;
        paragraph(
            out,
            &cadence::story(&figures.holes[*at], account.as_ref(), figures.runs.len() > 1),
        )?;
        account.iter().try_for_each(|account| super::text::stacks(account, out))?;
    }
    Ok(())
}

/// Each as a report has it, but with its cause in full.
pub(super) fn to_json(explanation: &Explanation) -> serde_json::Result<Vec<Value>> {
    let hole = |(at, account): &HoleAccount| {
        let mut row = serde_json::to_value(&explanation.analysis.pass.figures.holes[*at])?;
        row["cause"] = serde_json::to_value(account.as_ref().and_then(|it| it.cause.as_ref()))?;
        row["doubts"] = account.iter().flat_map(|it| it.doubts.iter().cloned()).collect();
        Ok(row)
    };
    explanation.holes.iter().map(hole).collect()
}
