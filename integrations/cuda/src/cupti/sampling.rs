//! Captures one frame in N: CUPTI is on only while some thread's latest call was for such a frame.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Mutex, Once, OnceLock};

use lateframe::Frame;
use lateframe::plug_in::StageProbe;
use lateframe_pool::EVERY_VARIABLE;

use super::{CUPTI, capture};
use crate::{lock, warn};

/// One for each copy of the recorder in the process.
static PROBES: [OnceLock<StageProbe>; 16] = [const { OnceLock::new() }; _];
static THREADS_IN_CAPTURE: AtomicUsize = AtomicUsize::new(0);
static IS_ON: AtomicBool = AtomicBool::new(false);
static HAS_CAPTURED: AtomicBool = AtomicBool::new(false);

/// When the stage of a thread's latest call began, if that call was captured.
struct Captured(Cell<Option<u64>>);

impl Captured {
    /// Whether that is a change.
    fn set(&self, stage: Option<u64>) -> bool {
        let before = self.0.replace(stage);
        match (before, stage) {
            (None, Some(_)) => _ = THREADS_IN_CAPTURE.fetch_add(1, Relaxed),
            (Some(_), None) => _ = THREADS_IN_CAPTURE.fetch_sub(1, Relaxed),
            _ => {}
        }
        before != stage
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        self.set(None);
    }
}

thread_local! {
    static CAPTURED: Captured = const { Captured(Cell::new(None)) };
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

/// Whether to record the call that this thread is making.
pub(super) fn admits() -> bool {
    let Some(every) = every() else { return true };
    // The last of each N, since the first frame of all is slow for reasons of its own.
    let stage = innermost_stage().filter(|(_, frame)| frame.id() % every == every - 1);
    let is_new = CAPTURED.try_with(|it| it.set(stage.map(|(start, _)| start))).unwrap_or(false);
    if let Some((_, frame)) = stage.filter(|_| is_new) {
        HAS_CAPTURED.store(true, Relaxed);
        frame.mark_sampled();
    }
    if (THREADS_IN_CAPTURE.load(Relaxed) > 0) != IS_ON.load(Acquire) {
        switch();
    }
    stage.is_some()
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
    static WARNED: Once = Once::new();
    // Another thread's launch waits here until capture is on, or its kernel would be missed.
    let _alone = lock(&SWITCHING);
    let is_wanted = THREADS_IN_CAPTURE.load(Relaxed) > 0;
    let Some(cupti) = CUPTI.get().filter(|_| is_wanted != IS_ON.load(Relaxed)) else { return };
    if let Err(problem) = capture(cupti, is_wanted) {
        WARNED.call_once(|| warn(&format!("cannot switch CUDA's capture: {problem}")));
    }
    IS_ON.store(is_wanted, Release);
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
