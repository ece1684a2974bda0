//! What the watcher finds, as it goes to the writer.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::SyncSender;

use lateframe_core::format::{Activity, Obstacle, Record, RecorderId};

use super::clock_reader::Request;
use super::core_clock::CoreClock;
use super::stacks::Stack;
use super::status::ThreadId;

/// The record of this name says what each field is.
#[derive(Clone, Default)]
pub(super) struct Sample {
    pub(super) at_ns: u64,
    pub(super) ns: u64,
    pub(super) cpu_ns: u64,
    pub(super) recorder: RecorderId,
    pub(super) thread: u64,
    pub(super) stage: String,
    pub(super) is_slow: bool,
    pub(super) is_routine: bool,
    pub(super) activity: Activity,
    pub(super) call: Cow<'static, str>,
    pub(super) stack: Option<Arc<Stack>>,
    pub(super) obstacle: Obstacle,
    pub(super) other: Other,
    pub(super) helper_ns: u64,
}

/// Who had the lock or the core. With no name, nobody is known to have.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Other {
    pub(super) thread: String,
    pub(super) process: String,
    pub(super) span: String,
    pub(super) stack: Option<Arc<Stack>>,
    pub(super) runnable: u32,
    /// It had the GIL, which the thread that was waited for wanted.
    pub(super) has_gil: bool,
}

impl Sample {
    /// One of `threads` ended its wait. Where that could be several, all may yet lead to the GIL's holder.
    pub(super) fn blame(&mut self, peers: &[(ThreadId, Other)], threads: &[ThreadId]) {
        let all = || peers.iter().filter(|it| threads.contains(&it.0)).map(|it| &it.1);
        let Some(other) = all().max_by_key(|it| it.has_gil) else { return };
        if threads.len() == 1 || other.has_gil && all().all(|it| it.thread == other.thread) {
            self.other = other.clone();
            other.has_gil.then(|| (self.activity, self.call) = (Activity::GIL, "".into()));
        }
    }

    /// Takes in the next sample if that says the same of a blocked thread.
    pub(super) fn absorb(&mut self, next: &Self) -> bool {
        let is_same = self.activity != Activity::RUNNABLE
            && next.at_ns - next.ns <= self.at_ns
            && (self.activity, self.is_slow, self.is_routine)
                == (next.activity, next.is_slow, next.is_routine)
            && (&self.stage, &self.call, &self.stack, &self.other)
                == (&next.stage, &next.call, &next.stack, &next.other);
        if is_same {
            (self.at_ns, self.ns, self.cpu_ns) =
                (next.at_ns, self.ns + next.ns, self.cpu_ns + next.cpu_ns);
        }
        is_same
    }
}

pub(super) enum Finding {
    Sample(Box<Sample>),
    Clock(Box<(Request, CoreClock)>),
    /// One that has no names in it.
    Plain(Record<'static>),
}

#[derive(Clone)]
pub(super) struct Outbox {
    sender: SyncSender<Finding>,
    dropped: Arc<AtomicU64>,
}

impl Outbox {
    pub(super) fn new(sender: SyncSender<Finding>) -> Self {
        Self { sender, dropped: Arc::default() }
    }

    /// The count of findings that found no room.
    pub(super) fn dropped(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.dropped)
    }

    pub(super) fn send(&self, finding: Finding) {
        self.dropped.fetch_add(self.sender.try_send(finding).is_err().into(), Relaxed);
    }
}
