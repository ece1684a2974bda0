//! Markdown tables, padded so that they also read well in a terminal.

use std::fmt;

pub struct Table<const COLUMNS: usize> {
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![headings.map(String::from)] }
    }

    pub fn row(&mut self, cells: [&str; COLUMNS]) {
        self.rows.push(cells.map(String::from));
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max)
        });
        let rule = widths.map(|width| "-".repeat(width));
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            writeln!(out)?;
            for (cell, width) in row.iter().zip(widths) {
                write!(out, "| {cell:width$} ")?;
            }
            write!(out, "|")?;
        }
        Ok(())
    }
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}
