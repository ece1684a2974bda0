//! For the binding of a language that ends its programs in ways of its own.

use crate::process::{self, Hold};

/// For a runtime that takes long to shut down: frames that are open now age no further, if it
/// then reaches `exit`.
pub fn note_exit() {
    Hold::current().inspect(|member| member.note_ending());
}

/// Leaves the recording as `exit` would, for a program that is about to end without that.
pub fn leave() {
    process::at_exit(0);
}

/// Whether a recording is on that no `lateframe record` would finish.
pub fn is_unsupervised() -> bool {
    Hold::current().is_some_and(|member| !member.recording.has_external_drain())
}

/// For when the program has given a signal its default action back.
pub fn catch_fatal_signals() {
    Hold::current().inspect(|member| process::catch_fatal_signals(member));
}
