//! Keeps a fork out of the moments at which a child would inherit a lock that is not its own.
//!
//! A file's lock is taken through a descriptor, and a child that shared that would keep the lock
//! after its parent had gone. And a thread holds a lock of `std` as it starts. Each side gives way
//! for at most a second, so neither can hang the other.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

static FORKING: AtomicU32 = AtomicU32::new(0);
static LOCKING: AtomicU32 = AtomicU32::new(0);

const PATIENCE: Duration = Duration::from_secs(1);

fn give_way_while(is_busy: impl Fn() -> bool) {
    let start = Instant::now();
    while is_busy() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// For `pthread_atfork`.
pub extern "C" fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    give_way_while(|| LOCKING.load(SeqCst) > 0);
}

/// For `pthread_atfork`.
pub extern "C" fn after_fork_in_parent() {
    FORKING.fetch_sub(1, SeqCst);
}

/// Forgets what the parent's other threads were doing.
pub fn after_fork_in_child() {
    FORKING.store(0, SeqCst);
    LOCKING.store(0, SeqCst);
}

/// Forks wait until this is dropped.
pub(crate) struct NoFork(());

impl NoFork {
    pub(crate) fn new() -> Self {
        let start = Instant::now();
        loop {
            LOCKING.fetch_add(1, SeqCst);
            let held = Self(());
            if FORKING.load(SeqCst) == 0 || start.elapsed() >= PATIENCE {
                return held;
            }
            drop(held);
            give_way_while(|| FORKING.load(SeqCst) > 0);
        }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        LOCKING.fetch_sub(1, SeqCst);
    }
}
