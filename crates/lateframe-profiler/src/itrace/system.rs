//! What the profilers ask of the system: locks that survive `fork`, a hook at exit, and priorities.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Threads that hold any [`Lock`], and threads that are in `fork`. Each waits for the others.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);
const POLL: Duration = Duration::from_micros(50);

thread_local! {
    static IS_HOLDER: Cell<bool> = const { Cell::new(false) };
}

/// Tells a process from its forked children, without a system call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lineage(u32);

impl Lineage {
    #[inline]
    pub(super) fn current() -> Self {
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub(super) fn is_inherited(self) -> bool {
        self != Self::current()
    }
}

/// A mutex that no other thread holds across `fork`. A holder must not wait for a thread that
/// takes one.
pub(super) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub(super) const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(super) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let _holder = (!IS_HOLDER.get()).then(Holder::enter);
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Holder;

impl Holder {
    fn enter() -> Self {
        watch_forks();
        loop {
            HOLDERS.fetch_add(1, SeqCst);
            if FORKING.load(SeqCst) == 0 {
                IS_HOLDER.set(true);
                return Self;
            }
            HOLDERS.fetch_sub(1, SeqCst);
            std::thread::sleep(POLL);
        }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        IS_HOLDER.set(false);
        HOLDERS.fetch_sub(1, SeqCst);
    }
}

/// Not a `Once`, which a child could inherit half done.
pub(super) fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        while HOLDERS.load(SeqCst) > IS_HOLDER.get().into() {
            std::thread::sleep(POLL);
        }
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKING.store(0, SeqCst);
        HOLDERS.store(IS_HOLDER.get().into(), SeqCst);
        FORKS.fetch_add(1, SeqCst);
    }
    if !IS_WATCHING.load(Relaxed) && !IS_WATCHING.swap(true, SeqCst) {
        // SAFETY: the handlers touch only atomics, and go with the library if that is unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
}

/// Hooks run in the reverse of the order in which they were given.
pub(super) fn at_exit(hook: extern "C" fn()) {
    // SAFETY: any function without arguments will do.
    unsafe { libc::atexit(hook) };
}

/// Runs `spawn` where the threads that it starts inherit this real-time priority, if that is allowed.
pub(super) fn at_priority<R: Send>(
    priority: u32,
    spawn: impl FnOnce() -> io::Result<R> + Send,
) -> io::Result<R> {
    if priority == 0 {
        return spawn();
    }
    let raised = || {
        // SAFETY: all zeros is a valid `sched_param`, and the calls only read it.
        let code = unsafe {
            let mut wanted: libc::sched_param = std::mem::zeroed();
            let highest = libc::sched_get_priority_max(libc::SCHED_FIFO);
            wanted.sched_priority = i32::try_from(priority).unwrap_or(highest).min(highest);
            libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &wanted)
        };
        if code != 0 {
            let cause = io::Error::from_raw_os_error(code);
            warn(&format!(
                "the periodic reader runs at the usual priority, since {priority} needs \
                 CAP_SYS_NICE or `ulimit -r`: {cause}"
            ));
        }
        spawn()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, raised)?;
        thread.join().map_err(|_| io::Error::other("the thread panicked"))?
    })
}

/// Unlike `eprintln!`, this cannot panic.
pub fn warn(sentence: &str) {
    let _ = io::stderr().write_all(format!("itrace: {sentence}\n").as_bytes());
}
