//! One look at a thread: what it is doing, where, and because of whom.

use std::borrow::Cow;
use std::sync::Arc;

use lateframe_core::format::Activity;
use lateframe_pool::{Pool, clock};
use rustc_hash::FxHashMap;

use super::follow::{Clock, Follower};
use super::helpers::Helpers;
use super::holder::{self, Peer, Verdict, Wait};
use super::process::Process;
use super::rival::Rivals;
use super::sample::{Other, Sample};
use super::stacks::{Shared, Stack};
use super::status::{Stat, State, Status, ThreadId};
use super::waits::{self, Futex};

/// A thread that has waited this long for a core since the last look has a rival.
const RUNNABLE_NS: u64 = 200_000;
/// The stacks of this many other threads are taken while a holder is sought.
const MOST_STACKS: usize = 12;

pub(super) struct Surroundings<'a> {
    pub(super) clock: &'a Clock,
    pub(super) pool: &'a Pool,
    pub(super) follower: &'a Follower,
    pub(super) process: &'a mut Process,
    pub(super) rivals: &'a mut Rivals,
    pub(super) shared: &'a mut Shared,
}

impl Surroundings<'_> {
    /// Has copies of the thread's stack made while it runs, for the next few ticks.
    pub(super) fn want_copies(&mut self, inner: u64, is_urgent: bool) {
        if let Some(thread) = self.process.outer_id(inner) {
            self.process.stacks.want_copies(thread, is_urgent, self.clock.now_ns, self.shared);
        }
    }

    /// The newest stack of another thread. One that is running has none until the next look.
    pub(super) fn stack_of_peer(&mut self, thread: ThreadId, state: State) -> Option<Arc<Stack>> {
        if state == State::Runnable {
            self.process.stacks.want_copies(thread, true, self.clock.now_ns, self.shared);
        }
        self.stacks((thread, self.process.inner_id(thread)?), state, 0).pop()
    }

    fn stacks(&mut self, ids: (ThreadId, u64), state: State, since_ns: u64) -> Vec<Arc<Stack>> {
        self.process.stacks.take(ids, state, (since_ns, self.clock.now_ns), self.pool, self.shared)
    }
}

pub(super) struct Look {
    pub(super) sample: Sample,
    /// While the holder is sought, what each thread that may be it was doing.
    pub(super) peers: Option<Vec<(ThreadId, Other)>>,
}

impl Look {
    /// Where every thread that could end the wait has the GIL or wants it, the holder is known already.
    pub(super) fn blame_any_gil_holder(&mut self) {
        if let Some(peers) = self.peers.take().filter(|all| all.iter().any(|it| it.1.has_gil)) {
            self.sample.blame(&peers, &Vec::from_iter(peers.iter().map(|it| it.0)));
        }
    }
}

struct Last {
    status: Status,
    at_ns: u64,
    wait: (Activity, Cow<'static, str>),
    stack: Option<Arc<Stack>>,
}

#[derive(Default)]
pub(super) struct Looker {
    last: Option<Last>,
    helpers: Helpers,
    wait: Option<Wait>,
    /// What each other thread was last seen doing during that wait.
    peers: FxHashMap<ThreadId, (Status, Other)>,
}

impl Looker {
    pub(super) fn seeks_holder(&self) -> bool {
        self.wait.is_some()
    }

    /// Such a wait may yet turn out to have been a sleep.
    pub(super) fn may_time_out(&self) -> bool {
        self.wait.as_ref().is_some_and(Wait::has_timeout)
    }

    pub(super) fn was_runnable(&self) -> bool {
        self.last.as_ref().is_some_and(|it| it.status.state == State::Runnable)
    }

    pub(super) fn owner(&self) -> Option<ThreadId> {
        self.wait.as_ref()?.owner
    }

    /// `times` asks for samples, and has the start of the time that they stand for and its most.
    /// Without it, only a wait is followed. The verdict is on that of the looks before this one.
    pub(super) fn look(
        &mut self,
        inner: u64,
        around: &mut Surroundings,
        times: Option<(u64, u64)>,
        is_wanted: bool,
    ) -> (Vec<Look>, Option<Verdict>) {
        let (pid, now_ns) = (around.process.pid, around.clock.now_ns);
        let Some(thread) =
            around.process.outer_id(inner).filter(|_| times.is_some() || self.wait.is_some())
        else {
            return (Vec::new(), self.wait.take().map(|_| Verdict::Unknown));
        };
        let status = Status::read(pid, thread);
        let futex = status.and_then(|it| Futex::of(it.state));
        let mut verdict = None;
        if let Some(wait) = self
            .wait
            .as_mut()
            .filter(|it| it.has_ended() || Some(it.futex.address) != futex.map(|it| it.address))
        {
            verdict = wait.ended(&around.process.peers(thread, clock::now_ns()), now_ns);
            verdict.as_ref().inspect(|_| (self.wait, self.peers) = Default::default());
        }
        let Some((status, (since_ns, most_ns))) = status.zip(times) else {
            return (Vec::new(), verdict);
        };

        let last =
            self.last.take().filter(|it| it.at_ns >= since_ns || status.is_still(&it.status));
        let still = last.as_ref().filter(|it| status.is_still(&it.status));
        let is_gil =
            futex.is_some_and(|it| around.process.stacks.learn(around.shared).is_gil(it.address));
        let (activity, call) = match still {
            _ if is_gil => (Activity::GIL, "".into()),
            Some(last) => last.wait.clone(),
            None => waits::describe((pid, thread), status.state, around.process.stacks.memory()),
        };
        let mut stacks = match still.and_then(|it| it.stack.clone()) {
            Some(stack) => vec![stack],
            None => around.stacks((thread, inner), status.state, since_ns),
        };
        let seeks_holder = futex.filter(|_| {
            is_wanted && !is_gil && self.wait.as_ref().is_none_or(|it| !it.has_ended())
        });
        let peers = seeks_holder.map(|_| around.process.peers(thread, now_ns));
        let late = stacks.last().filter(|_| is_wanted).map(|it| &**it);
        let helper = (activity == Activity::RUNNABLE)
            .then(|| self.helpers.look(thread, late, since_ns, around))
            .flatten();
        let other = match activity {
            Activity::GIL => gil_holder(around),
            _ if is_wanted && helper.is_some_and(|it| it.1 >= RUNNABLE_NS) => {
                helper.and_then(|it| rival(it.0, true, around))
            }
            Activity::RUNNABLE
                if is_wanted && last.as_ref().is_some_and(|it| has_rival(&status, &it.status)) =>
            {
                rival(thread, false, around)
            }
            _ => None,
        };
        // A thread that has woken meanwhile was in that call, but its stack may be of anything, unless
        // it is back in the very same.
        let is_read = still.is_some() && peers.is_none() || status.state == State::Runnable;
        let after = if is_read { Some(status) } else { Status::read(pid, thread) };
        if after.is_none_or(|it| it.state != status.state) {
            stacks.clear();
        }
        let peers = peers.filter(|_| after.is_some_and(|it| it.is_still(&status)));
        let mut peers =
            seeks_holder.zip(peers).map(|(futex, peers)| self.follow_wait(futex, &peers, around));
        // A mutex may change hands, so its owner is that of this look.
        let owner =
            peers.take_if(|it| matches!(it[..], [(thread, _)] if Some(thread) == self.owner()));
        let other = other.or(owner.and_then(|mut it| Some(it.pop()?.1)));

        let ns = (now_ns - since_ns).min(if still.is_some() { u64::MAX } else { most_ns });
        // Python's calls are read for all threads at once, perhaps just before this one began its wait.
        let is_settled = still.is_some() || stacks.iter().all(|it| it.python.is_empty());
        let cpu_ns = last.map_or(if activity == Activity::RUNNABLE { ns } else { 0 }, |it| {
            status.cpu_ns.saturating_sub(it.status.cpu_ns)
        });
        self.last = Some(Last {
            status,
            at_ns: now_ns,
            wait: (activity, call.clone()),
            stack: stacks.last().filter(|it| is_settled && !it.may_grow).cloned(),
        });
        let count = stacks.len().max(1) as u64;
        let look = |at: u64| {
            let sample = Sample {
                at_ns: now_ns - (count - 1 - at) * (ns / count),
                ns: ns / count,
                cpu_ns: cpu_ns / count,
                helper_ns: helper.map_or(0, |it| it.1) / count,
                recorder: around.pool.id(),
                thread: inner,
                activity,
                call: call.clone(),
                stack: stacks.get(at as usize).cloned(),
                obstacle: around.process.stacks.obstacle(status.state, around.pool, around.shared),
                other: other.clone().unwrap_or_default(),
                ..Sample::default()
            };
            Look { sample, peers: peers.take() }
        };
        ((0..count).map(look).collect(), verdict)
    }

    fn follow_wait(
        &mut self,
        futex: Futex,
        peers: &[Peer],
        around: &mut Surroundings,
    ) -> Vec<(ThreadId, Other)> {
        let now_ns = around.clock.now_ns;
        let wait = self.wait.get_or_insert_with(|| {
            let may_be_shared = futex.operation & libc::FUTEX_PRIVATE_FLAG == 0;
            Wait::new(
                futex,
                may_be_shared && around.process.stacks.is_shared(futex.address, now_ns),
            )
        });
        let memory = around.process.stacks.memory();
        wait.goes_on(peers, memory.and_then(|it| holder::timeout_ns(futex, it, now_ns)));
        let (pid, owner) = (around.process.pid, memory.and_then(|it| holder::owner(futex, it)));
        let owner = owner
            .and_then(|it| around.process.outer_id(it))
            .and_then(|it| Some((it, Status::read(pid, it)?)));
        wait.owner = owner.map(|it| it.0).or(wait.owner);

        let mut likely: Vec<_> = owner.map_or(peers.to_vec(), |it| vec![it]);
        likely.sort_by_key(|it| (Futex::of(it.1.state).is_some(), it.1.state != State::Runnable));
        let describe = |&(thread, status): &Peer| {
            let known = self.peers.get(&thread).filter(|it| status.is_still(&it.0));
            let known = known.filter(|it| it.1.stack.as_ref().is_some_and(|it| !it.may_grow));
            let wants_gil = status.state == State::Runnable && around.process.wants_gil(thread);
            let behind = wants_gil.then(|| gil_holder(around)).flatten();
            let behind = behind.map(|it| Other { has_gil: true, ..it });
            let other = behind.or_else(|| known.map(|it| it.1.clone())).unwrap_or_else(|| {
                let stack = around.stack_of_peer(thread, status.state);
                let is_sound = status.state == State::Runnable
                    || Status::read(pid, thread).is_some_and(|it| it.is_still(&status));
                Other {
                    stack: stack.filter(|_| is_sound),
                    ..around.process.describe(thread, around.pool, around.follower)
                }
            });
            self.peers.insert(thread, (status, other.clone()));
            (thread, other)
        };
        likely.iter().take(MOST_STACKS).map(describe).collect()
    }
}

fn has_rival(now: &Status, before: &Status) -> bool {
    now.cpu_ns == before.cpu_ns || now.runnable_ns >= before.runnable_ns + RUNNABLE_NS
}

fn gil_holder(around: &mut Surroundings) -> Option<Other> {
    let (inner, stack) = around.process.stacks.gil_holder(around.clock.now_ns)?;
    let thread = around.process.outer_id(inner)?;
    Some(Other { stack, ..around.process.describe(thread, around.pool, around.follower) })
}

fn rival(thread: ThreadId, is_helper: bool, around: &mut Surroundings) -> Option<Other> {
    let (rival, runnable) =
        around.rivals.of(around.process.pid, thread, is_helper, around.clock.now_ns)?;
    Some(match rival.pid == around.process.pid {
        true => Other {
            runnable,
            ..around.process.describe(rival.thread, around.pool, around.follower)
        },
        false => {
            let process = Stat::read(rival.pid, rival.pid)?.name;
            Other { thread: rival.thread_name.clone(), process, runnable, ..Other::default() }
        }
    })
}
