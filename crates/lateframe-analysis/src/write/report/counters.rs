//! The text report's tables of counters.

use std::io::{self, Write};

use crate::figures::{CounterRow, Figures, Status};
use crate::model::CounterMode;
use crate::model::units::{amount, number, percent};
use crate::write::table::Table;

const SAMPLED_ROWS: usize = 32;
const SPAN_ROWS: usize = 60;

fn cell(value: Option<f64>, row: &CounterRow) -> String {
    value.map_or("-".into(), |value| amount(value, &row.unit))
}

fn trust(row: &CounterRow) -> String {
    match row.status {
        Status::Exact => String::new(),
        Status::Scaled => format!("scaled from {}", percent(row.coverage)),
        Status::Unavailable => "unavailable".into(),
    }
}

pub(super) fn write(report: &Figures, out: &mut impl Write) -> io::Result<()> {
    let of_spans = report.spans.iter().flat_map(|span| &span.counters);
    let mut all = report.counters.iter().chain(&report.frame_counters).chain(of_spans);
    let first = all.next().map(|row| &row.domain);
    let has_domains = all.any(|row| Some(&row.domain) != first);
    let domain = |row: &CounterRow| if has_domains { row.domain.clone() } else { String::new() };

    let headings = ["<Counters by span", "<domain", "<counter", "mean", "min", "max", "total", "<"];
    let mut table = Table::new(&headings);
    let of_spans = report.spans.iter().map(|span| (span.name.as_str(), &span.counters));
    let groups = [("each frame", &report.frame_counters)].into_iter().chain(of_spans);
    let rows = groups.flat_map(|(name, rows)| {
        rows.iter().enumerate().map(move |(at, row)| (if at == 0 { name } else { "" }, row))
    });
    for (name, row) in rows.clone().take(SPAN_ROWS) {
        let figures = [row.mean, row.min, row.max, row.total].map(|value| cell(value, row));
        table.row(
            name,
            [domain(row), row.name.clone()].into_iter().chain(figures).chain([trust(row)]),
        );
    }
    table.write_part(rows.count(), SPAN_ROWS, out)?;

    let headings = [
        "<Counters",
        "<domain",
        "samples",
        "min",
        "mean",
        "max",
        "total",
        "a second",
        "a frame",
        "<",
    ];
    let mut table = Table::new(&headings);
    for row in report.counters.iter().take(SAMPLED_ROWS) {
        // What a running counter adds between two samples says little.
        let each =
            [row.min, row.mean, row.max].map(|it| it.filter(|_| row.mode != CounterMode::Delta));
        let figures = each.into_iter().chain([row.total, row.per_second, row.per_frame]);
        let samples = if row.count > 0 { number(row.count) } else { "-".into() };
        let cells = [domain(row), samples].into_iter().chain(figures.map(|it| cell(it, row)));
        table.row(&row.name, cells.chain([trust(row)]));
    }
    table.write_part(report.counters.len(), SAMPLED_ROWS, out)
}
