//! This copy of the recorder's place in a recording, and how long that stays in memory.
//!
//! A thread may be in the middle of an event when the recording ends, and nothing can wait for it.
//! So threads hold the member by a count, and the next start frees those that nobody holds.

use std::io;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lateframe_core::format::{Block, ClockSource, Ticks};
use lateframe_pool::os::{self, Page};
use lateframe_pool::{Drain, DrainThread, Pool, Recording, clock};

use super::{Generation, gate};
use crate::counters::Automatic;
use crate::thread::{BINDING_EVENT_PS, Costs, ShortText};

static CURRENT: AtomicPtr<Member> = AtomicPtr::new(ptr::null_mut());
/// A list through `Member::older`, changed only under the set-up lock.
static RETIRED: AtomicPtr<Member> = AtomicPtr::new(ptr::null_mut());
/// Threads that are between reading `CURRENT` and counting their hold.
static ARRIVING: AtomicUsize = AtomicUsize::new(0);
static FORKED_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// A forked child that has lived this long is a worker, beside which a thread costs little.
const WORKER_NS: u64 = 2_000_000;

/// What a forked child takes over from its parent's member.
#[derive(Clone)]
pub(crate) struct Inherited {
    pub(crate) recording: Arc<Recording>,
    pub(crate) counters: Option<Arc<Automatic>>,
    pub(super) process_name: ShortText,
    pub(super) costs: Costs,
    /// The environment put it in the recording, and not the program's own code.
    pub(super) is_from_outside: bool,
}

pub(crate) struct Member {
    pub(crate) generation: Generation,
    pub(crate) pool: Pool,
    pub(crate) clock: ClockSource,
    pub(super) inherited: Inherited,
    pid: u32,
    setup_ns: u64,
    drain: Mutex<Option<DrainThread>>,
    /// It is a forked child that has yet to start its drain's thread.
    pub(super) owes_drain: AtomicBool,
    /// When it was forked, or started.
    born_ns: u64,
    /// When the process began to shut down, or 0. That is its end only if it then reaches `exit`.
    ending_ns: AtomicU64,
    holds: AtomicUsize,
    older: AtomicPtr<Member>,
}

impl Deref for Member {
    type Target = Inherited;

    #[inline]
    fn deref(&self) -> &Inherited {
        &self.inherited
    }
}

impl Member {
    /// Makes a pool in the recording and becomes the current member. Never allocates.
    pub(super) fn install(
        inherited: Inherited,
        generation: Generation,
        began_ns: u64,
    ) -> io::Result<Hold> {
        let member = Self {
            generation,
            pool: inherited.recording.create_pool()?,
            clock: inherited.recording.clock(),
            inherited,
            pid: std::process::id(),
            setup_ns: clock::now_ns() - began_ns,
            drain: Mutex::new(None),
            owes_drain: AtomicBool::new(false),
            born_ns: began_ns.min(FORKED_NS.load(Relaxed)),
            ending_ns: AtomicU64::new(0),
            holds: AtomicUsize::new(0),
            older: AtomicPtr::default(),
        };
        member.define_recorder();
        let member = Page::private(member);
        // What this replaces is a parent's, whose threads do not exist here, so it is left alone.
        CURRENT.store(member.ok_or(io::ErrorKind::OutOfMemory)?.into_raw(), SeqCst);
        Hold::current().ok_or(io::ErrorKind::NotFound.into())
    }

    pub(crate) fn define_recorder(&self) {
        let binding_ps = BINDING_EVENT_PS.load(Relaxed);
        self.pool.define(Block::Recorder {
            id: self.pool.id(),
            clock: 0,
            pid: self.pid,
            image: os::image_id(),
            setup_ns: self.setup_ns,
            span_event_ps: self.costs.span_event_ps + binding_ps,
            other_event_ps: self.costs.other_event_ps + binding_ps,
            domain: "cpu",
            process_name: self.process_name.as_str(),
            usage_ps: self.costs.usage_ps,
        });
    }

    /// False in a forked child, until it has a member of its own.
    pub(super) fn is_ours(&self) -> bool {
        self.pid == std::process::id()
    }

    pub(super) fn spawn_drain(&self) -> io::Result<()> {
        if self.recording.wants_drain()
            && let Ok(mut drain) = self.drain.lock()
        {
            *drain = Some(DrainThread::spawn(&self.recording)?);
        }
        Ok(())
    }

    /// Starts a forked child's thread, which takes over if the parent's drain goes first. That costs
    /// more than the fork did, so it waits until the child is a worker, has filled a chunk or finds no drain.
    pub(crate) fn stand_by(&self) {
        // Creating a thread is the one step that a signal handler may not take.
        if self.owes_drain.load(Relaxed)
            && !os::may_be_in_handler()
            && self.owes_drain.swap(false, Relaxed)
        {
            let _ = self.spawn_drain();
        }
    }

    #[inline]
    pub(crate) fn stand_by_if_worker(&self) {
        if self.owes_drain.load(Relaxed) && clock::now_ns() - self.born_ns > WORKER_NS {
            let _errno = os::KeptErrno::new();
            self.stand_by();
        }
    }

    pub(crate) fn note_ending(&self) {
        let _ = self.ending_ns.compare_exchange(0, clock::now_ns(), Relaxed, Relaxed);
    }

    pub(super) fn note_exit(&self) {
        self.note_ending();
        self.pool.note_exit(self.ending_ns.load(Relaxed));
    }

    /// Returns the right to drain, if this process had it.
    pub(super) fn stop_drain(&self) -> Option<Drain> {
        self.is_ours().then(|| self.drain.lock().ok()?.take()?.stop())?
    }

    /// For a signal handler. Without a drain's thread the pools stay, as after `SIGKILL`.
    pub(super) fn leave_before_dying(&self) {
        if self.is_ours() {
            self.pool.note_exit(clock::now_ns());
            // Another thread may have taken the same signal, and is waited for.
            for _ in 0..2000 {
                match self.drain.try_lock() {
                    Ok(drain) => return drain.iter().for_each(DrainThread::leave_before_dying),
                    Err(_) => std::thread::sleep(Duration::from_millis(1)),
                }
            }
        }
    }

    /// Turns recording off and gives the pool's memory back, once the recording has been closed.
    pub(crate) fn stand_down(&self) {
        gate::close(self.generation);
        self.pool.detach();
    }

    /// Spins until the clock has moved on, or a clock too slow for that has been given up on.
    pub(crate) fn next_tick(&self) -> Ticks {
        let start = clock::read(self.clock);
        (0..1000).map(|_| clock::read(self.clock)).find(|&now| now > start).unwrap_or(start)
    }
}

/// Keeps a member in memory. Taking and dropping one neither waits nor frees.
pub(crate) struct Hold(NonNull<Member>);

impl Hold {
    pub(crate) fn current() -> Option<Self> {
        ARRIVING.fetch_add(1, SeqCst);
        let hold = NonNull::new(CURRENT.load(SeqCst)).map(Self);
        hold.as_ref().inspect(|hold| _ = hold.holds.fetch_add(1, SeqCst));
        ARRIVING.fetch_sub(1, SeqCst);
        hold
    }
}

impl Deref for Hold {
    type Target = Member;

    #[inline]
    fn deref(&self) -> &Member {
        // SAFETY: `retire_current` frees a member only while no thread is arriving or holds it.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.holds.fetch_sub(1, SeqCst);
    }
}

/// Ends the current member's term, and frees those that nobody holds. Needs the set-up lock.
pub(super) fn retire_current() {
    if let Some(member) = Hold::current() {
        CURRENT.store(ptr::null_mut(), SeqCst);
        if member.is_ours() {
            member.older.store(RETIRED.swap(member.0.as_ptr(), Relaxed), Relaxed);
        }
    }
    if ARRIVING.load(SeqCst) != 0 {
        return;
    }
    let mut link = &RETIRED;
    while let Some(place) = NonNull::new(link.load(Relaxed)) {
        // SAFETY: a member on the list has not been freed, and the lock keeps others from it.
        let member = unsafe { place.as_ref() };
        if member.holds.load(SeqCst) == 0 {
            link.store(member.older.load(Relaxed), Relaxed);
            // SAFETY: it is off the list, not held, and no longer current, so it cannot be reached.
            drop(unsafe { Page::from_raw(place) });
        } else {
            link = &member.older;
        }
    }
}

/// Forgets what the parent's other threads were doing at the fork.
pub(super) fn reset_in_child() {
    FORKED_NS.store(clock::now_ns(), Relaxed);
    ARRIVING.store(0, SeqCst);
    RETIRED.store(ptr::null_mut(), Relaxed);
}
