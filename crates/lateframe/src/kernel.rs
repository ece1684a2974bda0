//! Work on an accelerator, whose times are known only afterwards.

use std::borrow::Cow;

use lateframe_core::format::{FrameRef, NameId, Record, RunKey};

use crate::name::{AsName, CachedId, NameRef};
use crate::process::Member;
use crate::tap::{self, Invocation, Label};
use crate::{Frame, Run, thread};

/// A queue of an accelerator. Any thread may record its kernels, in any order, and they may overlap.
///
/// ```
/// # let frame = lateframe::Run::new("camera").begin_frame();
/// static NPU: lateframe::DeviceTrack = lateframe::DeviceTrack::new_static("npu", "queue 0");
///
/// let start_ns = lateframe::now_ns();
/// // ... submit the work and wait for it, or take both times from the driver ...
/// NPU.kernel("conv_5", start_ns, lateframe::now_ns()).frame(frame).bytes(27_648).record();
/// ```
#[derive(Debug)]
pub struct DeviceTrack {
    id: CachedId,
    domain: Cow<'static, str>,
    name: Cow<'static, str>,
    domain_hash: u64,
}

impl DeviceTrack {
    /// The track `name` of the processor `domain`. Equal names are one track, in any process.
    pub fn new(domain: impl Into<String>, name: impl Into<String>) -> Self {
        let (domain, name) = (domain.into(), Cow::Owned(name.into()));
        Self {
            id: CachedId::new(),
            domain_hash: tap::hash(&domain),
            domain: Cow::Owned(domain),
            name,
        }
    }

    /// As [`DeviceTrack::new`], for a `static`.
    pub const fn new_static(domain: &'static str, name: &'static str) -> Self {
        Self {
            id: CachedId::new(),
            domain: Cow::Borrowed(domain),
            name: Cow::Borrowed(name),
            domain_hash: tap::hash(domain),
        }
    }

    #[inline]
    pub(crate) fn id(&self, member: &Member) -> NameId {
        self.id.get_or(member, || member.pool.intern_track(&self.domain, &self.name))
    }

    /// Describes an invocation, with times on the clock of [`now_ns`](crate::now_ns).
    ///
    /// One that ends before it starts is kept out of the statistics, with a warning.
    #[inline]
    pub fn kernel<'a>(
        &'a self,
        name: &'a (impl AsName + ?Sized),
        start_ns: u64,
        end_ns: u64,
    ) -> Kernel<'a> {
        Kernel::new(Place::Track(self), name.as_name(), start_ns, end_ns)
    }
}

#[derive(Clone, Copy, Debug)]
enum Place<'a> {
    Track(&'a DeviceTrack),
    /// The one track of a domain, with the same name.
    Backend(&'a str),
}

/// A kernel invocation that has yet to be [recorded](Kernel::record).
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is recorded until `record` is called"]
pub struct Kernel<'a> {
    place: Place<'a>,
    /// For a profiler, where it has no frame.
    run: RunKey,
    name: NameRef<'a>,
    start_ns: u64,
    end_ns: u64,
    frame: FrameRef,
    bytes: u64,
    request: u64,
    input: Option<u32>,
    output: Option<u32>,
    phase: Option<NameRef<'a>>,
    stage: Option<NameRef<'a>>,
    in_segment: Option<NameRef<'a>>,
    out_segment: Option<NameRef<'a>>,
}

impl<'a> Kernel<'a> {
    #[inline]
    fn new(place: Place<'a>, name: NameRef<'a>, start_ns: u64, end_ns: u64) -> Self {
        Self {
            place,
            run: RunKey(0),
            name,
            start_ns,
            end_ns,
            frame: FrameRef::NONE,
            bytes: 0,
            request: 0,
            input: None,
            output: None,
            phase: None,
            stage: None,
            in_segment: None,
            out_segment: None,
        }
    }

    /// With [`Kernel::routed`], for invocations that come as plain text and numbers.
    #[doc(hidden)]
    #[inline]
    pub fn on_backend(backend: &'a str, name: &'a str, start_ns: u64, end_ns: u64) -> Self {
        Self::new(Place::Backend(backend), NameRef::Text(name), start_ns, end_ns)
    }

    /// The texts are the phase, the stage and the two segments. Empty or negative is not given.
    #[doc(hidden)]
    #[inline]
    pub fn routed(self, run: &Run, frame_id: i64, indices: [i32; 2], texts: [&'a str; 4]) -> Self {
        let frame = u64::try_from(frame_id).map_or(FrameRef::NONE, |id| run.frame(id).0);
        let [input, output] = indices.map(|index| index.try_into().ok());
        let [phase, stage, in_segment, out_segment] =
            texts.map(|text| (!text.is_empty()).then_some(NameRef::Text(text)));
        Self { run: run.key, frame, input, output, phase, stage, in_segment, out_segment, ..self }
    }

    /// Gives it to the profilers of `run`, although it belongs to no frame.
    #[inline]
    pub fn for_run(self, run: &Run) -> Self {
        Self { run: run.key, ..self }
    }

    /// Makes it a stage of `frame`. Otherwise it is part of the stage in which it is recorded.
    #[inline]
    pub fn frame(self, frame: Frame) -> Self {
        Self { frame: frame.0, ..self }
    }

    /// The bytes that it moved or processed.
    #[inline]
    pub fn bytes(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }

    /// The driver's id for the request.
    #[inline]
    pub fn request_id(self, request: u64) -> Self {
        Self { request, ..self }
    }

    /// Which of the model's inputs it served.
    #[inline]
    pub fn input_index(self, index: u32) -> Self {
        Self { input: Some(index), ..self }
    }

    /// Which of the model's outputs it filled.
    #[inline]
    pub fn output_slot(self, slot: u32) -> Self {
        Self { output: Some(slot), ..self }
    }

    /// The part of the request that it was, such as loading or running.
    #[inline]
    pub fn phase(self, phase: &'a (impl AsName + ?Sized)) -> Self {
        Self { phase: Some(phase.as_name()), ..self }
    }

    /// The pipeline stage that it served.
    #[inline]
    pub fn stage(self, stage: &'a (impl AsName + ?Sized)) -> Self {
        Self { stage: Some(stage.as_name()), ..self }
    }

    /// The memory segment that it read.
    #[inline]
    pub fn in_segment(self, segment: &'a (impl AsName + ?Sized)) -> Self {
        Self { in_segment: Some(segment.as_name()), ..self }
    }

    /// The memory segment that it wrote.
    #[inline]
    pub fn out_segment(self, segment: &'a (impl AsName + ?Sized)) -> Self {
        Self { out_segment: Some(segment.as_name()), ..self }
    }

    /// Records it.
    #[inline(always)]
    pub fn record(self) {
        thread::record_inline(
            #[inline(always)]
            move |namer| {
                let (name, track) = match self.place {
                    Place::Track(track) => (self.name.id(namer), track.id(namer)),
                    Place::Backend(name) => {
                        (self.name.id(namer), namer.pool.intern_track(name, name))
                    }
                };
                let mut label =
                    |name: Option<NameRef>| name.map_or(NameId::NONE, |name| name.id(namer));
                let index = |index: Option<u32>| index.map_or(0, |index| u64::from(index) + 1);
                let duration_ns = i128::from(self.end_ns) - i128::from(self.start_ns);
                Record::Kernel {
                    track,
                    name,
                    start_ns: self.start_ns,
                    duration_ns: duration_ns.try_into().unwrap_or(-1),
                    frame: self.frame,
                    bytes: self.bytes,
                    request: self.request,
                    input: index(self.input),
                    output: index(self.output),
                    phase: label(self.phase),
                    stage: label(self.stage),
                    in_segment: label(self.in_segment),
                    out_segment: label(self.out_segment),
                }
            },
        );
        tap::show(|tap| tap.kernel(&self.invocation()));
    }

    #[inline(always)]
    fn invocation(&self) -> Invocation<'a> {
        let label = |name: Option<NameRef<'a>>| name.map(NameRef::label).unwrap_or_default();
        let has_frame = self.frame.run.0 != 0;
        Invocation {
            run: if has_frame { self.frame.run.0 } else { self.run.0 },
            frame_id: has_frame.then_some(self.frame.id),
            start_ns: self.start_ns,
            end_ns: self.end_ns,
            bytes: self.bytes,
            request_id: self.request,
            input: self.input,
            output: self.output,
            backend: match self.place {
                Place::Track(track) => Label { text: &track.domain, hash: track.domain_hash },
                Place::Backend(name) => Label::new(name),
            },
            name: self.name.label(),
            phase: label(self.phase),
            stage: label(self.stage),
            segments: [label(self.in_segment), label(self.out_segment)],
        }
    }
}
