//! Captures one frame in N. CUPTI goes on at such a frame's call, and off at a call for another.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{LazyLock, Mutex, OnceLock};

use lateframe::Frame;
use lateframe::plug_in::StageProbe;
use lateframe_pool::EVERY_VARIABLE;

use super::capture;
use crate::{lock, warn};

/// One for each copy of the recorder in the process.
static PROBES: [OnceLock<StageProbe>; 16] = [const { OnceLock::new() }; _];
/// Captured calls that have not returned, and when one last did.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static RETURNED_NS: AtomicU64 = AtomicU64::new(0);
static IS_ON: AtomicBool = AtomicBool::new(false);
static HAS_CAPTURED: AtomicBool = AtomicBool::new(false);

/// Another thread leaves capture on this long after a captured call, or each call would switch it.
const LINGER_NS: u64 = 2_000_000;

thread_local! {
    /// When the stage that this thread last marked as sampled began, and whether it was captured.
    static MARKED: Cell<(u64, bool)> = const { Cell::new((0, false)) };
}

pub(crate) fn watch(probe: StageProbe) {
    PROBES.iter().any(|place| place.set(probe).is_ok());
}

/// `None` where all frames are captured.
pub(super) fn every() -> Option<u64> {
    static EVERY: LazyLock<Option<u64>> =
        LazyLock::new(|| std::env::var(EVERY_VARIABLE).ok()?.parse().ok().filter(|&it| it > 1));
    *EVERY
}

/// Whether to record the call that this thread is making. If so, [`leave`] must follow.
pub(super) fn admits() -> bool {
    let Some(every) = every() else { return true };
    let (stage, (marked, was_captured)) = (innermost_stage(), MARKED.get());
    // The last of each N, since the first frame of all is slow for reasons of its own.
    let is_captured = stage.is_some_and(|(_, frame)| frame.id() % every == every - 1);
    if is_captured {
        UNDER_WAY.fetch_add(1, SeqCst);
        HAS_CAPTURED.store(true, Relaxed);
    }
    let is_over = || was_captured || lateframe::now_ns() > RETURNED_NS.load(Relaxed) + LINGER_NS;
    if is_captured != IS_ON.load(SeqCst) && (is_captured || is_over()) {
        switch();
    }
    // A frame that overlaps the captured one pays for CUPTI too.
    let slowed = stage.filter(|_| IS_ON.load(SeqCst));
    slowed.filter(|&(start, _)| start != marked).inspect(|(_, frame)| frame.mark_sampled());
    MARKED.set((slowed.map_or(marked, |(start, _)| start), is_captured));
    is_captured
}

pub(super) fn leave() {
    if every().is_some() {
        RETURNED_NS.store(lateframe::now_ns(), Relaxed);
        UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

fn innermost_stage() -> Option<(u64, Frame)> {
    let stages = PROBES.iter().map_while(OnceLock::get).map(|probe| {
        let mut frame = [0; 16];
        (probe(&mut frame), Frame::from_bytes(frame))
    });
    stages.filter(|stage| stage.0 > 0).max_by_key(|stage| stage.0)
}

#[cold]
fn switch() {
    static SWITCHING: Mutex<()> = Mutex::new(());
    let _alone = lock(&SWITCHING);
    // Cleared first, so that a captured call which comes now waits here, or else is seen below.
    IS_ON.store(false, SeqCst);
    let is_wanted = UNDER_WAY.load(SeqCst) > 0;
    capture::want(is_wanted).unwrap_or_else(capture::warn_of_failure);
    IS_ON.store(is_wanted, SeqCst);
}

pub(super) fn warn_if_none() {
    if let Some(every) = every().filter(|_| !HAS_CAPTURED.load(Relaxed)) {
        warn(&format!(
            "no CUDA work was captured, since none was launched in a stage of frame {}, {} and so \
             on; mark frames and stages, or leave out --cuda-every",
            every - 1,
            every.saturating_mul(2) - 1
        ));
    }
}
