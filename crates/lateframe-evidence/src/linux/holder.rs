//! Finds the thread that a wait on a futex was for.
//!
//! A glibc mutex holds its owner's id. Any other wait is ended by a thread that ran just before its
//! end. Where several did, it is the one that had been at one thing all along and then left it.

use lateframe_pool::clock;
use rustc_hash::FxHashMap;

use super::stacks::Memory;
use super::status::{State, Status, ThreadId};
use super::waits::Futex;

/// A holder that has lost its core to the thread that it woke is given this many looks to move on.
const LATER_LOOKS: u32 = 3;
/// A relative timeout began up to this long before the wait was first seen.
const UNSEEN_NS: u64 = 3_000_000;

/// Another thread of the process, at one look. A wait for the GIL counts as runnable.
pub(super) type Peer = (ThreadId, Status);

struct Seen {
    last: Status,
    /// How often it has woken or blocked since the wait was first seen.
    changes: u32,
}

struct Suspect {
    thread: ThreadId,
    before: Option<Status>,
    /// It was itself waiting for a thread, as the next stage of a pipeline is.
    was_idle: bool,
    was_steady: bool,
    has_moved_on: bool,
    /// It has since exited or begun such a wait, as a thread that only ticks does not.
    went_idle: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Holder(ThreadId),
    OneOf(Vec<ThreadId>),
    TimedOut,
    Unknown,
}

pub(super) struct Wait {
    pub(super) futex: Futex,
    /// Another process may end it.
    is_shared: bool,
    pub(super) owner: Option<ThreadId>,
    timeout_ns: Option<u64>,
    seen: FxHashMap<ThreadId, Seen>,
    /// Once it has ended: those that may have ended it, and the looks since.
    suspects: Option<(Vec<Suspect>, u32)>,
}

fn has_changed(now: &Status, before: &Status) -> bool {
    !now.is_still(before) && (now.state, before.state) != (State::Runnable, State::Runnable)
}

fn is_idle(status: &Status) -> bool {
    Futex::of(status.state).is_some_and(|it| it.timeout == 0)
}

/// The id, in its own namespace, of the thread that holds the mutex, if the futex is of one that says.
pub(super) fn owner(futex: Futex, memory: &Memory) -> Option<u64> {
    let [word, after] = [memory.word(futex.address)?, memory.word(futex.address.wrapping_add(8))?];
    match futex.operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_LOCK_PI | libc::FUTEX_LOCK_PI2 => Some(word & u64::from(libc::FUTEX_TID_MASK)),
        libc::FUTEX_WAIT if futex.expected == 2 && word as u32 == 2 => {
            Some(u64::from(after as u32))
        }
        _ => None,
    }
}

/// When the wait gives up, on the reference clock.
pub(super) fn timeout_ns(futex: Futex, memory: &Memory, now_ns: u64) -> Option<u64> {
    let at = Some(futex.timeout).filter(|&it| it != 0)?;
    let ns = memory
        .word(at)?
        .checked_mul(1_000_000_000)?
        .checked_add(memory.word(at.wrapping_add(8))?)?;
    match futex.operation {
        it if it & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT => {
            Some(now_ns.checked_add(ns)?.saturating_sub(UNSEEN_NS))
        }
        it if it & libc::FUTEX_CLOCK_REALTIME != 0 => {
            let unix_ns = std::time::UNIX_EPOCH.elapsed().ok()?.as_nanos() as u64;
            Some(ns.checked_add(clock::now_ns())?.saturating_sub(unix_ns))
        }
        _ => Some(ns),
    }
}

impl Wait {
    pub(super) fn new(futex: Futex, is_shared: bool) -> Self {
        Self {
            futex,
            is_shared,
            owner: None,
            timeout_ns: None,
            seen: FxHashMap::default(),
            suspects: None,
        }
    }

    pub(super) fn has_timeout(&self) -> bool {
        self.futex.timeout != 0
    }

    pub(super) fn has_ended(&self) -> bool {
        self.suspects.is_some()
    }

    /// `peers` were read before the thread was seen to be waiting still.
    pub(super) fn goes_on(&mut self, peers: &[Peer], timeout_ns: Option<u64>) {
        self.timeout_ns = self
            .timeout_ns
            .into_iter()
            .chain(timeout_ns)
            .min()
            .filter(|_| self.futex.operation & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT)
            .or(timeout_ns);
        let before = std::mem::take(&mut self.seen);
        self.seen.extend(peers.iter().map(|&(thread, last)| {
            let changes = before
                .get(&thread)
                .map_or(0, |it| it.changes + u32::from(has_changed(&last, &it.last)));
            (thread, Seen { last, changes })
        }));
    }

    /// `peers` were read after the wait had ended. `None` asks for another look.
    pub(super) fn ended(&mut self, peers: &[Peer], now_ns: u64) -> Option<Verdict> {
        let now = |thread| peers.iter().find(|it| it.0 == thread).map(|it| it.1);
        if let Some(owner) = self.owner {
            return Some(Verdict::Holder(owner));
        }
        if self.suspects.is_none() && self.timeout_ns.is_some_and(|ns| ns <= now_ns) {
            return Some(Verdict::TimedOut);
        }
        let (suspects, looks) = self.suspects.get_or_insert_with(|| {
            let ran = self.seen.iter().filter(|(thread, seen)| {
                Futex::of(seen.last.state).is_none_or(|it| it.address != self.futex.address)
                    && now(**thread).is_none_or(|it| !it.is_still(&seen.last))
                    && !self.is_shared
            });
            let suspects = ran.map(|(&thread, seen)| Suspect {
                thread,
                before: Some(seen.last),
                was_idle: is_idle(&seen.last),
                was_steady: seen.changes <= 1,
                has_moved_on: false,
                went_idle: false,
            });
            (suspects.collect(), 0)
        });
        for suspect in suspects.iter_mut() {
            suspect.has_moved_on |= now(suspect.thread)
                .zip(suspect.before)
                .is_none_or(|(now, before)| has_changed(&now, &before));
            suspect.went_idle |= now(suspect.thread).is_none_or(|it| is_idle(&it));
        }
        *looks += 1;
        let is_likely =
            |it: &&Suspect| !it.was_idle && it.has_moved_on && (it.was_steady || it.went_idle);
        let mut likely: Vec<_> = suspects.iter().filter(is_likely).map(|it| it.thread).collect();
        likely.sort_unstable();
        match (&suspects[..], &likely[..]) {
            (&[Suspect { thread, .. }], _) | (_, &[thread]) => Some(Verdict::Holder(thread)),
            (_, [_, ..]) => Some(Verdict::OneOf(likely)),
            _ => (suspects.is_empty() || *looks > LATER_LOOKS).then_some(Verdict::Unknown),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Futex, State, Status, Verdict, Wait};

    /// Each text is a thread, with a letter for each look: running, asleep, waiting for a thread, or
    /// gone. A capital has run since the look before. The wait ends before the fifth look.
    fn verdict(threads: &[&str], timeout_ns: Option<u64>) -> Verdict {
        let operation = libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG;
        let mut wait = Wait::new(Futex { address: 8, operation, expected: 0, timeout: 0 }, false);
        let status = |text: &str, look: usize| {
            let so_far = &text[..text.len().min(look + 1)];
            let blocked =
                |call| State::Blocked { call: Some((call as usize, [0; 6])), sp: 1, pc: 1 };
            let state = match so_far.chars().last()?.to_ascii_lowercase() {
                'r' => State::Runnable,
                's' => blocked(libc::SYS_nanosleep),
                'w' => blocked(libc::SYS_futex),
                _ => return None,
            };
            Some(Status {
                state,
                cpu_ns: 0,
                runnable_ns: 0,
                turns: so_far.matches(char::is_uppercase).count() as u64,
            })
        };
        let peers = |look| {
            (0..)
                .zip(threads)
                .filter_map(|(id, text)| Some((id, status(text, look)?)))
                .collect::<Vec<_>>()
        };
        (0..4).for_each(|look| wait.goes_on(&peers(look), timeout_ns));
        (4..).find_map(|look| wait.ended(&peers(look), 100)).unwrap()
    }

    #[test]
    fn the_holder_is_the_thread_that_left_what_it_was_at_as_the_wait_ended() {
        assert_eq!(verdict(&["sssss", "rrrrr"], None), Verdict::Holder(1));
        assert_eq!(verdict(&["rrrrr", "ssss-", "wwwwR"], None), Verdict::Holder(1));
        assert_eq!(verdict(&["sSSSS", "sSSSW", "wwwwR"], None), Verdict::Holder(1));
        assert_eq!(verdict(&["sSsSS", "rrrrrS", "rrrrr"], None), Verdict::Holder(1));
    }

    #[test]
    fn where_it_could_be_either_or_nobody_woke_it_none_is_named() {
        assert_eq!(verdict(&["rrrrr", "sSSSS"], None), Verdict::Unknown);
        assert_eq!(verdict(&["ssssS", "rrrrS"], None), Verdict::OneOf(vec![0, 1]));
        assert_eq!(verdict(&["wwwwW", "sSSSS"], None), Verdict::Unknown);
        assert_eq!(verdict(&["rrrrr"], Some(99)), Verdict::TimedOut);
    }
}
