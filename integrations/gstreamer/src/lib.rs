//! The tracer that `lateframe record --gstreamer` has GStreamer load. `docs/gstreamer.md` is its manual.
//!
//! It neither changes nor marks a buffer. Each element has a list of the inputs that it has yet to
//! pass on, and [`matching`] works out which of them an output came from.
//!
//! It links nothing of GStreamer's, so it builds anywhere. What it declares of GStreamer's headers,
//! `layouts.rs` checks against them.
#![cfg(target_os = "linux")]

mod application;
mod element;
mod flight;
mod gst;
mod hooks;
#[cfg(test)]
mod layouts;
mod matching;
mod pad;
mod rtp;
mod sink;
mod source;
mod streaming;
mod time;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
