//! The calling thread's signal mask, and what a signal does.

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

type Handler = extern "C" fn(libc::c_int);

/// Sets what `signal` does if `new` is given, and returns what it did.
fn swap_action(signal: libc::c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the call writes only to `old`.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn action_of(handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the call writes only to its mask.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigfillset(&mut action.sa_mask);
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART | libc::SA_ONSTACK);
        action
    }
}

/// Installs `handler`, unless the application handles or ignores `signal`.
pub fn catch_if_fatal(signal: libc::c_int, handler: Handler) {
    if swap_action(signal, None).sa_sigaction == libc::SIG_DFL {
        // Another thread may have installed the application's own meanwhile.
        let old = swap_action(signal, Some(&action_of(handler as _)));
        if old.sa_sigaction != libc::SIG_DFL {
            swap_action(signal, Some(&old));
        }
    }
}

pub fn is_caught_by(signal: libc::c_int, handler: Handler) -> bool {
    swap_action(signal, None).sa_sigaction == handler as libc::sighandler_t
}

/// Ends the process as `signal` does by default, as soon as this thread does not block it.
pub fn die_of(signal: libc::c_int) {
    swap_action(signal, Some(&action_of(libc::SIG_DFL)));
    // SAFETY: the call touches no memory.
    unsafe { libc::raise(signal) };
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
