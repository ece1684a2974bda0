//! Time on a core that no other reason accounts for, and the function that it was in.

use lateframe_core::format::Activity;

use super::delay::Observed;
use super::waits::device_call;
use super::why::Why;
use crate::model::Reason;

/// One sample of running code may be chance, or a Python stack that changed as it was read.
pub(super) const LEAST_SAMPLES: usize = 2;

pub(super) fn find(seen: &Observed, ns: u64) -> Why {
    let why = seen.with_stack(Why::new(Reason::Code, ns), Activity::RUNNABLE, LEAST_SAMPLES);
    device_call(seen, why).unwrap_or(why)
}
