//! Runs and frames.

use std::ffi::c_char;
use std::mem::offset_of;
use std::slice;
use std::time::Duration;

use lateframe::{Frame, Run, Value};
use lateframe_core::format::FrameRef;

use super::names::twins;
use super::status::or_null;
use super::text::Text;

/// `lateframe_frame_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct PlainFrame {
    run: u64,
    id: u64,
}

// A `Frame` is a `FrameRef` and no more.
const _: () = assert!(
    size_of::<Frame>() == size_of::<PlainFrame>()
        && align_of::<Frame>() == align_of::<PlainFrame>()
        && offset_of!(FrameRef, run) == offset_of!(PlainFrame, run)
        && offset_of!(FrameRef, id) == offset_of!(PlainFrame, id)
);

impl PlainFrame {
    pub(super) fn if_any(self) -> Option<Frame> {
        (self.run != 0).then(|| self.into())
    }

    /// # Safety
    /// `key` is null or ends in a zero.
    unsafe fn attribute<'a>(self, key: *const c_char, value: impl Into<Value<'a>>) {
        if let Some(frame) = self.if_any().filter(|_| lateframe::is_recording()) {
            // SAFETY: the caller's promise.
            frame.attribute(&*unsafe { Text::new(key) }, value);
        }
    }

    /// # Safety
    /// `frames` is null, or is to `count` frames that outlive the result.
    pub(super) unsafe fn slice<'a>(frames: *const Self, count: usize) -> &'a [Frame] {
        // SAFETY: the caller's promise. The two layouts are the same, as asserted above.
        if frames.is_null() { &[] } else { unsafe { slice::from_raw_parts(frames.cast(), count) } }
    }
}

impl From<Frame> for PlainFrame {
    fn from(frame: Frame) -> Self {
        Self { run: u128::from_le_bytes(frame.to_bytes()) as u64, id: frame.id() }
    }
}

impl From<PlainFrame> for Frame {
    fn from(PlainFrame { run, id }: PlainFrame) -> Self {
        Self::from_bytes((u128::from(id) << 64 | u128::from(run)).to_le_bytes())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_new_run(name: *const c_char, deadline_ns: u64) -> Option<Box<Run>> {
    // SAFETY: it is null or a string.
    let name = unsafe { Text::new(name) };
    or_null(|| Run::new(&*name).with_deadline(Duration::from_nanos(deadline_ns)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_join_run(name: *const c_char) -> Option<Box<Run>> {
    // SAFETY: it is null or a string.
    let name = unsafe { Text::new(name) };
    or_null(|| Run::join(&*name))
}

/// # Safety
/// No other thread uses `run` meanwhile, and `name` is null or a string.
#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_set_milestone_deadlines(
    run: Option<&mut Run>,
    name: *const c_char,
    first_ns: u64,
    gap_ns: u64,
) {
    // SAFETY: the caller's promise.
    let name = unsafe { Text::new(name) };
    let [first, gap] = [first_ns, gap_ns].map(|ns| Some(Duration::from_nanos(ns)));
    run.into_iter().for_each(|run| run.set_milestone(&name, first, gap));
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_free_run(_run: Option<Box<Run>>) {}

#[unsafe(no_mangle)]
extern "C" fn lateframe_end_warmup(run: Option<&Run>) {
    run.inspect(|run| run.end_warmup());
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_begin_frame(run: Option<&Run>) -> PlainFrame {
    run.map(|run| run.begin_frame().into()).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_begin_frame_at(run: Option<&Run>, sensor_ns: u64) -> PlainFrame {
    match sensor_ns {
        0 => lateframe_begin_frame(run),
        _ => run.map(|run| run.begin_frame_at(sensor_ns).into()).unwrap_or_default(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_frame(run: Option<&Run>, id: u64) -> PlainFrame {
    run.map(|run| run.frame(id).into()).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_begin_own_frame(frame: PlainFrame, sensor_ns: u64) {
    if let Some(frame) = frame.if_any() {
        match sensor_ns {
            0 => frame.begin(),
            _ => frame.begin_at(sensor_ns),
        };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_ready_for(
    frame: PlainFrame,
    stage: *const c_char,
    resource: *const c_char,
) {
    if let Some(frame) = frame.if_any() {
        // SAFETY: each is null or a string.
        unsafe { frame.ready_for(&*Text::new(stage), &*Text::new(resource)) }
    }
}

twins! {
    fn lateframe_milestone / lateframe_milestone_text(frame: PlainFrame, @name) {
        frame.if_any().into_iter().for_each(|frame| frame.milestone(name))
    }
}

macro_rules! attributes {
    ($($function:ident($type:ty);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(frame: PlainFrame, key: *const c_char, value: $type) {
            // SAFETY: it is null or a string.
            unsafe { frame.attribute(key, value) }
        }
    )*};
}

attributes! {
    lateframe_attribute_int(i64);
    lateframe_attribute_uint(u64);
    lateframe_attribute_double(f64);
    lateframe_attribute_bool(bool);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_attribute_string(
    frame: PlainFrame,
    key: *const c_char,
    value: *const c_char,
) {
    // SAFETY: each is null or a string.
    unsafe { frame.attribute(key, &*Text::new(value)) }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_set_deadline(frame: PlainFrame, deadline_ns: u64) {
    frame.if_any().inspect(|frame| frame.set_deadline(Duration::from_nanos(deadline_ns)));
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_cancel_frame(frame: PlainFrame) {
    frame.if_any().inspect(|frame| frame.cancel());
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_finish_frame(frame: PlainFrame) {
    frame.if_any().inspect(|frame| frame.finish());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_discard_frame(frame: PlainFrame, reason: *const c_char) {
    if let Some(frame) = frame.if_any() {
        // SAFETY: it is null or a string.
        frame.discard(&*unsafe { Text::new(reason) });
    }
}
