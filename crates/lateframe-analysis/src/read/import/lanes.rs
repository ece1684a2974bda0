//! Lays work that overlaps out on tracks, for a format that does not say what ran it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::importer::{Importer, OverLimit};
use crate::model::{ProcessId, Time};

/// As many tracks as the work needs at once. It must come in order of start.
pub(in crate::read) struct Lanes {
    name: String,
    process: ProcessId,
    /// Each one's row, by when it is free.
    rows: BinaryHeap<Reverse<(Time, usize)>>,
}

impl Lanes {
    /// The tracks are called `name` and a number.
    pub(in crate::read) fn new(name: String, process: ProcessId) -> Self {
        Self { name, process, rows: BinaryHeap::new() }
    }

    /// The row of the track that has been free for longest, or of a new one.
    pub(in crate::read) fn take(
        &mut self,
        start: Time,
        end: Time,
        import: &mut Importer,
    ) -> Result<usize, OverLimit> {
        if let Some(mut first) = self.rows.peek_mut().filter(|first| first.0.0 <= start) {
            first.0.0 = end;
            return Ok(first.0.1);
        }
        let (name, domain) =
            (format!("{} {}", self.name, self.rows.len() + 1), import.tables.domain("cpu"));
        let thread = Some((self.process, import.store.slices.len() as u64 + 1));
        let row = import.add_track(name, domain, thread)?;
        self.rows.push(Reverse((end, row)));
        Ok(row)
    }
}
