//! Follows the threads that share a stage's work, as those of OpenMP or an inference runtime do.
//!
//! When one of them loses its core, the stage's own thread spins at the next barrier, and looks as if
//! it had more work. A helper is a thread with no frames of its own that runs the same code.

use rustc_hash::FxHashMap;

use super::look::Surroundings;
use super::stacks::Stack;
use super::status::{State, Status, ThreadId};

/// While a stage is late, new helpers are sought this often, among this many threads.
const SEEK_NS: u64 = 40_000_000;
const MOST_THREADS: usize = 16;
/// A thread is no helper if this many of its stacks have had other code.
const MOST_TRIES: u32 = 24;

#[derive(Default)]
struct Candidate {
    is_helper: bool,
    tries: u32,
    /// At the last look, with its time.
    last: Option<(Status, u64)>,
}

#[derive(Default)]
pub(super) struct Helpers {
    threads: FxHashMap<ThreadId, Candidate>,
    sought_ns: u64,
}

/// Whether `other` is in the library that `own` is running, or in one of the same calls, other than
/// those that start every thread.
fn runs_the_same(own: &Stack, other: &Stack) -> bool {
    let start = own.native.iter().zip(&other.native).take_while(|(a, b)| a == b).count();
    let [own, other] =
        [own, other].map(|it| it.native[start..].iter().filter(|it| !it.0.is_system));
    let library = own.clone().next_back().map(|it| &it.0).filter(|it| it.name.contains(".so"));
    other.clone().any(|it| Some(&it.0) == library || own.clone().any(|call| call == it))
}

impl Helpers {
    /// The helper that has waited longest for a core since `since_ns`, with that time. `late` is the
    /// stack of `own`, if its stage is late.
    pub(super) fn look(
        &mut self,
        own: ThreadId,
        late: Option<&Stack>,
        since_ns: u64,
        around: &mut Surroundings,
    ) -> Option<(ThreadId, u64)> {
        let (pid, now_ns) = (around.process.pid, around.clock.now_ns);
        let late = late.filter(|it| !it.native.is_empty());
        if late.is_some() && now_ns >= self.sought_ns + SEEK_NS {
            self.seek(own, around);
        }
        let mut longest = None;
        for (&thread, it) in &mut self.threads {
            let late = late.filter(|_| !it.is_helper && it.tries < MOST_TRIES);
            let status = (it.is_helper || late.is_some()).then(|| Status::read(pid, thread));
            let Some(status) = status.flatten() else { continue };
            if let Some(late) = late.filter(|_| status.state == State::Runnable) {
                let stack = around.stack_of_peer(thread, status.state);
                it.tries += u32::from(stack.is_some());
                it.is_helper = stack.is_some_and(|stack| runs_the_same(late, &stack));
            }
            let last =
                it.last.replace((status, now_ns)).filter(|last| it.is_helper && last.1 >= since_ns);
            let waited =
                last.map(|last| (status.runnable_ns.saturating_sub(last.0.runnable_ns), thread));
            longest = longest.max(waited);
        }
        longest.map(|(ns, thread)| (thread, ns))
    }

    fn seek(&mut self, own: ThreadId, around: &mut Surroundings) {
        self.sought_ns = around.clock.now_ns;
        let peers = around.process.peers(own, self.sought_ns);
        self.threads.retain(|thread, _| peers.iter().any(|it| it.0 == *thread));
        for (thread, _) in peers.into_iter().filter(|it| it.1.state == State::Runnable) {
            let inner = around.process.inner_id(thread);
            let mut streams = around.follower.streams.values();
            let has_frames = streams.any(|it| Some(it.thread) == inner && it.has_frames);
            if !has_frames && self.threads.len() < MOST_THREADS {
                self.threads.entry(thread).or_default();
            }
        }
    }
}
