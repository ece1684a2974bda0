//! Keeps a fork out of the few system calls during which a child would inherit the drain's lock.
//!
//! A lock is taken through a descriptor, and a child that shared it would keep the lock after its
//! parent had gone. Each side gives way for a bounded time, so neither can hang the other.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

static FORKING: AtomicU32 = AtomicU32::new(0);
static LOCKING: AtomicU32 = AtomicU32::new(0);

const PAUSE: Duration = Duration::from_micros(100);
const PAUSES: u32 = 10_000;

/// For `pthread_atfork`.
pub extern "C" fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    for _ in (0..PAUSES).take_while(|_| LOCKING.load(SeqCst) > 0) {
        std::thread::sleep(PAUSE);
    }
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

pub(crate) fn between_forks<T>(lock: impl FnOnce() -> T) -> T {
    LOCKING.fetch_add(1, SeqCst);
    for _ in (0..PAUSES).take_while(|_| FORKING.load(SeqCst) > 0) {
        LOCKING.fetch_sub(1, SeqCst);
        std::thread::sleep(PAUSE);
        LOCKING.fetch_add(1, SeqCst);
    }
    let locked = lock();
    LOCKING.fetch_sub(1, SeqCst);
    locked
}
