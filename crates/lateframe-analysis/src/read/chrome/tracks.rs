//! Gives each process and thread of the file its place in the tables, and its name.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::devices::Role;
use crate::model::{DomainId, Process, SourceId, Tables, Track};
use crate::read::json::Raw;

/// A `pid` or `tid`, which some writers give as text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Number(i64),
    Text(usize),
}

/// Counts the pairs of `pid` and `tid` that flows have.
pub(super) type ThreadNo = usize;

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
    flow_threads: IndexSet<(Id, Id), FxBuildHasher>,
    /// For each row, the one that has its slices, if any have moved.
    homes: Vec<usize>,
}

impl Tracks {
    #[inline]
    pub(super) fn id(&mut self, raw: Raw) -> Id {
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

    /// Unlike a row, it makes no track.
    pub(super) fn thread(&mut self, pid: Raw, tid: Raw) -> ThreadNo {
        let key = (self.id(pid), self.id(tid));
        self.flow_threads.insert_full(key).0
    }

    /// That of its longest list.
    pub(super) fn len(&self) -> usize {
        let named = self.thread_names.len().max(self.processes.len());
        self.rows.len().max(self.flow_threads.len()).max(named)
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn is_async(&self, row: usize) -> bool {
        self.rows[row].2 == Row::Async
    }

    /// The rows that look like threads, with their `pid` and `tid`.
    pub(super) fn threads(&self) -> impl Iterator<Item = (usize, Id, Id)> {
        let threads = self.rows.iter().enumerate().filter(|it| it.1.2 == Row::Thread);
        threads.map(|(row, &(pid, tid, _))| (row, pid, tid))
    }

    pub(super) fn process_names(&self) -> impl Iterator<Item = &str> {
        self.processes.values().filter_map(|it| it.name.as_deref())
    }

    /// Its name and its label.
    pub(super) fn process(&self, pid: Id) -> (Option<&str>, Option<&str>) {
        self.processes
            .get(&pid)
            .map_or((None, None), |it| (it.name.as_deref(), it.label.as_deref()))
    }

    pub(super) fn thread_name(&self, pid: Id, tid: Id) -> Option<&str> {
        self.thread_names.get(&(pid, tid)).map(String::as_str)
    }

    pub(super) fn move_rows(&mut self, homes: &[usize]) {
        self.homes = homes.into();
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

    /// For each [`ThreadNo`], its row and that of the device's queue which has the same ids.
    pub(super) fn rows_by_thread(&self) -> Vec<[Option<usize>; 2]> {
        let mut all = vec![[None; 2]; self.flow_threads.len()];
        for (at, &(pid, tid, row)) in self.rows.iter().enumerate().filter(|it| it.1.2 != Row::Async)
        {
            if let Some(thread) = self.flow_threads.get_index_of(&(pid, tid)) {
                all[thread][usize::from(row != Row::Thread)] =
                    Some(*self.homes.get(at).unwrap_or(&at));
            }
        }
        all
    }

    /// Adds the tracks in the order of their rows. A row with no role is what it looked like.
    pub(super) fn add_to(&self, tables: &mut Tables, source: SourceId, roles: &[Role]) {
        let number =
            |id| if let Id::Number(number) = id { number.try_into().unwrap_or(0) } else { 0 };
        let mut processes = FxHashMap::default();
        for (at, &(pid, tid, row)) in self.rows.iter().enumerate() {
            let ((process_name, label), role) = (self.process(pid), roles.get(at));
            let name = |kind| {
                self.thread_name(pid, tid).map_or_else(|| self.describe(kind, tid), Into::into)
            };
            let (name, domain, thread) = match (row, role) {
                (_, Some(Role::Device(queue))) => {
                    let name = queue.name.clone().unwrap_or_else(|| name("queue"));
                    (name, tables.domain(&queue.device), None)
                }
                (Row::Device(domain), _) => {
                    let label = label.map_or_else(|| self.describe("device", pid), Into::into);
                    (name("queue"), domain.unwrap_or_else(|| tables.domain(&label)), None)
                }
                (Row::Thread | Row::Async, _) => {
                    // The layers of calls are all one process's.
                    let key = Some(pid).filter(|_| role != Some(&Role::Layer));
                    let process = *processes.entry(key).or_insert_with(|| {
                        let name =
                            process_name.map_or_else(|| self.describe("process", pid), Into::into);
                        tables.add_process(Process {
                            pid: u32::try_from(number(pid)).unwrap_or(0),
                            name,
                        })
                    });
                    let name = if row == Row::Async { "async".into() } else { name("thread") };
                    (name, tables.domain("cpu"), Some((process, number(tid))))
                }
            };
            tables.add_track(Track { source, name, domain, thread });
        }
    }
}
