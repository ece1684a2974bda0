//! Takes the stacks of one process's threads, by whichever means each allows.
//!
//! A blocked thread's is read where it lies. A running thread's is copied by the kernel at a perf
//! event, or by the stack timer. Python's calls are read from the interpreter's own structures.

mod memory;
mod module;
mod perf;
mod python;
mod space;
mod timer;
mod unwind;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::Arc;

use lateframe_core::format::Obstacle;
use lateframe_pool::Pool;
use rustc_hash::FxHashMap;

pub(super) use memory::Memory;
use module::Modules;
pub(super) use module::{KnownFile, Module};
use perf::{Perf, Sampler};
use python::{Interpreter, PythonCall};
use space::Space;
use timer::Timer;
use unwind::{Cache, Copied, Registers};

use super::status::{State, ThreadId};

/// A sampler stops after this long without being wanted, and is closed after this long.
const PAUSE_NS: u64 = 5_000_000;
const CLOSE_NS: u64 = 3_000_000_000;
/// With room for fewer samplers than this, each is closed as it stops.
const SCARCE: usize = 4;
/// Of the copies since the last look, the newest this many are unwound.
const MOST_COPIES: usize = 4;

/// Both parts are outermost first, and the native one is what Python's innermost call is in.
#[derive(Default, PartialEq)]
pub(super) struct Stack {
    pub(super) python: Arc<[PythonCall]>,
    /// Each address is the module's own.
    pub(super) native: Vec<(Arc<Module>, u64)>,
    /// It ends in code of no known module, which may be a library that has only just been loaded.
    pub(super) may_grow: bool,
}

/// What all processes have in common.
pub(super) struct Shared {
    takes_stacks: bool,
    perf: Option<Perf>,
    modules: Modules,
    cache: Cache,
}

impl Shared {
    pub(super) fn new(takes_stacks: bool) -> Self {
        let perf = takes_stacks.then(Perf::probe).flatten();
        Self { takes_stacks, perf, modules: Modules::default(), cache: Cache::default() }
    }
}

pub(super) struct Stacks {
    pid: u32,
    takes_stacks: bool,
    /// `None` if this user may not read the process.
    space: Option<Space>,
    /// It is sought at the first look. Inside is `None` if the process is not Python's.
    interpreter: Option<Option<Interpreter>>,
    /// With when each was last wanted. One that could not be opened is `None`.
    samplers: FxHashMap<ThreadId, (Option<Sampler>, u64)>,
    timer: Timer,
}

impl Stacks {
    pub(super) fn new(pid: u32, shared: &Shared) -> Self {
        let (interpreter, samplers, timer) = Default::default();
        Self {
            pid,
            takes_stacks: shared.takes_stacks,
            space: Space::open(pid),
            interpreter,
            samplers,
            timer,
        }
    }

    pub(super) fn memory(&self) -> Option<&Memory> {
        self.space.as_ref().map(|space| &space.memory)
    }

    /// Finds out whether the process is Python's, once.
    pub(super) fn learn(&mut self, shared: &mut Shared) -> &mut Self {
        self.interpreter.get_or_insert_with(|| {
            Interpreter::find(self.pid, self.space.as_mut()?, &mut shared.modules)
        });
        self
    }

    fn python(&self) -> Option<&Interpreter> {
        self.interpreter.as_ref()?.as_ref()
    }

    pub(super) fn is_python(&self) -> bool {
        self.python().is_some()
    }

    /// Whether another process may have the memory at `address` too.
    pub(super) fn is_shared(&mut self, address: u64, now_ns: u64) -> bool {
        self.space.as_mut().is_none_or(|it| it.is_shared(address, now_ns))
    }

    pub(super) fn is_gil(&self, futex: u64) -> bool {
        self.python().is_some_and(|it| it.is_gil(futex))
    }

    pub(super) fn python_name(&self, inner: u64) -> Option<String> {
        self.python()?.thread(inner)?.name.clone()
    }

    /// The thread's id in its own namespace, and its stack.
    pub(super) fn gil_holder(&mut self, now_ns: u64) -> Option<(u64, Option<Arc<Stack>>)> {
        let holder = self
            .interpreter
            .as_mut()?
            .as_mut()?
            .read(&self.space.as_ref()?.memory, now_ns)
            .gil_holder()?;
        let stack = Stack { python: Arc::clone(&holder.calls), ..Stack::default() };
        Some((holder.id, self.takes_stacks.then(|| Arc::new(stack))))
    }

    pub(super) fn want_copies(
        &mut self,
        thread: ThreadId,
        is_urgent: bool,
        now_ns: u64,
        shared: &mut Shared,
    ) {
        // Python's own calls say enough of a stage that is on time.
        let is_needed =
            self.space.is_some() && (is_urgent || self.learn(shared).python().is_none());
        if let Some(perf) = shared
            .perf
            .as_ref()
            .filter(|it| is_needed && (it.room() > 0 || self.samplers.contains_key(&thread)))
        {
            let (sampler, wanted_ns) =
                self.samplers.entry(thread).or_insert_with(|| (perf.open(thread), 0));
            *wanted_ns = now_ns;
            sampler.iter_mut().for_each(|it| it.run(is_urgent));
        }
    }

    /// Comes at every tick.
    pub(super) fn rest(&mut self, now_ns: u64, shared: &Shared) {
        let is_scarce = shared.perf.as_ref().is_some_and(|it| it.room() < SCARCE);
        self.samplers.retain(|_, (sampler, wanted_ns)| {
            sampler.iter_mut().filter(|_| now_ns > *wanted_ns + PAUSE_NS).for_each(Sampler::pause);
            now_ns < *wanted_ns + if is_scarce { PAUSE_NS } else { CLOSE_NS }
        });
    }

    /// A blocked thread's stack, or those that a running one has had between the two times.
    pub(super) fn take(
        &mut self,
        (thread, inner): (ThreadId, u64),
        state: State,
        (since_ns, now_ns): (u64, u64),
        pool: &Pool,
        shared: &mut Shared,
    ) -> Vec<Arc<Stack>> {
        self.learn(shared);
        let Some(space) = self.space.as_mut().filter(|_| self.takes_stacks) else {
            return Vec::new();
        };
        let python = self
            .interpreter
            .as_mut()
            .and_then(|it| it.as_mut()?.read(&space.memory, now_ns).thread(inner));
        let mut copies = match self.samplers.get_mut(&thread).and_then(|it| it.0.as_mut()) {
            Some(sampler) => sampler.take(since_ns),
            None => pool
                .timer_samples_at()
                .map_or(Vec::new(), |at| self.timer.take(&space.memory, at, inner, since_ns)),
        };
        let most = python.map_or(MOST_COPIES, |it| usize::from(it.is_unchanged));
        copies.drain(..copies.len().saturating_sub(most));
        if let State::Blocked { sp, pc, .. } = state {
            copies = vec![Copied { registers: Registers { pc, sp, fp: None, lr: 0 }, stack: None }];
        }
        let python = python.map(|it| Arc::clone(&it.calls)).unwrap_or_default();
        let mut unwound: Vec<_> =
            copies.iter().map(|copy| unwind::unwind(copy, space, shared, now_ns)).collect();
        unwound.is_empty().then(|| unwound.push(Stack::default()));
        let found = unwound.into_iter().filter(|it| !it.native.is_empty() || !python.is_empty());
        let lacks_python = self.python().is_some_and(Interpreter::has_failed);
        let whole = |it: Stack| Stack {
            python: Arc::clone(&python),
            may_grow: it.may_grow || lacks_python,
            ..it
        };
        found.map(whole).map(Arc::new).collect()
    }

    /// What stands in the way of a stack, for a thread in this state.
    pub(super) fn obstacle(&self, state: State, pool: &Pool, shared: &Shared) -> Obstacle {
        match self.python() {
            _ if !self.takes_stacks => Obstacle::SWITCHED_OFF,
            _ if self.space.is_none() || state == State::Hidden => Obstacle::MEMORY_REFUSED,
            Some(python) if python.is_unreadable() => Obstacle::UNKNOWN_PYTHON,
            None if state == State::Runnable
                && shared.perf.is_none()
                && pool.timer_samples_at().is_none() =>
            {
                Obstacle::PERF_REFUSED
            }
            _ => Obstacle::NONE,
        }
    }
}
