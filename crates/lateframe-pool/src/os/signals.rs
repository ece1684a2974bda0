//! The calling thread's signal mask. The recorder installs no handler.

use std::{mem, ptr};

/// Holds back every signal from this thread, and from threads that it starts, until dropped.
pub struct SignalsBlocked(libc::sigset_t);

impl SignalsBlocked {
    #[expect(clippy::new_without_default, reason = "it has an effect")]
    pub fn new() -> Self {
        // SAFETY: all zeros is a valid set, and the calls write only to the two sets.
        unsafe {
            let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for SignalsBlocked {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `new` read.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Whether a signal that has a handler is blocked, as it is while that handler runs.
pub fn may_be_in_handler() -> bool {
    // SAFETY: all zeros is valid for both structures, and the calls only fill them in.
    unsafe {
        let mut blocked = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        (1..=64).any(|signal| {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigismember(&blocked, signal) == 1
                && libc::sigaction(signal, ptr::null(), &mut action) == 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
        })
    }
}
