//! Reads an export's tables by the names of their columns, which move and change between versions.

use crate::model::units::printable;
use crate::read::database::{Cell, Database};
use crate::read::import::OverLimit;

pub(super) struct Export<'a> {
    database: &'a dyn Database,
    /// In lower case. Views and virtual tables are not among them, since they could run for ever.
    tables: Vec<String>,
    /// Each table that could not be read to its end.
    damaged: Vec<&'static str>,
    unknown_layouts: Vec<String>,
}

impl<'a> Export<'a> {
    /// An error continues a sentence that starts with the file.
    pub(super) fn new(database: &'a dyn Database) -> Result<Self, String> {
        let mut export =
            Self { database, tables: Vec::new(), damaged: Vec::new(), unknown_layouts: Vec::new() };
        let listed;
        (export.tables, listed) =
            export.texts("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0");
        match listed {
            Err(cause) if export.tables.is_empty() => {
                return Err(format!(
                    "is an SQLite database that is cut off or damaged before its list of tables ({})",
                    printable(&cause)
                ));
            }
            Err(_) => export.damaged.push("the list of tables"),
            Ok(()) => {}
        }
        Ok(export)
    }

    /// The first column in lower case, as far as it can be read.
    fn texts(&self, sql: &str) -> (Vec<String>, Result<(), String>) {
        let mut texts = Vec::new();
        let ended = self.database.query(sql, &mut |row| {
            texts.extend(row.first().and_then(|it| it.text()).map(|it| it.to_lowercase()));
            true
        });
        (texts, ended)
    }

    pub(super) fn has_table_like(&self, start: &str) -> bool {
        self.tables.iter().any(|it| it.starts_with(start))
    }

    /// Gives `take` each row of the table, if there is one.
    ///
    /// A column is `name`, or `name|other` for the first that the table has. One that ends in `?`
    /// is null where the table lacks it.
    pub(super) fn scan<const N: usize>(
        &mut self,
        table: &'static str,
        columns: &[&str; N],
        mut take: impl FnMut([Cell; N]) -> Result<(), OverLimit>,
    ) -> Result<(), OverLimit> {
        if !self.tables.contains(&table.to_lowercase()) {
            return Ok(());
        }
        let (present, listed) =
            self.texts(&format!("SELECT name FROM pragma_table_info('{table}')"));
        if listed.is_err() {
            self.damaged.push(table);
            return Ok(());
        }
        let mut chosen = Vec::new();
        for (place, column) in columns.iter().enumerate() {
            let mut names = column.trim_end_matches('?').split('|');
            match names.find(|it| present.contains(&it.to_lowercase())) {
                Some(name) => chosen.push((place, format!("\"{name}\""))),
                None if column.ends_with('?') => {}
                None => {
                    let column = column.replace('|', " or ");
                    self.unknown_layouts
                        .push(format!("the table {table} was left out, having no column {column}"));
                    return Ok(());
                }
            }
        }
        let mut taken = Ok(());
        let (places, names): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
        if names.is_empty() {
            return Ok(());
        }
        let sql = format!("SELECT {} FROM {table} NOT INDEXED", names.join(", "));
        let ended = self.database.query(&sql, &mut |row| {
            let mut cells = [Cell::Null; N];
            places.iter().zip(row).for_each(|(&place, &cell)| cells[place] = cell);
            taken = take(cells);
            taken.is_ok()
        });
        self.damaged.extend(ended.err().map(|_| table));
        taken
    }

    pub(super) fn problems(mut self) -> Vec<String> {
        if !self.damaged.is_empty() {
            self.unknown_layouts.push(format!(
                "the file is cut off or damaged, so only part was read of {}",
                self.damaged.join(", ")
            ));
        }
        self.unknown_layouts
    }
}
