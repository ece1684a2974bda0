//! Reads CPython's threads while they run.
//!
//! A running thread's calls may change as they are read, so the analysis names a function only from
//! several samples.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use py_spy::config::LockingStrategy;
use py_spy::{Config, PythonSpy, StackTrace};

use super::memory::Memory;
use super::module::Modules;
use super::space::Space;

/// An interpreter that cannot be read may have been starting, or running as it was read. It is tried
/// this often, twice as far apart each time.
const TRIES: u32 = 8;
const RETRY_NS: u64 = 10_000_000;
const TOO_DEEP_PAUSE_NS: u64 = 500_000_000;
/// Two readings that fail after this long have met a stack past the 4,096 calls that `py-spy` follows.
const LONG_READ_NS: u64 = 5_000_000;
/// Where glibc keeps a thread's id in its `pthread_t`. Python gives that id itself only from 3.11,
/// and that version keeps the parent's after a fork.
const ID_OFFSET: u64 = if cfg!(target_arch = "x86_64") { 0x2d0 } else { 0xd0 };

#[derive(PartialEq)]
pub(in crate::linux) struct PythonCall {
    pub(in crate::linux) function: String,
    pub(in crate::linux) file: String,
    pub(in crate::linux) line: u32,
}

pub(super) struct PythonThread {
    /// In its process's namespace.
    pub(super) id: u64,
    pub(super) name: Option<String>,
    pub(super) calls: Arc<[PythonCall]>,
    /// It had the same calls at the reading before, so a native stack from in between lies inside them.
    pub(super) is_unchanged: bool,
    has_gil: bool,
}

pub(super) struct Interpreter {
    pid: u32,
    runtime: Range<u64>,
    spy: Option<PythonSpy>,
    tries: u32,
    read_ns: u64,
    /// In a row.
    long_failures: u32,
    threads: Vec<PythonThread>,
}

impl Interpreter {
    pub(super) fn find(pid: u32, space: &mut Space, modules: &mut Modules) -> Option<Self> {
        let runtime = space.python_candidates().into_iter().find_map(|address| {
            let loaded = space.find(address, modules, 1)?;
            let [runtime, _] = loaded.module.python.clone()?;
            Some(runtime.start.wrapping_add(loaded.bias)..runtime.end.wrapping_add(loaded.bias))
        })?;
        Some(Self {
            pid,
            runtime,
            spy: None,
            tries: 0,
            read_ns: 0,
            long_failures: 0,
            threads: Vec::new(),
        })
    }

    pub(super) fn is_gil(&self, futex: u64) -> bool {
        self.runtime.contains(&futex)
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.spy.is_none() || self.long_failures > 1
    }

    pub(super) fn has_failed(&self) -> bool {
        self.threads.is_empty()
    }

    /// It reads them once for each time.
    pub(super) fn read(&mut self, memory: &Memory, now_ns: u64) -> &Self {
        if self.spy.is_none()
            && self.tries < TRIES
            && now_ns >= self.read_ns + (RETRY_NS << self.tries)
        {
            let config = Config {
                blocking: LockingStrategy::NonBlocking,
                full_filenames: true,
                ..Config::default()
            };
            (self.spy, self.tries, self.read_ns) =
                (PythonSpy::new(self.pid as _, &config).ok(), self.tries + 1, now_ns - 1);
        }
        if now_ns > self.read_ns && self.spy.is_some() {
            let (start, mut threads) = (Instant::now(), self.threads_now(memory));
            // Names are remembered by `pthread_t`, which a new thread may have from one that has gone.
            if threads.iter().any(|it| self.thread(it.id).is_none()) {
                self.spy.iter_mut().for_each(|it| it.python_thread_names.clear());
                threads = self.threads_now(memory);
            }
            let ns = start.elapsed().as_nanos() as u64;
            let is_long_failure = threads.is_empty() && ns > LONG_READ_NS;
            self.long_failures =
                if is_long_failure { self.long_failures.saturating_add(1) } else { 0 };
            (self.threads, self.read_ns) =
                (threads, now_ns + u64::from(self.long_failures > 1) * TOO_DEEP_PAUSE_NS);
        }
        self
    }

    fn threads_now(&mut self, memory: &Memory) -> Vec<PythonThread> {
        let traces = self.spy.as_mut().and_then(|it| it.get_stack_traces().ok());
        traces.into_iter().flatten().filter_map(|trace| self.thread_of(trace, memory)).collect()
    }

    fn thread_of(&self, trace: StackTrace, memory: &Memory) -> Option<PythonThread> {
        let own = || Some(u64::from(memory.word(trace.thread_id.wrapping_add(ID_OFFSET))? as u32));
        let id = own()
            .filter(|&id| cfg!(target_env = "gnu") && (1..1 << 22).contains(&id))
            .or(trace.os_thread_id)?;
        let call = |it: py_spy::Frame| PythonCall {
            function: it.name,
            file: it.filename,
            line: it.line.try_into().unwrap_or(0),
        };
        let calls: Arc<[_]> = trace.frames.into_iter().rev().map(call).collect();
        let is_unchanged = self.thread(id).is_some_and(|before| before.calls == calls);
        Some(PythonThread {
            id,
            name: trace.thread_name,
            calls,
            is_unchanged,
            has_gil: trace.owns_gil,
        })
    }

    pub(super) fn thread(&self, id: u64) -> Option<&PythonThread> {
        self.threads.iter().find(|it| it.id == id)
    }

    pub(super) fn gil_holder(&self) -> Option<&PythonThread> {
        self.threads.iter().find(|it| it.has_gil)
    }
}
