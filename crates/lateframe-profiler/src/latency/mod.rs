//! Latency, stages and kernel invocations of chosen runs, reported inside the process.
//!
//! ```
//! use lateframe::{DeviceTrack, Run, now_ns};
//! use lateframe_profiler::latency::{LatencyProfiler, Options};
//!
//! let (camera, npu) = (Run::new("camera"), DeviceTrack::new("npu", "queue 0"));
//! let mut profiler = LatencyProfiler::new(Options::new().warmup_frames(2));
//! profiler.attach(&camera)?;
//!
//! for _ in 0..10 {
//!     let frame = camera.begin_frame();
//!     let stage = lateframe::stage!("inference", frame);
//!     let start_ns = now_ns();
//!     npu.kernel("conv_1", start_ns, now_ns()).record();
//!     drop(stage);
//!     frame.finish();
//! }
//!
//! let report = profiler.finalize();
//! assert_eq!((report.end_to_end.latency.count, report.kernel_invocations.len()), (8, 8));
//! print!("{}", report.to_text());
//! # Ok::<(), lateframe_profiler::latency::AttachError>(())
//! ```
//!
//! It needs no recording, and disturbs none. `docs/latency-profiler.md` is its manual.

mod flights;
mod invocation;
mod listener;
mod report;
mod ring;
mod session;
mod shard;
mod slot;
mod summing;
mod text;
mod waits;

use std::sync::Arc;

pub use invocation::KernelInvocation;
use lateframe::Run;
pub use report::{EndToEnd, InputStream, KernelAggregate, MemcpySite, Report, StageStats, Times};
pub use session::Session;
use slot::{Attachment, RunInfo};

use crate::lock;

/// What a [`LatencyProfiler`] keeps.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    capture_kernels: bool,
    capture_memcpy: bool,
    ring_capacity: usize,
    warmup_frames: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { capture_kernels: true, capture_memcpy: true, ring_capacity: 8192, warmup_frames: 0 }
    }
}

impl Options {
    /// Kernels and copies, a ring of 8,192 invocations, and no warm-up.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether reports have kernel invocations and their aggregates.
    pub fn capture_kernels(self, capture_kernels: bool) -> Self {
        Self { capture_kernels, ..self }
    }

    /// Whether reports have copies, which are the invocations of the backend `Memcpy`.
    pub fn capture_memcpy(self, capture_memcpy: bool) -> Self {
        Self { capture_memcpy, ..self }
    }

    /// How many of the newest invocations are kept for the next report. Aggregates count them all.
    pub fn ring_capacity(self, ring_capacity: usize) -> Self {
        Self { ring_capacity, ..self }
    }

    /// Leaves out this many of each run's first frames, with their stages and kernels.
    pub fn warmup_frames(self, warmup_frames: u64) -> Self {
        Self { warmup_frames, ..self }
    }
}

/// Follows the runs that it is attached to, on all threads, until it is dropped.
#[derive(Debug, Default)]
pub struct LatencyProfiler(Arc<Attachment>);

/// What a profiler can follow: a [`Run`] or a [`Session`].
pub trait Attachable: sealed::Sealed {
    #[doc(hidden)]
    fn attach_to(&self, profiler: &LatencyProfiler) -> Result<(), AttachError>;
}

mod sealed {
    #[allow(unnameable_types)]
    pub trait Sealed {}

    impl Sealed for super::Run {}
    impl Sealed for super::Session {}
}

impl Attachable for Run {
    fn attach_to(&self, profiler: &LatencyProfiler) -> Result<(), AttachError> {
        profiler.0.watch(&RunInfo::of(self))
    }
}

impl LatencyProfiler {
    /// It follows nothing until it is attached.
    pub fn new(options: Options) -> Self {
        Self(Arc::new(Attachment::new(options)))
    }

    /// Follows a run, or each run of a session, from now on, as well as any that it follows already.
    pub fn attach(&mut self, subject: &impl Attachable) -> Result<(), AttachError> {
        subject.attach_to(self)
    }

    /// Forgets all so far, and leaves out the rest of the frames that are in flight.
    pub fn mark_warmup_done(&mut self) {
        self.0.end_warmup();
    }

    /// The invocations and their aggregates since the last call, and all else since the warm-up.
    pub fn finalize(&mut self) -> Report {
        self.0.report()
    }
}

/// A process has room for 64 profilers, which follow 256 runs between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttachError;

impl std::fmt::Display for AttachError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("at most 64 profilers can follow 256 runs between them; drop one first")
    }
}

impl std::error::Error for AttachError {}
