//! Records the application's stage, on the thread that took the buffer.
//!
//! The stage ends where an `appsrc` took the frame on, which is known only later. So it is recorded
//! when the thread returns from its callback, takes its next buffer, stops an element or exits.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lateframe::tasks::Detached;
use lateframe::{Frame, Name, plug_in};

use super::pulled::Pulled;
use super::registry::{self, Pull};
use crate::gst::Sample;
use crate::time::Time;

/// Uses of GStreamer that are no further apart than this are taken to be one call.
const ONE_CALL_NS: u64 = 200_000;
/// A thread that is waiting for a buffer wakes up within this time.
const WAKING_NS: u64 = 2_000_000;
/// Less work than this after a frame has gone on is left out.
const LEAST_AFTER_NS: u64 = 1_000_000;

static AFTER: Name = Name::new_static("application, after its push");

/// It has no destructor, so any thread may use it at any time.
struct Seen {
    /// The sample that the thread made last, and whether it has released nothing since.
    new_sample: Cell<(usize, bool)>,
    is_working: Cell<bool>,
    /// When it last used GStreamer, and when it did in the call before that.
    active_ns: Cell<[u64; 2]>,
}

struct Work {
    pulled: Arc<Pulled>,
    since: Time,
}

thread_local! {
    static SEEN: Seen = const {
        Seen {
            new_sample: Cell::new((0, false)),
            is_working: Cell::new(false),
            active_ns: Cell::new([0; 2]),
        }
    };
    static WORK: RefCell<Option<Work>> = const { RefCell::new(None) };
}

fn with_work<T>(work: impl FnOnce(&mut Option<Work>) -> Option<T>) -> Option<T> {
    SEEN.with(|seen| seen.is_working.get()).then_some(())?;
    WORK.try_with(|own| work(&mut *own.try_borrow_mut().ok()?)).ok()?
}

pub(crate) fn made_sample(sample: usize) {
    SEEN.with(|seen| seen.new_sample.set((sample, true)));
}

/// The one that this thread has made since it was last asked.
pub(crate) fn take_new_sample() -> Option<usize> {
    Some(SEEN.with(|seen| seen.new_sample.take().0)).filter(|&it| it != 0)
}

pub(crate) fn made_memory(memory: usize) {
    note_activity();
    let pulled = with_work(|work| Some(work.as_ref()?.pulled.clone()));
    registry::note_memory(memory, pulled.as_ref());
}

pub(crate) fn released(object: usize) {
    note_activity();
    if let (copy, true) = SEEN.with(|seen| seen.new_sample.get()) {
        SEEN.with(|seen| seen.new_sample.set((copy, false)));
        registry::note_copy(object, copy);
    }
}

pub(crate) fn note_activity() {
    with_work(|work| {
        let (now_ns, [last_ns, before_ns]) =
            (lateframe::now_ns(), SEEN.with(|it| it.active_ns.get()));
        let before_ns =
            if now_ns.saturating_sub(last_ns) > ONE_CALL_NS { last_ns } else { before_ns };
        SEEN.with(|it| it.active_ns.set([now_ns, before_ns]));
        work.as_ref().map(|work| work.pulled.done_ns.store(now_ns, Relaxed))
    });
}

/// This thread has added a reference to `sample`.
pub(crate) fn took_sample(sample: Sample) {
    note_activity();
    let contents = registry::is_sinks_sample(sample.address()).then(|| sample.contents()).flatten();
    let pull = contents.and_then(|(first, count)| registry::pull(sample.address(), &first, count));
    let Some(Pull { pulled, ready_ns }) = pull else { return };
    // A thread that left the buffer lying was busy until now. Any other has been waiting for it.
    let is_busy = lateframe::now_ns().saturating_sub(ready_ns) > WAKING_NS;
    if let Some(last) = with_work(Option::take).filter(|_| !is_busy) {
        last.pulled.done_ns.store(SEEN.with(|it| it.active_ns.get()[1]), Relaxed);
    }
    let work = Work { pulled, since: Time::now() };
    SEEN.with(|seen| {
        seen.is_working.set(true);
        seen.active_ns.set([work.since.ns; 2]);
    });
    with_work(|own| own.replace(work));
}

/// This thread is done with what it pulled. With `is_now`, it was at work on that until now.
pub(crate) fn end_work(is_now: bool) {
    if is_now {
        note_activity();
    }
    if with_work(Option::take).is_some() {
        SEEN.with(|seen| seen.is_working.set(false));
    }
}

impl Work {
    fn record(&self, name: &Name, frames: &[Frame], times: [u64; 2]) {
        if let [start, Some(end)] = times.map(|ns| self.since.moment_at(ns)) {
            Detached::new(plug_in::stage_since(name, frames, start)).end_at(end);
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let Pulled { stage, frames, done_ns, forwarded, may_go_on, .. } = &*self.pulled;
        let done_ns = done_ns.load(Relaxed);
        let end_ns = match forwarded.get() {
            Some(forwarding) if forwarding.is_prompt => forwarding.ns,
            Some(forwarding) => forwarding.ns.min(done_ns),
            None => done_ns,
        };
        self.record(stage, frames, [self.since.ns, end_ns]);
        if done_ns.saturating_sub(end_ns) > LEAST_AFTER_NS {
            self.record(&AFTER, &[], [end_ns, done_ns]);
        }
        if !may_go_on {
            self.pulled.finish();
        }
    }
}
