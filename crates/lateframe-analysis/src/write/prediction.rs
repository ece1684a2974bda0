//! Renders a prediction.

use std::io::{self, Write};

use super::format::{AnswerFormat, buffered, pretty_json};
use super::table::{Table, line, paragraph};
use crate::figures::Frames;
use crate::model::units::{count, duration, number, percent, run_label, shortened, three_digits};
use crate::{Changes, Error, Prediction};

const MOST_ROWS: usize = 10;

impl Prediction {
    /// Only JSON includes the [warnings](Prediction::warnings).
    pub fn write(&self, format: AnswerFormat, out: impl Write) -> Result<(), Error> {
        buffered(out, |out| match format {
            AnswerFormat::Text => text(self, out),
            AnswerFormat::Json => pretty_json(self, out),
        })
    }
}

fn title(changes: &Changes) -> String {
    let scales = changes
        .scale
        .iter()
        .map(|(name, factor)| format!("{} taking {factor}× its time", shortened(name, 60)));
    let workers = changes
        .workers
        .iter()
        .map(|(name, &all)| format!("{} for {}", count(all as u64, "worker"), shortened(name, 60)));
    let rate = changes.rate.map(|rate| format!("frames coming {rate}× as often"));
    let all: Vec<_> = scales.chain(workers).chain(rate).collect();
    match all.is_empty() {
        true => "With no change; --scale, --workers and --rate make one:".into(),
        false => format!("With {}:", all.join(", and ")),
    }
}

fn figures(
    title: &str,
    both: [&Frames; 2],
    has_milestones: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut table = Table::new(&[&format!("<{title}"), "recorded", "predicted"]);
    let time = |ns: Option<u64>| ns.map_or("-".into(), duration);
    let share = |found: u64, of: u64| {
        format!(
            "{} of {} ({})",
            number(found),
            number(of),
            percent(found as f64 / of.max(1) as f64)
        )
    };
    table.row("latency p50", both.map(|it| time(it.latency.p50_ns)));
    table.row("latency p99", both.map(|it| time(it.latency.p99_ns)));
    if both[0].with_deadline > 0 {
        let has_one_deadline = both[0].with_own_deadline == 0 && !has_milestones;
        let label = both[0]
            .deadline_ns
            .filter(|_| has_one_deadline)
            .map_or("late".into(), |ns| format!("late, over {}", duration(ns)));
        table.row(&label, both.map(|it| share(it.late.unwrap_or(0), it.with_deadline)));
    }
    if both.iter().any(|it| it.dropped > 0) {
        table.row("dropped", both.map(|it| share(it.dropped, it.decided())));
    }
    table.row("frames a second", both.map(|it| it.throughput_hz.map_or("-".into(), three_digits)));
    table.write(out)
}

fn text(prediction: &Prediction, out: &mut impl Write) -> io::Result<()> {
    paragraph(out, &title(&prediction.changes))?;
    let runs = &prediction.runs;
    if runs.len() < 2 {
        figures(
            "Frames",
            [&prediction.before, &prediction.after],
            !prediction.milestones.is_empty(),
            out,
        )?;
    }
    for run in runs.iter().take(MOST_ROWS).filter(|_| runs.len() > 1) {
        figures(
            &shortened(&run_label(&run.name, run.instance), 40),
            [&run.before, &run.after],
            !prediction.milestones.is_empty(),
            out,
        )?;
    }
    let mut table = Table::new(&["<Milestones", "recorded", "predicted"]);
    for row in prediction.milestones.iter().take(MOST_ROWS) {
        let run = (runs.len() > 1).then(|| format!(" of {}", run_label(&row.run, row.instance)));
        let name = format!("{}{}", row.name, run.unwrap_or_default());
        let kinds = [
            ("first", [&row.before.first, &row.after.first]),
            ("gap", [&row.before.gap, &row.after.gap]),
        ];
        for (kind, both) in kinds.into_iter().filter(|it| it.1[0].count > 0) {
            table.row(
                &format!("{name}, {kind} p50"),
                both.map(|it| it.time.p50_ns.map_or("-".into(), duration)),
            );
            table.row(
                &format!("{name}, {kind} p99"),
                both.map(|it| it.time.p99_ns.map_or("-".into(), duration)),
            );
            if let Some(ns) = both[0].deadline_ns {
                let late = both
                    .map(|it| format!("{} of {}", number(it.late.unwrap_or(0)), number(it.count)));
                table.row(&format!("{name}, {kind} over {}", duration(ns)), late);
            }
        }
    }
    table.write(out)?;

    let mut table = Table::new(&["<Workers, by their longest stage", "recorded", "predicted"]);
    for stage in prediction.stages.iter().take(MOST_ROWS) {
        let cells = [&stage.before, &stage.after].map(|it| {
            let both = it.workers.zip(it.busy);
            both.map_or("no limit".into(), |(all, busy)| {
                format!("{} ({} busy)", number(all as u64), percent(busy))
            })
        });
        table.row(&stage.name, cells);
    }
    table.write(out)?;
    writeln!(out)?;
    if prediction.before.with_deadline == 0 {
        line(out, "--deadline 33ms would add the count of late frames.")?;
    }
    line(out, "This assumes:")?;
    prediction.assumptions.iter().try_for_each(|it| paragraph(out, &format!("- {it}.")))
}
