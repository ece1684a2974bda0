//! What a scheduler records: which task or handler has the core, and why the others have not.

use core::marker::PhantomData;

use super::names::Name;
use super::state::{self, Recorder};
use crate::format::notes::{CODE, HANDLER, NAMES, READY, SUBJECT, SWITCH, TaskEvent};
use crate::format::record::SHORT_BEGIN;
use crate::format::{Numeric, SHORT_BEGIN_DELTAS, short_begin};

/// The first unit of a switch, less the task.
pub(super) const SWITCH_UNIT: u32 = SHORT_BEGIN as u32 + SWITCH;

/// An interrupt's own track, until this is dropped.
#[derive(Debug)]
#[must_use = "the track ends at once unless its guard is bound to a name, such as `_track`"]
#[repr(transparent)]
pub struct Interrupt(u32, PhantomData<*const ()>);

/// Gives a handler's spans a track of their own. Without this they nest in the span that it interrupted.
#[inline]
pub fn interrupt(name: &Name) -> Interrupt {
    Interrupt(note(HANDLER, Some(name)), PhantomData)
}

/// For a scheduler whose tasks preempt handlers: until this is dropped, the running task has the core.
#[inline]
pub fn above_interrupts() -> Interrupt {
    Interrupt(note(HANDLER, None), PhantomData)
}

impl Drop for Interrupt {
    #[inline]
    fn drop(&mut self) {
        note(HANDLER + self.0, None);
    }
}

/// Says why a task stops, or that it can go on. With this, `explain` tells a wait from a
/// preemption. Each [`TaskEvent`] says whether it is about a `task`.
#[inline(never)]
pub fn task_event(event: TaskEvent, task: Option<&Name>) {
    let is_ready = event as u32 <= TaskEvent::ReadyByInterrupt as u32;
    if !is_ready {
        note(CODE + event as u32, None);
    }
    if task.is_some() {
        note(if is_ready { READY + NAMES * event as u32 } else { SUBJECT }, task);
    }
}

/// Records `note` plus the id of `name`. Returns the handler that was running, or 0.
#[inline(never)]
pub(super) fn note(note: u32, name: Option<&Name>) -> u32 {
    let Some(mut locked) = state::lock() else { return 0 };
    let recorder = &mut locked.recorder;
    let (note, handler) = (note + name.map_or(0, |it| recorder.name(it, None)), recorder.handler);
    if (note, handler) != (HANDLER, 0) {
        match recorder.ticks_since_reading() {
            delta if delta < SHORT_BEGIN_DELTAS as u32 && recorder.place < recorder.limit => {
                recorder.put(delta, short_begin(note, delta))
            }
            _ => recorder.record(Numeric::note(note)),
        }
        recorder.follow(note);
    }
    handler
}

impl Recorder {
    /// The scheduler's last choice.
    #[inline(always)]
    pub(super) fn task(&self) -> u32 {
        self.switch.wrapping_sub(SWITCH_UNIT)
    }

    /// The task or the handler that events are of.
    pub(super) fn track(&self) -> u32 {
        if self.handler == 0 { self.task() } else { self.handler }
    }

    /// Comes after the note is recorded, since a chunk that it opens says who ran before it.
    #[inline(always)]
    pub(super) fn follow(&mut self, note: u32) {
        match note {
            SWITCH..HANDLER => self.switch = note - SWITCH + SWITCH_UNIT,
            HANDLER..READY => self.handler = note - HANDLER,
            _ => {}
        }
    }
}
