//! Notices that a thread's event loop is not turning.
//!
//! The code that blocks it may be in no stage, and the requests that wait for it may not have been read yet.

use super::follow::Stream;
use super::look::Surroundings;
use super::status::Status;
use super::waits;

/// A loop that has recorded nothing for this long is either idle or blocked, and is asked which this often.
const QUIET_NS: u64 = 4_000_000;
const PROBE_NS: u64 = 8_000_000;
/// After this long the loop has most likely ended.
const LONGEST_NS: u64 = 10_000_000_000;

#[derive(Default)]
pub(super) struct EventLoop {
    probed_ns: u64,
    /// When it was last seen waiting for events.
    pub(super) idle_ns: u64,
    is_blocked: bool,
}

impl EventLoop {
    pub(super) fn is_blocked(&mut self, stream: &Stream, around: &mut Surroundings) -> bool {
        let (now_ns, recorded_ns) = (around.clock.now_ns, around.clock.ns(stream.ticks));
        let is_quiet = now_ns >= recorded_ns.saturating_add(QUIET_NS);
        if !stream.has_tasks
            || !is_quiet
            || now_ns.saturating_sub(recorded_ns.max(self.idle_ns)) > LONGEST_NS
        {
            self.is_blocked = false;
        } else if self.is_blocked || now_ns >= self.probed_ns + PROBE_NS {
            self.probed_ns = now_ns;
            self.is_blocked = is_idle(stream, around) == Some(false);
            self.idle_ns = if self.is_blocked { self.idle_ns } else { now_ns };
        }
        self.is_blocked
    }
}

/// A plain `poll` is no loop's own: it is how a socket with a timeout blocks one.
fn is_idle(stream: &Stream, around: &mut Surroundings) -> Option<bool> {
    let (pid, thread) = (around.process.pid, around.process.outer_id(stream.thread)?);
    let state = Status::read(pid, thread)?.state;
    Some(waits::describe((pid, thread), state, around.process.stacks.memory()).1.contains("epoll"))
}
