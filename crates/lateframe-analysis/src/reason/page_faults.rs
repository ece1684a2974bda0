//! Time that went on faulting memory in.

use lateframe_core::format::Activity;

use super::code::LEAST_SAMPLES;
use super::delay::Observed;
use super::why::Why;
use crate::model::Reason;

const LEAST_FAULTS: u32 = 32;
/// The kernel had at least this share of the excess, and no more than this for each fault, which is
/// about what clearing a huge page takes.
const KERNEL_SHARE: f64 = 0.4;
const MOST_NS: u64 = 200_000;
/// In these calls the kernel has work of its own, so no more than this is put down to each fault.
const COPYING_CALLS: [&str; 6] = ["read", "write", "send", "recv", "sync", "ioctl"];
const MOST_SMALL_NS: u64 = 5000;
/// No fault takes less than this, so as many as would fill the excess need no other evidence.
const LEAST_NS: u64 = 1000;

/// For `ns` on a core.
pub(super) fn find(seen: &Observed, ns: u64) -> Option<Why> {
    let [usage, usual] = seen.delay.usage?;
    let faults = u64::from(usage.minor_faults.saturating_sub(usual.minor_faults.saturating_mul(2)));
    let kernel_ns = usage.kernel_us.map_or(0, |us| (1000 * u64::from(us)).min(ns));
    let is_in_kernel =
        kernel_ns as f64 >= KERNEL_SHARE * ns as f64 && kernel_ns <= faults * MOST_NS;
    let is_it = faults >= LEAST_FAULTS.into() && (is_in_kernel || 2 * faults * LEAST_NS >= ns);
    let why = is_it.then(|| describe(seen, Activity::RUNNABLE, ns))?;
    let tables = seen.graph.window.tables;
    let call = why.stack.map_or("", |it| &tables[tables.evidence.call(it).function]);
    (kernel_ns <= faults * MOST_SMALL_NS || !COPYING_CALLS.iter().any(|it| call.contains(it)))
        .then_some(why)
}

/// For time off a core that no sample shows: most of the thread's waits were for pages.
pub(super) fn find_major(seen: &Observed) -> Option<Why> {
    let [usage, usual] = seen.delay.usage?;
    let [faults, blocks] = [(usage.major_faults, usual.major_faults), (usage.blocks, usual.blocks)]
        .map(|it| it.0.saturating_sub(it.1));
    (faults > 0 && faults >= blocks)
        .then(|| describe(seen, Activity::PAGE_FAULT, seen.delay.excess_ns))
}

pub(super) fn describe(seen: &Observed, activity: Activity, ns: u64) -> Why {
    seen.with_stack(
        Why::new(Reason::PageFaults, ns),
        activity,
        if activity == Activity::RUNNABLE { LEAST_SAMPLES } else { 1 },
    )
}
