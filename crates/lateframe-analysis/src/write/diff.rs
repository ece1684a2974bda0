//! Renders a comparison: what changed, with its interval, and then what did not.

use std::collections::HashSet;
use std::io::{self, Write};

use super::format::{AnswerFormat, buffered, pretty_json};
use super::table::{Table, line, paragraph};
use crate::answer::{Change, Trend};
use crate::model::units::{count, duration, number, shortened, three_digits};
use crate::{Diff, Error};

const ROWS: usize = 20;

impl Diff {
    /// Only JSON includes the [warnings](Diff::warnings).
    pub fn write(&self, format: AnswerFormat, out: impl Write) -> Result<(), Error> {
        buffered(out, |out| match format {
            AnswerFormat::Text => text(self, out),
            AnswerFormat::Json => pretty_json(self, out),
        })
    }
}

fn text(diff: &Diff, out: &mut impl Write) -> io::Result<()> {
    let all = || diff.frames.iter().chain(&diff.milestones).chain(&diff.stages).chain(&diff.spans);
    let found = |trend| all().filter(|change| change.verdict == trend).count() as u64;
    let tallies = [
        (Trend::Worse, "worse"),
        (Trend::Better, "better"),
        (Trend::Added, "new"),
        (Trend::Removed, "gone"),
        (Trend::Unknown, "unsure"),
    ];
    let tallies = tallies
        .into_iter()
        .filter(|it| found(it.0) > 0)
        .map(|(trend, word)| format!("{} {word}", number(found(trend))));
    // A wait of 0 on both sides is the same however few the frames are.
    let medians_agree = match diff.frames.iter().find(|it| it.is_median()) {
        Some(latency) => latency.verdict == Trend::Same,
        None => all().filter(|it| it.is_median()).any(|it| it.verdict == Trend::Same),
    };
    let verdict = match diff.different {
        true => format!(
            "Different. Of {}, {}.",
            count(all().count() as u64, "figure"),
            tallies.collect::<Vec<_>>().join(", ")
        ),
        false if !medians_agree => "There is too little to tell a change from noise.".into(),
        false => "No change can be told from noise.".into(),
    };
    paragraph(
        out,
        &format!("From {} to {}", shortened(&diff.before, 45), shortened(&diff.after, 45)),
    )?;
    paragraph(out, &verdict)?;

    let is_told = |it: &&Change| it.figure != "drop_rate" || it.values()[..2] != [Some(0.0); 2];
    // Runs with different names are not alike, so no row pools them.
    let has_runs = diff.frames.iter().any(|it| !it.name.is_empty());
    table(
        "<Frames",
        diff.frames.iter().filter(is_told).filter(|it| !has_runs || !it.name.is_empty()),
        out,
    )?;
    table("<Milestones", diff.milestones.iter(), out)?;
    let stages = diff.stages.iter().filter(|it| {
        it.verdict.is_change() && (it.before.is_some() == it.after.is_some()) || it.is_median()
    });
    table("<Stages", stages, out)?;
    for it in &diff.functions {
        let file = it.file.as_ref().and_then(|file| {
            Some(format!(" ({}:{})", shortened(file.rsplit('/').next()?, 40), it.line?))
        });
        let [stage, function] = [&it.stage, &it.function].map(|name| shortened(name, 60));
        let verb = if it.grew { "gained is" } else { "lost was" };
        paragraph(
            out,
            &format!(
                "Most of the time that {stage} {verb} in {function}{}.",
                file.unwrap_or_default()
            ),
        )?;
    }
    // A span's p90 is worth a row only where its p50 did not move.
    let is_shown = |it: &Change| {
        let [before, after, ..] = it.values();
        let may_differ =
            before.zip(after).is_none_or(|(before, after)| (after - before).abs() > before / 10.0);
        it.verdict.is_change() || it.verdict == Trend::Unknown && it.is_median() && may_differ
    };
    let medians: HashSet<_> = diff
        .spans
        .iter()
        .filter(|it| it.is_median() && is_shown(it))
        .map(|it| (&it.name, &it.domain))
        .collect();
    let spans = diff.spans.iter().filter(|it| {
        is_shown(it) && (it.is_median() || !medians.contains(&(&it.name, &it.domain)))
    });
    table("<Layers and other spans", spans.clone(), out)?;
    let rest =
        diff.spans.iter().filter(|it| it.is_median()).count().saturating_sub(spans.count()) as u64;
    if rest > 0 {
        writeln!(out)?;
        line(
            out,
            &format!(
                "{} with no clear change; --format json has every figure.",
                count(rest, "span")
            ),
        )?;
    }
    Ok(())
}

/// Changes come first where there are too many rows.
fn table<'a>(
    title: &str,
    changes: impl Iterator<Item = &'a Change>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut changes: Vec<_> = changes.collect();
    let all = changes.len();
    changes.sort_by_key(|change| all > ROWS && !change.verdict.is_change());
    let mut table = Table::new(&[title, "figure", "before", "after", "change", "interval", "="]);
    for change in changes.iter().take(ROWS) {
        let is_time = change.figure.ends_with("_ns");
        let size = |value: f64| {
            if is_time {
                duration(value.abs() as u64)
            } else {
                format!("{}%", three_digits(value.abs() * 100.0))
            }
        };
        let signed = |value: f64| {
            format!("{}{}", if value < 0.0 { '-' } else { '+' }, size(value).replace('%', " pt"))
        };
        let [before, after, low, high] = change.values();
        let step =
            before.zip(after).map_or("-".into(), |(before, after)| match is_time && before > 0.0 {
                true => format!("{:+.1}%", (after / before - 1.0) * 100.0),
                false => signed(after - before),
            });
        let interval = match (low.map(signed), high.map(signed)) {
            (Some(low), Some(high)) => format!("{low} to {high}"),
            (Some(low), None) => format!("{low} or more"),
            (None, Some(high)) => format!("{high} or less"),
            (None, None) if before.and(after).is_some() => "no bound".into(),
            (None, None) => "-".into(),
        };
        let verdict = match change.verdict {
            Trend::Worse => "WORSE",
            Trend::Better => "better",
            Trend::Added => "new",
            Trend::Removed => "gone",
            Trend::Same => "",
            Trend::Unknown => "unsure",
        };
        let is_twin = |other: &&Change| other.name == change.name && other.domain != change.domain;
        let name = match (&change.domain, changes.iter().any(is_twin)) {
            (None, _) if change.name.is_empty() => "all".into(),
            (Some(domain), true) => format!("{} on {domain}", change.name),
            _ => change.name.clone(),
        };
        let name = change.run.iter().fold(name, |name, run| format!("{name} of {run}"));
        let figure = change.figure.trim_end_matches("_ns").replace('_', " ");
        let [before, after] = [before, after].map(|value| value.map_or("-".into(), size));
        table.row(&name, [figure, before, after, step, interval, verdict.into()]);
    }
    table.write(out)?;
    if all > ROWS {
        line(out, &format!("  {} more, in JSON", number((all - ROWS) as u64)))
    } else {
        Ok(())
    }
}
