//! What a profiler that is switched on for one frame in N tells the recording.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::{Block, FrameRef, NameId, Record};

use crate::name::CachedId;
use crate::{AsName, Frame, thread};

impl Frame {
    /// Marks the frame as slowed on purpose by a profiler. Reports set it apart, with the frames
    /// that were late only for waiting behind it.
    ///
    /// Call it inside the stage that is profiled, so that a delay in another is not excused. Outside
    /// its stages it stands for all of them.
    ///
    /// ```
    /// # let frame = lateframe::Run::new("camera").begin_frame();
    /// let _stage = lateframe::stage!("infer", frame);
    /// if frame.id() % 100 == 99 {
    ///     frame.mark_sampled();
    ///     // ... run with the vendor's profiler on ...
    /// }
    /// ```
    #[inline]
    pub fn mark_sampled(self) {
        thread::record(|_| Record::Sampled { frame: self.0, is_held_up: false });
    }
}

/// A place inside a span for layers whose times are known only afterwards.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Layers {
    ticket: u64,
    frame: FrameRef,
}

/// One of [`Layers`].
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    pub name: &'a str,
    pub operator: Option<&'a str>,
    /// What ran it, which becomes its domain.
    pub provider: Option<&'a str>,
    /// From the call of [`Layers::expect`].
    pub offset_ns: u64,
    pub duration_ns: u64,
}

impl Layers {
    /// They will lie in this thread's innermost span, which works on `frame`, from now on.
    pub fn expect(frame: Frame) -> Self {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        static DECLARED: CachedId = CachedId::new();
        let ticket = TICKETS.fetch_add(1, Relaxed);
        thread::record(|namer| {
            DECLARED.define_once(namer, || Block::Layered { recorder: namer.pool.id() });
            Record::LayersFollow { ticket }
        });
        Self { ticket, frame: frame.0 }
    }

    /// On any thread of the process, at any time and in any order. `stage` is the span's stage.
    pub fn record(self, stage: impl AsName, layer: &Layer) {
        let Layer { name, operator, provider, offset_ns, duration_ns } = *layer;
        thread::record(|namer| Record::Layer {
            ticket: self.ticket,
            frame: self.frame,
            stage: stage.as_name().id(namer),
            name: name.as_name().id(namer),
            operator: operator.map_or(NameId::NONE, |it| it.as_name().id(namer)),
            provider: provider.map_or(NameId::NONE, |it| namer.pool.intern_track(it, "layers")),
            offset_ns,
            duration_ns,
        });
    }
}
