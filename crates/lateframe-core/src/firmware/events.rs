//! What a program records. All of it is safe in an interrupt, and does nothing before the start.

use core::sync::atomic::Ordering::Relaxed;

use super::hot::{begin, end};
use super::names::Name;
use super::state;
use super::word::AtomicU32;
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

/// Begins a stage without a guard.
#[inline]
pub fn begin_stage(name: &Name, frame: Frame) {
    frame.record(FrameStep::Stage(name));
}

/// Records an instant.
#[inline]
pub fn marker(name: &Name) {
    named_event(Some(name), Numeric::marker(0));
}

/// Records a value.
#[inline]
pub fn counter(name: &Name, value: i32) {
    named_event(Some(name), Numeric::counter(0, value));
}

/// Call it just before sending message `number` on `link`. Messages both ways align two cores' clocks.
#[inline]
pub fn sent(link: &Name, number: u32) {
    named_event(Some(link), Numeric::exchange(0, number, false));
}

/// Call it just after receiving message `number` on `link`.
#[inline]
pub fn received(link: &Name, number: u32) {
    named_event(Some(link), Numeric::exchange(0, number, true));
}

/// The id of any name becomes the event's first field.
#[inline(never)]
pub(super) fn named_event(name: Option<&Name>, mut event: Numeric) {
    if let Some(mut locked) = state::lock() {
        event.fields[0] = name.map_or(0, |name| locked.recorder.name(name, None));
        locked.recorder.record(&event);
    }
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
    recorder.record(&match step {
        FrameStep::Begin | FrameStep::BeginNext(_) => Numeric::frame_begin(run, id, deadline_us),
        FrameStep::Stage(_) => Numeric::stage(name, run, id),
        FrameStep::Ready(_) => Numeric::wait(run, id, name),
        FrameStep::Finish | FrameStep::Discard(_) => Numeric::frame_end(run, id, name),
    });
    id
}
