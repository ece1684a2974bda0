//! One recorded process: its threads' ids, and what they are all doing at one look.

use std::io::Read;

use lateframe_pool::Pool;
use rustc_hash::FxHashMap;

use super::follow::Follower;
use super::holder::Peer;
use super::sample::Other;
use super::stacks::{Shared, Stacks};
use super::status::{Stat, State, Status, ThreadId, inner_id, threads_of};
use super::waits::Futex;

/// In a process with more threads than this, only a mutex that names its owner has a known holder.
const MOST_PEERS: usize = 128;

pub(super) struct Process {
    pub(super) pid: u32,
    /// Where it has a namespace of its own, the ids that its threads have in ours.
    outer_ids: Option<FxHashMap<u64, ThreadId>>,
    pub(super) stacks: Stacks,
    /// With the time of the look that they are of.
    peers: (u64, Vec<Peer>),
}

impl Process {
    /// `pid` is that of the pool's maker, where the system says. `None` if it cannot be found.
    pub(super) fn find(pool: &Pool, pid: Option<u32>, shared: &Shared) -> Option<Self> {
        let ancestors =
            std::iter::successors(Some(pool.pid()), |&it| Some(Stat::read(it, it)?.parent));
        let pid = pid.or_else(|| {
            ancestors.skip(1).any(|it| it == std::process::id()).then_some(pool.pid())
        })?;
        // A 32-bit program numbers its system calls otherwise.
        let mut start = [0; 5];
        let is_narrow = std::fs::File::open(format!("/proc/{pid}/exe"))
            .and_then(|mut it| it.read(&mut start))
            .is_ok()
            && start[4] == 1;
        (inner_id(pid, pid)? == u64::from(pool.pid()) && !is_narrow).then(|| Self {
            pid,
            outer_ids: (pid != pool.pid()).then(FxHashMap::default),
            stacks: Stacks::new(pid, shared),
            peers: (0, Vec::new()),
        })
    }

    pub(super) fn outer_id(&mut self, inner: u64) -> Option<ThreadId> {
        let (Some(ids), pid) = (&mut self.outer_ids, self.pid) else {
            return inner.try_into().ok();
        };
        if !ids.contains_key(&inner) {
            *ids = threads_of(pid)
                .filter_map(|thread| Some((inner_id(pid, thread)?, thread)))
                .collect();
        }
        ids.get(&inner).copied()
    }

    pub(super) fn inner_id(&self, thread: ThreadId) -> Option<u64> {
        self.outer_ids.as_ref().map_or(Some(thread.into()), |_| inner_id(self.pid, thread))
    }

    pub(super) fn wants_gil(&self, thread: ThreadId) -> bool {
        let futex = || Futex::of(Status::read(self.pid, thread)?.state);
        self.stacks.is_python() && futex().is_some_and(|it| self.stacks.is_gil(it.address))
    }

    /// The threads other than `own`, as read at `since_ns` or later.
    pub(super) fn peers(&mut self, own: ThreadId, since_ns: u64) -> Vec<Peer> {
        if self.peers.0 < since_ns {
            let (now_ns, mut threads) = (
                lateframe_pool::clock::now_ns(),
                threads_of(self.pid).take(MOST_PEERS + 1).collect::<Vec<_>>(),
            );
            (threads.len() > MOST_PEERS).then(|| threads.clear());
            let peer = |thread| {
                let status = Status::read(self.pid, thread)?;
                let wants_gil =
                    Futex::of(status.state).is_some_and(|it| self.stacks.is_gil(it.address));
                Some((
                    thread,
                    if wants_gil { Status { state: State::Runnable, ..status } } else { status },
                ))
            };
            self.peers = (now_ns, threads.into_iter().filter_map(peer).collect());
        }
        self.peers.1.iter().copied().filter(|it| it.0 != own).collect()
    }

    /// A thread's name and its innermost span. The names that a program gives beat the system's.
    pub(super) fn describe(&self, thread: ThreadId, pool: &Pool, follower: &Follower) -> Other {
        let inner = self.inner_id(thread);
        let streams = || follower.streams.values().filter(|it| Some(it.thread) == inner);
        let name = streams().map(|it| it.thread_name.clone()).find(|it| !it.is_empty());
        let name = name
            .or_else(|| self.stacks.python_name(inner?))
            .or_else(|| Some(Stat::read(self.pid, thread)?.name));
        let span = streams().find_map(|it| pool.name(it.open.last()?.name));
        Other {
            thread: name.unwrap_or_default(),
            span: span.unwrap_or_default().into(),
            ..Other::default()
        }
    }
}
