//! The rows of an Nsight Systems export. SQLite is left out, so that all the time goes to the reader.
//!
//! Each line is a table's name and then its cells, with spaces between.
#![no_main]

use lateframe_analysis::{Cell, Database, Options};

/// Of which every table has all.
const COLUMNS: &str = "uint64Value demangledName start end id value name nameId globalTid globalPid eventType text textId \
    int64Value correlationId deviceId streamId bytes copyKind graphId duration stopTime";

struct Lines(String);

fn cell(word: &str) -> Cell<'_> {
    let text = if word == "-" { Cell::Null } else { Cell::Text(word.as_bytes()) };
    word.parse().map(Cell::Integer).or(word.parse().map(Cell::Real)).unwrap_or(text)
}

impl Database for Lines {
    fn query(&self, sql: &str, take: &mut dyn FnMut(&[Cell]) -> bool) -> Result<(), String> {
        let rows = self.0.lines().filter_map(|line| line.split_once(' '));
        if sql.contains("sqlite_master") {
            rows.for_each(|(table, _)| _ = take(&[cell(table)]));
        } else if sql.contains("pragma_table_info") {
            COLUMNS.split(' ').for_each(|name| _ = take(&[cell(name)]));
        } else {
            for (_, words) in rows.filter(|(table, _)| sql.contains(&format!(" {table} "))) {
                let cells = words.split(' ').map(cell).chain(std::iter::repeat(Cell::Null));
                if words == "cut" || !take(&cells.take(sql.split(',').count()).collect::<Vec<_>>())
                {
                    return Err("malformed".into());
                }
            }
        }
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = Options::new().databases(|path, _| {
        Ok(Box::new(Lines(String::from_utf8_lossy(&std::fs::read(path).unwrap()).into())))
    });
    lateframe_fuzz::analyse(&[b"SQLite format 3\0\n", bytes].concat(), options)
});
