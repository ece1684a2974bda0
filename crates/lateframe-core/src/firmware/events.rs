//! What a program records. All of it is safe in an interrupt, and does nothing before the start.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Relaxed;

use super::names::Name;
use super::word::AtomicU32;
use super::{hot, state};
use crate::format::Numeric;

/// An open span, which ends when this is dropped. Guards are dropped in the reverse of their order.
#[derive(Debug)]
#[must_use = "the span ends at once unless its guard is bound to a name, such as `_span`"]
pub struct Span(core::marker::PhantomData<*const ()>);

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        end();
    }
}

/// Begins a span.
#[inline(always)]
pub fn span(name: &Name) -> Span {
    begin(name);
    Span(core::marker::PhantomData)
}

/// Begins a span that works on `frame`. What nests inside belongs to that frame.
#[inline(always)]
pub fn stage(name: &Name, frame: Frame) -> Span {
    begin_stage(name, frame);
    Span(core::marker::PhantomData)
}

/// Begins a span without a guard.
#[inline(never)]
pub fn begin(name: &Name) {
    if !hot::begin(&name.cache) {
        begin_slowly(name);
    }
}

#[cold]
#[inline(never)]
fn begin_slowly(name: &Name) {
    named_event(name, NamedEvent::Begin);
}

/// Begins a stage without a guard.
#[inline]
pub fn begin_stage(name: &Name, frame: Frame) {
    frame.record(FrameStep::Stage(name));
}

/// Ends the innermost span of the running task.
#[inline(never)]
pub fn end() {
    if !hot::end() {
        end_slowly();
    }
}

#[cold]
#[inline(never)]
fn end_slowly() {
    if let Some(mut locked) = state::lock() {
        locked.recorder.record(Numeric::END);
    }
}

/// Records an instant.
#[inline]
pub fn marker(name: &Name) {
    named_event(name, NamedEvent::Marker);
}

/// Records a value.
#[inline]
pub fn counter(name: &Name, value: i32) {
    named_event(name, NamedEvent::Counter(value));
}

/// Says that `task` runs from now on, so that it has a track of its own. Call it from the scheduler.
///
/// Inside an [`interrupt`], it takes effect when the outermost one ends.
#[inline]
pub fn switch_task(task: &Name) {
    named_event(task, NamedEvent::Switch(false));
}

/// An interrupt's own track, until this is dropped.
#[derive(Debug)]
#[must_use = "the track ends at once unless its guard is bound to a name, such as `_track`"]
#[repr(transparent)]
pub struct Interrupt(u32, PhantomData<*const ()>);

/// Gives a handler's spans a track of their own. Without this they nest in the span that it interrupted.
#[inline]
pub fn interrupt(name: &Name) -> Interrupt {
    Interrupt(named_event(name, NamedEvent::Switch(true)), PhantomData)
}

impl Drop for Interrupt {
    #[inline]
    fn drop(&mut self) {
        named_event(crate::name!(""), NamedEvent::Return(self.0));
    }
}

/// Call it just before sending message `number` on `link`. Messages both ways align two cores' clocks.
#[inline]
pub fn sent(link: &Name, number: u32) {
    named_event(link, NamedEvent::Sent(number));
}

/// Call it just after receiving message `number` on `link`.
#[inline]
pub fn received(link: &Name, number: u32) {
    named_event(link, NamedEvent::Received(number));
}

#[derive(Clone, Copy)]
enum NamedEvent {
    Begin,
    Marker,
    Counter(i32),
    /// Whether to an interrupt.
    Switch(bool),
    /// To the handler with this id, or with 0 to the scheduled task. The name is not used.
    Return(u32),
    Sent(u32),
    Received(u32),
}

/// Returns the id of the handler that was running, or 0 for a task.
#[inline(never)]
fn named_event(name: &Name, event: NamedEvent) -> u32 {
    let Some(mut locked) = state::lock() else { return 0 };
    let recorder = &mut locked.recorder;
    let name = match event {
        NamedEvent::Return(0) => recorder.scheduled,
        NamedEvent::Return(handler) => handler,
        _ => recorder.name(name, None),
    };
    let task = recorder.task;
    let handler = if task == recorder.scheduled { 0 } else { task };
    if matches!(event, NamedEvent::Switch(false)) {
        recorder.scheduled = name;
        if handler != 0 {
            return handler;
        }
    }
    let is_switch = matches!(event, NamedEvent::Switch(_) | NamedEvent::Return(_));
    recorder.record(match event {
        NamedEvent::Begin => Numeric::begin(name),
        NamedEvent::Marker => Numeric::marker(name),
        NamedEvent::Counter(value) => Numeric::counter(name, value),
        NamedEvent::Switch(is_interrupt) => Numeric::switch(name, is_interrupt),
        NamedEvent::Return(_) => Numeric::switch(name, false),
        NamedEvent::Sent(number) => Numeric::exchange(name, number, false),
        NamedEvent::Received(number) => Numeric::exchange(name, number, true),
    });
    recorder.task = if is_switch { name } else { task };
    handler
}

/// A named series of frames. Cores that use the same name share it.
#[derive(Debug)]
#[repr(C)]
pub struct Run {
    name: Name<'static>,
    deadline_us: u32,
    next_id: AtomicU32,
}

impl Run {
    /// With no deadline.
    pub const fn new(name: &'static str) -> Self {
        Self { name: Name::new(name), deadline_us: 0, next_id: AtomicU32::new(0) }
    }

    /// A frame that takes longer than this is late.
    #[must_use]
    pub const fn with_deadline_us(self, deadline_us: u32) -> Self {
        Self { deadline_us, ..self }
    }

    /// Begins the next frame now. Ids count from 0, so call it on one core only.
    #[inline]
    pub fn begin_frame(&'static self) -> Frame {
        let id = frame_event(&self.name, self.deadline_us, 0, FrameStep::BeginNext(&self.next_id));
        self.frame(id)
    }

    /// The frame with this id, such as one that another core has begun.
    #[inline]
    pub fn frame(&'static self, id: u32) -> Frame {
        Frame { run: self, id }
    }
}

/// One frame of a [`Run`]. To another core, send its id.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    run: &'static Run,
    id: u32,
}

impl Frame {
    /// Its number in its run.
    #[inline]
    pub fn id(self) -> u32 {
        self.id
    }

    /// Begins a frame from [`Run::frame`] now.
    #[inline]
    pub fn begin(self) -> Self {
        self.record(FrameStep::Begin);
        self
    }

    /// Notes that the frame is now ready for the stage of this name.
    #[inline]
    pub fn ready_for(self, stage: &Name) {
        self.record(FrameStep::Ready(stage));
    }

    /// Ends the frame: its result is out.
    #[inline]
    pub fn finish(self) {
        self.record(FrameStep::Finish);
    }

    /// Ends the frame as dropped.
    #[inline]
    pub fn discard(self, reason: &Name) {
        self.record(FrameStep::Discard(reason));
    }

    #[inline]
    fn record(self, step: FrameStep) {
        frame_event(&self.run.name, self.run.deadline_us, self.id, step);
    }
}

#[derive(Clone, Copy)]
enum FrameStep<'a> {
    Begin,
    /// Takes its id from this count, which the lock makes safe to add to.
    BeginNext(&'a AtomicU32),
    Stage(&'a Name<'a>),
    Ready(&'a Name<'a>),
    Finish,
    Discard(&'a Name<'a>),
}

/// Returns the frame's id.
#[inline(never)]
fn frame_event(run: &Name, deadline_us: u32, mut id: u32, step: FrameStep) -> u32 {
    let locked = state::lock();
    if let FrameStep::BeginNext(next) = step {
        id = next.load(Relaxed);
        next.store(id.wrapping_add(1), Relaxed);
    }
    let Some(mut locked) = locked else { return id };
    let recorder = &mut locked.recorder;
    let run = recorder.name(run, Some(deadline_us));
    let name = match step {
        FrameStep::Stage(name) | FrameStep::Ready(name) | FrameStep::Discard(name) => {
            recorder.name(name, None)
        }
        _ => 0,
    };
    recorder.record(match step {
        FrameStep::Begin | FrameStep::BeginNext(_) => Numeric::frame_begin(run, id, deadline_us),
        FrameStep::Stage(_) => Numeric::stage(name, run, id),
        FrameStep::Ready(_) => Numeric::wait(run, id, name),
        FrameStep::Finish | FrameStep::Discard(_) => Numeric::frame_end(run, id, name),
    });
    id
}
