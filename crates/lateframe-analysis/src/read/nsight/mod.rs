//! Reads the SQLite export of Nsight Systems. `docs/import.md` says what becomes what.

mod device;
mod export;
mod host;

use std::path::Path;

use rustc_hash::FxHashMap;

use super::database::{Cell, Database};
use super::foreign;
use super::import::{Importer, LATEST_NS, OverLimit, Source};
use crate::Error;
use crate::model::units::tally_warnings;
use crate::model::{Health, NameId, ProcessId, Time};
use export::Export;

struct Builder<'a> {
    import: Importer<'a>,
    /// The table `StringIds`.
    strings: FxHashMap<i64, Box<str>>,
    /// Those of them that have been used as names.
    names: FxHashMap<i64, NameId>,
    /// By `globalPid`.
    processes: FxHashMap<i64, ProcessId>,
    process_names: FxHashMap<i64, String>,
    /// By `globalTid`.
    threads: FxHashMap<i64, usize>,
    thread_names: FxHashMap<i64, String>,
    /// By `globalPid`, device and stream.
    streams: FxHashMap<[i64; 3], usize>,
    events: u64,
    timeless: u64,
}

/// The low 24 bits of a `globalTid` are the thread, the next 24 its process, and the rest its machine.
fn global_pid(global_tid: i64) -> i64 {
    global_tid & !0xff_ffff
}

fn pid(global_id: i64) -> u32 {
    (global_id >> 24 & 0xff_ffff) as u32
}

/// Correlation ids count within a process.
fn launch_id(global_id: i64, correlation: Cell) -> Option<u64> {
    let correlation = correlation.integer().filter(|&id| id > 0)?;
    Some(u64::from(pid(global_id)) << 32 | u64::from(correlation as u32))
}

fn time(cell: Cell) -> Option<Time> {
    cell.integer().filter(|&ns| i128::from(ns).abs() < LATEST_NS).map(Time)
}

pub(super) fn read(
    path: &Path,
    database: &dyn Database,
    import: Importer,
) -> Result<Source, Error> {
    let refused = |problem: String| Error::content(path, problem);
    let mut export = Export::new(database).map_err(refused)?;
    if export.has_table_like("rocpd_") {
        return Err(refused(foreign::ROCPD.into()));
    }
    if !["stringids", "nvtx_events", "cupti_activity_kind_"]
        .iter()
        .any(|it| export.has_table_like(it))
    {
        return Err(refused("is an SQLite database, but no export of Nsight Systems".into()));
    }
    let (strings, names, processes, process_names, threads, thread_names, streams) =
        Default::default();
    let mut builder = Builder {
        import,
        strings,
        names,
        processes,
        process_names,
        threads,
        thread_names,
        streams,
        events: 0,
        timeless: 0,
    };
    builder.read(&mut export).map_err(|limit| refused(limit.words()))?;
    let Builder { mut import, events, timeless, .. } = builder;
    let mut warnings = export.problems();
    if events == 0 && !warnings.is_empty() {
        return Err(refused(format!("has no event that can be read: {}", warnings.join("; "))));
    }
    let intact = warnings.is_empty();
    warnings.extend(tally_warnings([(timeless, "event", "left out, for times that cannot be")]));
    (0..import.store.slices.len()).for_each(|row| import.store.sort_row(row));
    let notes = vec!["Nsight Systems does not say what it lost, or what recording cost"];
    import.finish(path, "", Health { events, intact, warnings, notes, ..Health::default() })
}

impl Builder<'_> {
    fn read(&mut self, export: &mut Export) -> Result<(), OverLimit> {
        export.scan("StringIds", &["id", "value"], |[id, value]| {
            self.strings.extend(id.integer().zip(value.text().map(Into::into)));
            Ok(())
        })?;
        self.read_host(export)?;
        self.read_devices(export)
    }

    /// A cell that is text, or the id of one. A cut may have taken that text.
    fn text(&self, cell: Cell) -> String {
        match cell.integer() {
            Some(id) => {
                self.strings.get(&id).map_or_else(|| format!("(string {id})"), |it| it.to_string())
            }
            None => cell.text().unwrap_or("(unnamed)".into()).into(),
        }
    }

    /// The same as a name, which `shorten` may cut.
    #[inline]
    fn name(&mut self, cell: Cell, shorten: fn(&str) -> &str) -> Result<NameId, OverLimit> {
        if let Some(&name) = cell.integer().and_then(|id| self.names.get(&id)) {
            return Ok(name);
        }
        let text = self.text(cell);
        let name = self.import.name(shorten(&text))?;
        self.names.extend(cell.integer().map(|id| (id, name)));
        Ok(name)
    }

    /// Counts an event, and gives its times if they can be.
    #[inline]
    fn times(&mut self, start: Cell, end: Cell) -> Option<(Time, Time)> {
        let times = time(start).zip(time(end)).filter(|(start, end)| start <= end);
        self.events += 1;
        self.timeless += u64::from(times.is_none());
        times
    }
}
