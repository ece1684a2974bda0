//! Work on an accelerator, whose times are known only afterwards.

use std::borrow::Cow;

use lateframe_core::format::{FrameRef, NameId, Record};

use crate::name::{AsName, CachedId, NameRef};
use crate::{Frame, thread};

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
}

impl DeviceTrack {
    /// The track `name` of the processor `domain`. Equal names are one track, in any process.
    pub fn new(domain: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            id: CachedId::new(),
            domain: Cow::Owned(domain.into()),
            name: Cow::Owned(name.into()),
        }
    }

    /// As [`DeviceTrack::new`], for a `static`.
    pub const fn new_static(domain: &'static str, name: &'static str) -> Self {
        Self { id: CachedId::new(), domain: Cow::Borrowed(domain), name: Cow::Borrowed(name) }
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
        Kernel {
            track: self,
            name: name.as_name(),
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
}

/// A kernel invocation that has yet to be [recorded](Kernel::record).
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is recorded until `record` is called"]
pub struct Kernel<'a> {
    track: &'a DeviceTrack,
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
    #[inline]
    pub fn record(self) {
        thread::record(|member| {
            let track = self.track;
            let label = |name: Option<NameRef>| name.map_or(NameId::NONE, |name| name.id(member));
            let index = |index: Option<u32>| index.map_or(0, |index| u64::from(index) + 1);
            let duration_ns = i128::from(self.end_ns) - i128::from(self.start_ns);
            Record::Kernel {
                track: track
                    .id
                    .get_or(member, || member.pool.intern_track(&track.domain, &track.name)),
                name: self.name.id(member),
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
        });
    }
}
