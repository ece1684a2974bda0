//! Lines up text in columns that fit the page.

use std::io::{self, Write};

use unicode_truncate::{Alignment, UnicodeTruncateStr};
use unicode_width::UnicodeWidthStr;

use crate::model::units::{number, printable, shortened};

const PAGE_WIDTH: usize = 100;
const GAP: usize = 2;

pub(super) struct Table {
    /// Columns of words are set to the left, and cut where the page is too narrow.
    is_words: Vec<bool>,
    /// Set to the left too, but never cut.
    is_picture: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// The first heading is the table's title. A heading that starts with `<` is over words, and
    /// the heading `=` over what must not be cut.
    pub(super) fn new(headings: &[&str]) -> Self {
        let is_words = headings.iter().map(|heading| heading.starts_with('<')).collect();
        let row =
            headings.iter().map(|heading| heading.trim_start_matches(['<', '=']).into()).collect();
        let is_picture = headings.iter().map(|&heading| heading == "=").collect();
        Self { is_words, is_picture, rows: vec![row] }
    }

    pub(super) fn row(&mut self, name: &str, cells: impl IntoIterator<Item = String>) {
        let cells = [format!("  {name}")].into_iter().chain(cells);
        self.rows.push(cells.map(|cell| printable(&cell)).collect());
    }

    /// Writes a blank line and the table, or nothing if it has no rows.
    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(if self.rows.len() > 1 { b"\n" } else { b"" })?;
        self.write_close(out)
    }

    /// As `write`, and says how many of `all` rows it left out.
    pub(super) fn write_part(
        &self,
        all: usize,
        shown: usize,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.write(out)?;
        match all.saturating_sub(shown) {
            0 => Ok(()),
            more => line(out, &format!("  {} more, in JSON and CSV", number(more as u64))),
        }
    }

    /// With no blank line.
    pub(super) fn write_close(&self, out: &mut impl Write) -> io::Result<()> {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let widths = self.widths();
        for row in &self.rows {
            let cells =
                row.iter().enumerate().filter(|&(at, _)| widths[at] > 0).map(|(at, cell)| {
                    let side = if self.is_words[at] || self.is_picture[at] {
                        Alignment::Left
                    } else {
                        Alignment::Right
                    };
                    shortened(cell, widths[at]).unicode_pad(widths[at], side, true).into_owned()
                });
            line(out, cells.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end())?;
        }
        Ok(())
    }

    /// A column with nothing to say gets no width, and is left out.
    fn widths(&self) -> Vec<usize> {
        let widest = |at: usize| {
            let cells = || self.rows.iter().filter_map(|row| row.get(at));
            let is_blank = cells().skip(1).all(|cell| cell.is_empty() || cell == "-");
            cells()
                .map(|cell| cell.width().min(PAGE_WIDTH))
                .max()
                .filter(|_| !is_blank)
                .unwrap_or(0)
        };
        let columns = 0..self.is_words.len();
        let mut widths: Vec<_> = columns.clone().map(widest).collect();
        let gaps = GAP * widths.iter().skip(1).filter(|&&width| width > 0).count();
        while widths.iter().sum::<usize>() + gaps > PAGE_WIDTH {
            let words = columns.clone().filter(|&at| self.is_words[at] && widths[at] > 1);
            // The first column says what the row is, so it gives way last.
            let Some(at) = words.max_by_key(|&at| widths[at] * if at == 0 { 2 } else { 5 }) else {
                break;
            };
            widths[at] -= 1;
        }
        widths
    }
}

/// A blank line and the first `most` rows, or nothing where there are none.
pub fn text_table(
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
    most: usize,
) -> String {
    let (mut table, mut rows, mut out) = (Table::new(headings), rows, Vec::new());
    for row in rows.by_ref().take(most) {
        row.split_first().inspect(|(name, cells)| table.row(name, cells.iter().cloned()));
    }
    let more = Some(rows.count() as u64).filter(|&more| more > 0);
    more.inspect(|&more| table.row(&format!("{} more", number(more)), []));
    // Writing to memory does not fail.
    let _ = table.write(&mut out);
    String::from_utf8_lossy(&out).into()
}

/// Writes one line, cut to the page.
pub(super) fn line(out: &mut impl Write, text: &str) -> io::Result<()> {
    writeln!(out, "{}", shortened(&printable(text), PAGE_WIDTH))
}

/// Writes sentences or an item of a list, wrapped to the page.
pub(super) fn paragraph(out: &mut impl Write, text: &str) -> io::Result<()> {
    // A figure stays with its unit.
    let text = ["ns", "µs", "ms"].iter().fold(printable(text), |text, unit| {
        text.replace(&format!(" {unit}"), &format!("\u{a0}{unit}"))
    });
    let options = textwrap::Options::new(PAGE_WIDTH)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .subsequent_indent(if text.starts_with("- ") { "  " } else { "" });
    writeln!(out, "{}", textwrap::fill(&text, options).replace('\u{a0}', " "))
}
