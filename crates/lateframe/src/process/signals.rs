//! Closes the trace of a program that records itself, when a signal is about to end it.
//!
//! The program dies of the same signal a moment later. One that handles or ignores a signal keeps
//! doing so, and under `lateframe record`, which outlives it, nothing is installed.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_pool::os;

use super::{Hold, Member};

const FATAL: [libc::c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

/// This waits for the first event, since some runtimes install a handler only where they find none.
pub(crate) fn catch_fatal_signals_once(member: &Member) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !member.recording.has_external_drain() && !IS_DONE.swap(true, Relaxed) {
        catch_fatal_signals(member);
    }
}

pub(crate) fn catch_fatal_signals(member: &Member) {
    // A container's first process is not ended by a signal that it does not handle.
    if !member.recording.has_external_drain() && std::process::id() != 1 {
        FATAL.into_iter().for_each(|signal| os::catch_if_fatal(signal, leave_and_die));
    }
}

extern "C" fn leave_and_die(signal: libc::c_int) {
    // A handler that was installed later may call the one that it replaced, and expects nothing of it.
    if os::is_caught_by(signal, leave_and_die) {
        Hold::current().inspect(|member| member.leave_before_dying());
        os::die_of(signal);
    }
}
