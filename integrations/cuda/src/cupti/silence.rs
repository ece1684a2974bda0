//! Notices that CUPTI's records have stopped, of which it gives no sign.
//!
//! `torch.profiler` registers its own buffers even where it could not subscribe, and disables the
//! capture when it ends. Launches are then still seen, but no buffer comes back. Time proves
//! nothing, since a buffer is held for as long as a kernel in it runs. So records have stopped only
//! when more was launched than the lent buffers hold, or the forced flush at exit gives nothing.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::{api, buffers, losses};
use crate::warn;

#[derive(Clone, Copy)]
pub(super) enum Launch {
    /// A kernel or a graph.
    Kernels,
    /// A copy or a memset. One of no bytes may give no record, so these alone prove nothing.
    Transfer,
}

/// Since a buffer last came back, by [`Launch`].
static AWAITED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; _];
static HAS_ANSWERED: AtomicBool = AtomicBool::new(false);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

/// This comes before the launch, since its record can be back before the call returns.
pub(super) fn expect(launch: Launch) {
    AWAITED[launch as usize].fetch_add(1, SeqCst);
}

pub(super) fn withdraw(launch: Launch) {
    let _ = AWAITED[launch as usize].fetch_update(SeqCst, SeqCst, |it| it.checked_sub(1));
}

/// A buffer has come back.
pub(super) fn end() {
    take_awaited();
    HAS_ANSWERED.store(true, SeqCst);
    HAS_STOPPED.store(false, SeqCst);
}

pub(super) fn has_stopped() -> bool {
    HAS_STOPPED.load(SeqCst)
}

fn take_awaited() -> u64 {
    AWAITED.iter().map(|it| it.swap(0, SeqCst)).sum()
}

/// Runs `flush`, and judges by what it brings. One that `is_forced` leaves CUPTI no record.
pub(super) fn watch(is_forced: bool, flush: impl FnOnce()) {
    static WARNED: Once = Once::new();
    HAS_ANSWERED.store(false, SeqCst);
    let [kernels, transfers] = AWAITED.each_ref().map(|it| it.load(SeqCst));
    flush();
    // One buffer more allows for work that is queued, and has no record yet.
    let room = (buffers::lent() + 1) * (buffers::LEN / api::SHORTEST_RECORD);
    let is_overdue = kernels > 0 && (is_forced || kernels + transfers > room as u64);
    if is_overdue && !HAS_ANSWERED.load(SeqCst) {
        HAS_STOPPED.store(true, SeqCst);
        WARNED.call_once(|| {
            warn(
                "CUPTI's records have stopped, so later CUDA work is counted as lost; \
                 if torch.profiler or another profiler in the program took them, run without it",
            );
        });
    }
    if has_stopped() {
        losses::STOPPED.add(take_awaited());
    }
}
