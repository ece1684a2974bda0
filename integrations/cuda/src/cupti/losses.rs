//! Counts the work that never reaches the trace, by its cause.

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lateframe::plug_in;

use super::api::Cupti;

pub(super) struct Loss {
    /// It completes a report's "dropped by".
    cause: &'static str,
    total: AtomicU64,
}

/// Records.
pub(super) static DROPPED: Loss = Loss::new("CUPTI");
/// These two count launches, each of which would have given a record or more.
pub(super) static PAUSED: Loss = Loss::new("a pause for lack of CUPTI buffers");
pub(super) static STOPPED: Loss = Loss::new("CUPTI after its records stopped");

impl Loss {
    const fn new(cause: &'static str) -> Self {
        Self { cause, total: AtomicU64::new(0) }
    }

    pub(super) fn add(&self, count: u64) {
        self.total.fetch_add(count, Relaxed);
    }
}

pub(super) fn ask_cupti(cupti: &Cupti, context: *mut c_void, stream: u32) {
    let mut dropped = 0;
    // SAFETY: the context is CUPTI's or null, and the call writes only to `dropped`.
    unsafe { (cupti.take_dropped)(context, stream, &mut dropped) };
    DROPPED.add(dropped as u64);
}

/// The totals are recorded again and again, so that a ring always holds them.
pub(super) fn record() {
    for loss in [&DROPPED, &PAUSED, &STOPPED] {
        let total = loss.total.load(Relaxed);
        if total > 0 {
            plug_in::missed(loss.cause, total);
        }
    }
}
