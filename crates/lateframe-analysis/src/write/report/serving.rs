//! The report's tables of milestones, of groups by an attribute, and of batches.

use std::io::{self, Write};

use super::text::{ROWS, time};
use crate::figures::{Figures, Group, StageRow};
use crate::model::units::{count, duration, number, run_label, shortened, three_digits};
use crate::write::table::Table;

/// Empty where there is only one name of run, so that the column is left out.
pub(super) fn run_of(report: &Figures, stage: &StageRow) -> String {
    stage.run.clone().filter(|_| report.has_unlike_runs()).unwrap_or_default()
}

fn late(count: Option<u64>) -> String {
    count.map_or("-".into(), number)
}

pub(super) fn milestones(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&[
        "<Milestones",
        "<run",
        "count",
        "deadline",
        "late",
        "p50",
        "p90",
        "p99",
        "max",
    ]);
    for row in report.milestones.iter().take(ROWS) {
        let run =
            if report.runs.len() > 1 { run_label(&row.run, row.instance) } else { String::new() };
        for (kind, legs) in row.legs().into_iter().filter(|it| it.1.count > 0) {
            let counts = [
                run.clone(),
                number(legs.count),
                legs.deadline_ns.map_or("-".into(), duration),
                late(legs.late),
            ];
            let times = [legs.time.p50_ns, legs.time.p90_ns, legs.time.p99_ns, legs.time.max_ns];
            table.row(
                &format!("{}, {}", shortened(&row.name, 40), kind.word()),
                counts.into_iter().chain(times.map(time)),
            );
        }
    }
    table.write_part(report.milestones.len(), ROWS, out)
}

/// The milestone that is shown is the one that came most often.
pub(super) fn groups(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let Some(all) = &report.groups else { return Ok(()) };
    let commonest = report.milestones.iter().max_by_key(|row| row.first.count + row.gap.count);
    let name = commonest.map(|row| shortened(&row.name, 12)).unwrap_or_default();
    let titles =
        [format!("<By {}", shortened(&all.by, 30)), format!("first {name} p99"), "gap p99".into()];
    let mut table = Table::new(&[
        &titles[0], "frames", "late", "dropped", "p50", "p90", "p99", "max", &titles[1], &titles[2],
    ]);
    let mut row = |label: String, Group { frames, milestones, .. }: &Group| {
        let dropped = if frames.dropped > 0 { number(frames.dropped) } else { String::new() };
        let own = milestones.iter().find(|row| Some(row.key) == commonest.map(|it| it.key));
        let legs = own.map_or([None; 2], |row| [row.first.time.p99_ns, row.gap.time.p99_ns]);
        let latency = [
            frames.latency.p50_ns,
            frames.latency.p90_ns,
            frames.latency.p99_ns,
            frames.latency.max_ns,
        ];
        let cells = [number(frames.measured()), late(frames.late), dropped]
            .into_iter()
            .chain(latency.map(time));
        table.row(&label, cells.chain(legs.map(|ns| ns.map(duration).unwrap_or_default())));
    };
    for group in &all.groups {
        let label = match &group.value {
            serde_json::Value::Null => "(not set)".into(),
            value => value.as_str().map_or_else(|| value.to_string(), Into::into),
        };
        row(label, group);
    }
    all.other_groups.iter().for_each(|rest| row(count(rest.values, "other value"), rest));
    table.write(out)
}

pub(super) fn batches(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&[
        "<Batches",
        "<run",
        "count",
        "mean size",
        "largest",
        "wait to fill p50",
        "p99",
    ]);
    let rows = report.stages.iter().filter_map(|stage| Some((stage, stage.batches.as_ref()?)));
    for (stage, row) in rows.clone().take(ROWS) {
        let sizes = [three_digits(row.size.mean), number(row.size.max.unwrap_or(0))];
        let cells = [run_of(report, stage), number(row.count)].into_iter().chain(sizes);
        table.row(&stage.name, cells.chain([row.fill.p50_ns, row.fill.p99_ns].map(time)));
    }
    table.write_part(rows.count(), ROWS, out)
}
