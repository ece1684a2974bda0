//! Begins each span on the track of the running thread or task, and ends it there from anywhere.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hint::black_box;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use lateframe::Frame;
use lateframe::counters::{Counters, Counts};
use lateframe::tasks::{Detached, Moment, Tasks};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::context::{self, current_frame};
use crate::ending::unless_exiting;
use crate::event_loop;
use crate::gil::GilCell;
use crate::turn::Turn;
use crate::value::Arguments;

/// `begin` calls that no `end` has matched are forgotten past this many.
const MAX_BEGUN: usize = 4096;

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// Those of the threads that have recorded, each with its thread's serial number.
static MAILBOXES: GilCell<Vec<(u64, Weak<Mailbox>)>> = GilCell::new(Vec::new());

struct Thread {
    serial: u64,
    /// The track of its last event.
    last: usize,
    tasks: Tasks,
    tracks: Vec<Track>,
    mailbox: Arc<Mailbox>,
}

#[derive(Default)]
struct Track {
    open: usize,
    /// The frames of its open stages.
    serving: Vec<Frame>,
    /// By `begin`. One from a pause only holds its place.
    begun: Vec<Option<Open>>,
    /// Its task has used `begin`, and has yet to call back that it is done.
    awaits_its_task: bool,
}

/// Only a thread itself can write to its stream. So where another ends one of its spans, it writes
/// that end, with the time that it had, before its own next event.
#[derive(Default)]
struct Mailbox {
    has_mail: AtomicBool,
    ended: GilCell<Vec<(Open, Moment)>>,
}

/// A thread, and one of its tracks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    thread: u64,
    track: usize,
}

/// A span that has begun.
pub(crate) struct Open {
    span: Detached,
    pub(crate) place: Place,
    /// The turn of the event loop in which it began, if one was running.
    turn: Option<Option<Turn>>,
    /// Apart, since most spans have none.
    details: Option<Box<Details>>,
}

struct Details {
    frames: Vec<Frame>,
    counted: Option<(Arc<Counters>, Counts)>,
}

impl Thread {
    #[inline(always)]
    fn go_to(&mut self, py: Python, track: usize) {
        if self.mailbox.has_mail.load(Relaxed) {
            self.read_mail(py);
        }
        self.switch_to(track);
    }

    #[inline(always)]
    fn switch_to(&mut self, track: usize) {
        if track != 0 || self.last != 0 {
            self.tasks.switch_to(track);
            self.last = track;
        }
    }

    #[cold]
    fn read_mail(&mut self, py: Python) {
        self.mailbox.has_mail.store(false, Relaxed);
        for (open, then) in self.mailbox.ended.with(py, mem::take) {
            self.switch_to(open.place.track);
            self.release(&open);
            open.span.end_at(then);
        }
    }

    #[inline(always)]
    fn release(&mut self, open: &Open) {
        let track = &mut self.tracks[open.place.track];
        track.open -= 1;
        for frame in open.details.iter().flat_map(|details| &details.frames) {
            track.serving.iter().rposition(|it| it == frame).map(|at| track.serving.remove(at));
        }
    }
}

/// `None` for a thread that has not recorded, or is ending. `work` must run no Python code.
#[inline(always)]
fn if_known<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    THREAD.try_with(|thread| thread.borrow_mut().as_mut().map(work)).ok().flatten()
}

pub(crate) fn is_known() -> bool {
    if_known(|_| ()).is_some()
}

#[inline(always)]
fn with_thread<R>(py: Python, mut work: impl FnMut(&mut Thread) -> R) -> PyResult<Option<R>> {
    loop {
        match if_known(&mut work) {
            None if introduce(py)? => {}
            result => return Ok(result),
        }
    }
}

/// False if the thread is ending.
#[cold]
fn introduce(py: Python) -> PyResult<bool> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let (serial, mailbox) = (SERIAL.fetch_add(1, Relaxed), Arc::<Mailbox>::default());
    MAILBOXES.with(py, |all| {
        all.retain(|(_, mailbox)| mailbox.strong_count() > 0);
        all.push((serial, Arc::downgrade(&mailbox)));
    });
    let tracks = vec![Track::default()];
    let thread = Thread { serial, last: 0, tasks: Tasks::default(), tracks, mailbox };
    if THREAD.try_with(|place| place.replace(Some(thread))).is_err() {
        return Ok(false);
    }
    unless_exiting(|| {
        let name = py.import("threading")?.call_method0("current_thread")?.getattr("name")?;
        lateframe::set_thread_name(&name.str()?.to_string_lossy());
        crate::collections::watch(py)
    })?;
    Ok(true)
}

/// Names this thread's track, in place of the name that `threading` had at its first event.
#[pyfunction]
pub(crate) fn set_thread_name(py: Python, name: &Bound<PyString>) -> PyResult<()> {
    with_thread(py, |_| ())?;
    lateframe::set_thread_name(&name.to_string_lossy());
    Ok(())
}

/// Sends the thread's next events to the running task's track. Call it before each that is no span.
pub(crate) fn go_here(py: Python) -> PyResult<Option<Place>> {
    if !lateframe::tasks::is_on() {
        return Ok(None);
    }
    let track = event_loop::track(py, Turn::now(py))?.unwrap_or(0);
    with_thread(py, |thread| {
        thread.go_to(py, track);
        Place { thread: thread.serial, track }
    })
}

/// The current frame, unless a stage that is open at `place` serves it already.
pub(crate) fn unserved_frame(py: Python, place: Place) -> PyResult<Option<Frame>> {
    let is_served = |frame: &Frame| if_known(|it| it.tracks[place.track].serving.contains(frame));
    Ok(current_frame(py)?.map(|it| it.get().0).filter(|frame| is_served(frame) == Some(false)))
}

/// Those of the stages that are open here, each once.
pub(crate) fn served_frames(py: Python) -> PyResult<Vec<Frame>> {
    let serving = |place: Place| if_known(|it| it.tracks[place.track].serving.clone());
    let (mut frames, mut seen) =
        (go_here(py)?.and_then(serving).unwrap_or_default(), HashSet::new());
    frames.retain(|&frame| seen.insert(frame));
    Ok(frames)
}

/// The look-ups of a span's begin and end in a program with frames, with no effect.
pub(crate) fn rehearse(py: Python) -> PyResult<()> {
    black_box((Turn::now(py), context::look_up(py)?, is_known(), is_known()));
    Ok(())
}

/// Writes the ends that other threads have left for this one.
pub(crate) fn catch_up(py: Python) {
    if_known(|thread| thread.read_mail(py));
}

pub(crate) fn add_track(py: Python, name: String) -> PyResult<usize> {
    let add = |thread: &mut Thread| {
        thread.tracks.push(Track::default());
        thread.tasks.add(name.clone())
    };
    with_thread(py, add).map(Option::unwrap_or_default)
}

pub(crate) fn is_idle(track: usize) -> bool {
    if_known(|thread| {
        thread.tracks.get(track).is_some_and(|it| it.open == 0 && !it.awaits_its_task)
    })
    .unwrap_or(false)
}

pub(crate) fn keep_begun(py: Python, place: Place, open: Option<Open>) -> PyResult<()> {
    let is_first = if_known(|thread| {
        let Track { begun, awaits_its_task, .. } = &mut thread.tracks[place.track];
        begun.extend((begun.len() < MAX_BEGUN).then_some(open));
        place.track != 0 && !mem::replace(awaits_its_task, true)
    });
    match is_first {
        Some(true) => unless_exiting(|| crate::tasks::end_begun_with_task(py, place)),
        _ => Ok(()),
    }
}

/// Does nothing on another thread, on which a loop may be run again.
pub(crate) fn end_begun(py: Python, place: Place) {
    if if_known(|thread| thread.serial) == Some(place.thread) {
        while let Some(open) = take_begun(place.track) {
            open.into_iter().for_each(|open| open.end(py));
        }
        if_known(|thread| thread.tracks[place.track].awaits_its_task = false);
    }
}

pub(crate) fn take_begun(track: usize) -> Option<Option<Open>> {
    if_known(|thread| thread.tracks.get_mut(track)?.begun.pop())?
}

impl Place {
    pub(crate) fn track(self) -> usize {
        self.track
    }
}

impl Open {
    /// With no `frames`, it is a stage of the current frame if nothing around it on its track is.
    #[inline(always)]
    pub(crate) fn begin(
        py: Python,
        name: &lateframe::Name,
        frames: Option<&[Frame]>,
        counters: Option<&Arc<Counters>>,
    ) -> PyResult<Option<Self>> {
        if !lateframe::is_recording() {
            return Ok(None);
        }
        let now = Turn::now(py);
        let (track, turn) =
            event_loop::track(py, now)?.map_or((0, None), |track| (track, Some(now)));
        let current =
            if frames.is_some() { None } else { current_frame(py)?.map(|frame| frame.get().0) };
        with_thread(py, |thread| {
            thread.go_to(py, track);
            let (place, track) =
                (Place { thread: thread.serial, track }, &mut thread.tracks[track]);
            track.open += 1;
            let unserved = current.filter(|frame| !track.serving.contains(frame));
            let frames = frames.unwrap_or(unserved.as_slice());
            if frames.is_empty() && counters.is_none() {
                return Self {
                    span: Detached::new(lateframe::span(name)),
                    place,
                    turn,
                    details: None,
                };
            }
            let (span, details) = Self::begin_with_details(name, frames, counters, track);
            Self { span, place, turn, details: Some(details) }
        })
    }

    #[inline(never)]
    fn begin_with_details(
        name: &lateframe::Name,
        frames: &[Frame],
        counters: Option<&Arc<Counters>>,
        track: &mut Track,
    ) -> (Detached, Box<Details>) {
        track.serving.extend(frames);
        let mut details = Box::new(Details { frames: frames.into(), counted: None });
        details.counted = counters.map(|it| (Arc::clone(it), it.read()));
        let span = match frames {
            [] => lateframe::span(name),
            _ => lateframe::batch_stage(name, frames),
        };
        (Detached::new(span), details)
    }

    /// Does nothing on another thread than its own.
    pub(crate) fn attach(&self, py: Python, arguments: &Arguments) {
        if_known(|thread| {
            if thread.serial == self.place.thread {
                thread.go_to(py, self.place.track);
                arguments.attach_to(&self.span.borrow());
            }
        });
    }

    #[inline(always)]
    pub(crate) fn end(self, py: Python) {
        let held = self.turn.map(|began| began.is_some() && began == Turn::now(py));
        let is_own = if_known(|thread| {
            let is_own = thread.serial == self.place.thread;
            if is_own {
                thread.go_to(py, self.place.track);
                thread.release(&self);
            }
            is_own
        });
        match self.details {
            _ if is_own != Some(true) => self.mail(py),
            None if held.is_none() => drop(self.span.attach()),
            details => Self::end_with_details(self.span, details.as_deref(), held),
        }
    }

    /// Counters of a span that awaited would take in what other tasks did.
    #[inline(never)]
    fn end_with_details(span: Detached, details: Option<&Details>, held: Option<bool>) {
        match held {
            _ if !lateframe::tasks::is_on() => {}
            Some(true) => span.note_held(),
            Some(false) => span.unmeter(),
            None => {}
        }
        match details.and_then(|it| it.counted.as_ref()).filter(|_| held != Some(false)) {
            Some((counters, before)) => _ = counters.end_guard(span.attach(), before),
            None => drop(span.attach()),
        }
    }

    #[cold]
    fn mail(self, py: Python) {
        let mailbox = MAILBOXES.with(py, |all| {
            all.iter().find(|(serial, _)| *serial == self.place.thread)?.1.upgrade()
        });
        if let Some((mailbox, now)) = mailbox.zip(Moment::now()) {
            mailbox.ended.with(py, |ended| ended.push((self, now)));
            mailbox.has_mail.store(true, Relaxed);
        }
    }
}
