//! Gives each process and thread of the file its place in the tables, and its name.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::scalar::Raw;
use crate::model::{DomainId, Process, SourceId, Tables, Track};

/// A `pid` or `tid`, which some writers give as text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Id {
    Number(i64),
    Text(usize),
}

/// What a row of the file holds. One `pid` and `tid` may have several.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Row {
    Thread,
    /// The process's async spans, whatever thread began them.
    Async,
    /// A queue of the device that its process stands for, or of this domain.
    Device(Option<DomainId>),
}

#[derive(Default)]
struct Labels {
    name: Option<String>,
    label: Option<String>,
}

#[derive(Default)]
pub(super) struct Tracks {
    texts: IndexSet<Box<str>, FxBuildHasher>,
    rows: IndexSet<(Id, Id, Row), FxBuildHasher>,
    processes: IndexMap<Id, Labels, FxBuildHasher>,
    thread_names: FxHashMap<(Id, Id), String>,
}

impl Tracks {
    #[inline]
    fn id(&mut self, raw: Raw) -> Id {
        match raw.scaled(0).and_then(|number| i64::try_from(number).ok()) {
            Some(number) => Id::Number(number),
            None if raw.is_absent() => Id::Number(0),
            None => Id::Text(self.texts.insert_full(raw.text().into()).0),
        }
    }

    /// Counts from 0. Adding `Tables::tracks`'s length gives the id that the track will have.
    #[inline(never)]
    pub(super) fn row(&mut self, pid: Raw, tid: Raw, row: Row) -> usize {
        let tid = if row == Row::Async { Id::Number(0) } else { self.id(tid) };
        let key = (self.id(pid), tid, row);
        self.rows.insert_full(key).0
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len().max(self.thread_names.len()).max(self.processes.len())
    }

    /// Says whether `what` is a kind of name.
    pub(super) fn name(&mut self, what: &[u8], pid: Raw, tid: Raw, args: Raw) -> bool {
        let text =
            |key| Some(args.get(key).text().trim().to_owned()).filter(|text| !text.is_empty());
        let (pid, tid) = (self.id(pid), self.id(tid));
        match what {
            b"thread_name" => self.thread_names.extend(text("name").map(|name| ((pid, tid), name))),
            b"process_name" => self.processes.entry(pid).or_default().name = text("name"),
            b"process_labels" => self.processes.entry(pid).or_default().label = text("labels"),
            _ => return false,
        }
        true
    }

    fn describe(&self, kind: &str, id: Id) -> String {
        match id {
            Id::Number(number) => format!("{kind} {number}"),
            Id::Text(at) => self.texts[at].to_string(),
        }
    }

    /// For each row, that of the device's queue which has the same `pid` and `tid`.
    pub(super) fn rows_beside(&self) -> Vec<Option<usize>> {
        let devices =
            self.rows.iter().enumerate().filter(|(_, row)| matches!(row.2, Row::Device(_)));
        let devices: FxHashMap<_, _> = devices.map(|(at, row)| ((row.0, row.1), at)).collect();
        self.rows.iter().map(|row| devices.get(&(row.0, row.1)).copied()).collect()
    }

    /// Adds the tracks in the order of their rows.
    pub(super) fn finish(self, source: SourceId, tables: &mut Tables) {
        let number =
            |id| if let Id::Number(number) = id { number.try_into().unwrap_or(0) } else { 0 };
        let mut processes = FxHashMap::default();
        for &(pid, tid, row) in &self.rows {
            let labels = self.processes.get(&pid);
            let name = self.thread_names.get(&(pid, tid)).cloned();
            if let Row::Device(domain) = row {
                let label = labels
                    .and_then(|it| it.label.clone())
                    .unwrap_or_else(|| self.describe("device", pid));
                let (name, domain) = (
                    name.unwrap_or_else(|| self.describe("queue", tid)),
                    domain.unwrap_or_else(|| tables.domain(&label)),
                );
                tables.add_track(Track { source, name, domain, thread: None });
                continue;
            }
            let process = *processes.entry(pid).or_insert_with(|| {
                let name = labels
                    .and_then(|it| it.name.clone())
                    .unwrap_or_else(|| self.describe("process", pid));
                tables.add_process(Process { pid: u32::try_from(number(pid)).unwrap_or(0), name })
            });
            let name = match row {
                Row::Async => "async".into(),
                _ => name.unwrap_or_else(|| self.describe("thread", tid)),
            };
            let domain = tables.domain("cpu");
            tables.add_track(Track { source, name, domain, thread: Some((process, number(tid))) });
        }
    }
}
