//! The threads' side: NVTX, CUDA's calls, and those of the OS and of libraries.

use rustc_hash::FxHashMap;

use super::export::Export;
use super::{Builder, global_pid, launch_id, pid, time};
use crate::model::{Marker, Process, Time, Value};
use crate::read::database::Cell;
use crate::read::import::{Details, Kind, OverLimit, Slice};

/// Outermost first, which decides between calls that coincide.
const CALL_TABLES: [&str; 5] = [
    "CUDNN_EVENTS",
    "CUBLAS_EVENTS",
    "CUPTI_ACTIVITY_KIND_RUNTIME",
    "CUPTI_ACTIVITY_KIND_DRIVER",
    "OSRT_API",
];
const NVTX_COLUMNS: [&str; 13] = [
    "start",
    "end?",
    "eventType",
    "globalTid?",
    "text?",
    "textId?",
    "domainId?",
    "uint64Value?",
    "int64Value?",
    "doubleValue?",
    "uint32Value?",
    "int32Value?",
    "floatValue?",
];

/// `cudaLaunchKernel_v7000` without the release that brought it. `cuMemcpy_v2` is a name of its own.
fn without_release(name: &str) -> &str {
    let is_release = |text: &str| text.len() >= 4 && text.bytes().all(|it| it.is_ascii_digit());
    name.rsplit_once("_v").filter(|it| is_release(it.1)).map_or(name, |it| it.0)
}

impl Builder<'_> {
    pub(super) fn read_host(&mut self, export: &mut Export) -> Result<(), OverLimit> {
        export.scan("PROCESSES", &["globalPid?", "name?"], |[id, name]| {
            self.process_names.extend(id.integer().zip(name.text().map(Into::into)));
            Ok(())
        })?;
        export.scan("ThreadNames", &["globalTid?", "nameId?"], |[id, name]| {
            let name =
                name.integer().and_then(|it| self.strings.get(&it)).filter(|it| !it.is_empty());
            self.thread_names.extend(id.integer().zip(name.map(|it| it.to_string())));
            Ok(())
        })?;
        self.read_nvtx(export)?;
        for table in CALL_TABLES {
            let columns = &["start", "end", "globalTid", "nameId", "correlationId?"];
            export.scan(table, columns, |[start, end, thread, name, correlation]| {
                let Some((start, end)) = self.times(start, end) else { return Ok(()) };
                let thread = thread.integer().unwrap_or(0);
                let (row, name) = (self.thread(thread)?, self.name(name, without_release)?);
                self.import.push(row, Slice::new(Kind::Nested, name, start, end));
                let track = self.import.track(row);
                self.import
                    .store
                    .launches
                    .extend(launch_id(thread, correlation).map(|id| (id, start, track)));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn read_nvtx(&mut self, export: &mut Export) -> Result<(), OverLimit> {
        // A range that was open when the session stopped is given one of these for its end.
        let mut stops = [None; 2];
        export.scan("ANALYSIS_DETAILS", &["duration?", "stopTime?"], |cells| {
            stops = cells.map(time);
            Ok(())
        })?;
        let mut domains = FxHashMap::default();
        export.scan(
            "NVTX_EVENTS",
            &NVTX_COLUMNS,
            |[start, end, kind, thread, text, text_id, domain, payloads @ ..]| {
                let domain = (global_pid(thread.integer().unwrap_or(0)), domain.integer());
                // Each second number is that of an event from a text file.
                let kind = match kind.integer() {
                    Some(34 | 65) => None,
                    Some(59 | 70) => Some(Kind::Nested),
                    Some(60 | 71) => Some(Kind::Overlay),
                    Some(75) => {
                        let name = self.import.name(&self.text(if text.text().is_some() {
                            text
                        } else {
                            text_id
                        }))?;
                        domains.insert(domain, name);
                        return Ok(());
                    }
                    _ => return Ok(()),
                };
                let is_open = kind.is_none() || time(end).is_none() || stops.contains(&time(end));
                let Some((start, end)) = self.times(start, if is_open { start } else { end })
                else {
                    return Ok(());
                };
                // Some releases give such a range the system's clock for both of its times.
                if !is_open && start == end && stops[0].is_some_and(|it| start > it) {
                    self.timeless += 1;
                    return Ok(());
                }
                let row = self.thread(thread.integer().unwrap_or(0))?;
                let text = text
                    .text()
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| self.text(text_id).into());
                let mut named = self.import.span_name(&text)?;
                let (kind, end) = match kind {
                    None => {
                        let track = self.import.track(row);
                        self.import.store.markers.push(Marker {
                            track,
                            name: named.name,
                            time: start,
                        });
                        return Ok(());
                    }
                    Some(Kind::Nested) if is_open => (Kind::Unfinished, Time::MAX),
                    Some(_) if is_open => (Kind::Endless, end),
                    Some(kind) => (kind, end),
                };
                let domain = domains.get(&domain).copied().map(Value::Name);
                for (name, value) in [("domain", domain), ("payload", payload(payloads))] {
                    let Some(value) = value else { continue };
                    let name = self.import.name(name)?;
                    self.import.add_argument(&mut named, name, value);
                }
                let slice = self.import.store.slice(kind, named, (start, end), Details::default());
                self.import.push(row, slice);
                Ok(())
            },
        )
    }

    #[inline]
    fn thread(&mut self, global_tid: i64) -> Result<usize, OverLimit> {
        if let Some(&row) = self.threads.get(&global_tid) {
            return Ok(row);
        }
        let (pid, tid) = (pid(global_tid), global_tid - global_pid(global_tid));
        let process = *self.processes.entry(global_pid(global_tid)).or_insert_with_key(|id| {
            let name = self.process_names.remove(id).unwrap_or_else(|| format!("process {pid}"));
            self.import.tables.add_process(Process { pid, name })
        });
        let name = self.thread_names.remove(&global_tid).unwrap_or_else(|| format!("thread {tid}"));
        let domain = self.import.tables.domain("cpu");
        let row = self.import.add_track(name, domain, Some((process, tid as u64)))?;
        Ok(*self.threads.entry(global_tid).or_insert(row))
    }
}

/// Older exports write 0 in the columns that an event does not use.
fn payload(cells: [Cell; 6]) -> Option<Value> {
    let values = cells.into_iter().filter_map(|cell| match cell {
        Cell::Integer(value) => Some(Value::Signed(value)),
        Cell::Real(value) => Some(Value::Float(value)),
        _ => None,
    });
    let is_only = values.clone().count() == 1;
    values.into_iter().find(|it| is_only || it.number() != Some(0.0))
}
