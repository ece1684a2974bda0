//! Records what an inference pipeline does with each frame, for `lateframe report`.
//!
//! ```
//! use std::time::Duration;
//!
//! let camera = lateframe::Run::new("camera").with_deadline(Duration::from_millis(33));
//! let frame = camera.begin_frame();
//!
//! std::thread::spawn(move || {
//!     let stage = lateframe::stage!("preprocess", frame);
//!     {
//!         let _span = lateframe::span!("resize", width = 96);
//!         // ...
//!     }
//!     drop(stage);
//!     frame.finish();
//! })
//! .join()
//! .unwrap();
//! ```
//!
//! There is no set-up call. Everything is inert until a recording is on: run the program under
//! `lateframe record`, set `LATEFRAME_OUTPUT`, or start a [`Recording`].
//!
//! No recording call blocks, allocates or panics, and each may be made in a signal handler, in a
//! thread-local's destructor and after `fork`. What finds no room is dropped and counted. Only the
//! events of a run that a `LatencyProfiler` follows may allocate.
//!
//! The feature `off` compiles all of it to nothing. The feature `tracing` adds a layer for that crate.

#[cfg(not(unix))]
compile_error!("the recorder needs Linux, Android or macOS; firmware uses lateframe-core");

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/counters.md")]
struct CountersPage;

pub mod counters;
#[doc(hidden)]
pub mod ending;
mod frame;
mod frame_ids;
mod instant;
mod kernel;
mod macros;
mod name;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod plug_in;
mod process;
mod recording;
mod relay;
mod run;
mod sampling;
mod span;
#[doc(hidden)]
pub mod tap;
#[doc(hidden)]
pub mod tasks;
mod thread;
#[cfg(feature = "tracing")]
pub mod tracing;
mod value;

pub use frame::{Frame, ParseFrameError};
pub use instant::{counter, marker};
pub use kernel::{DeviceTrack, Kernel};
pub use name::{AsName, Name};
pub use recording::{Options, Recording, is_recording, pause, resume, snapshot};
#[doc(hidden)]
pub use relay::Relay;
pub use run::Run;
#[doc(hidden)]
pub use sampling::{Layer, Layers};
pub use span::{Span, batch_stage, begin, end, span, stage};
#[doc(hidden)]
pub use thread::apart::{begin_apart, end_apart};
pub use value::{Number, Value};

/// `CLOCK_MONOTONIC` in nanoseconds: the clock on which sensor and kernel times are given.
#[inline]
pub fn now_ns() -> u64 {
    lateframe_pool::clock::now_ns()
}

/// Names the calling thread's track, with up to 63 bytes.
///
/// Without it a track has the name that the system knows the thread by, which Linux cuts to 15
/// bytes. Call it once, early: a change of name starts a new chunk, and the last name stands.
pub fn set_thread_name(name: &str) {
    if process::COMPILED_IN {
        thread::set_name(name);
    }
}
