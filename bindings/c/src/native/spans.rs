//! Spans, stages, their arguments, markers and counters' values.

use std::ffi::c_char;
use std::mem::{ManuallyDrop, transmute};

use lateframe::{Span, Value};

use super::frames::PlainFrame;
use super::names::twins;
use super::text::Text;

/// `lateframe_span_t`: the bits of a guard, which are 0 where nothing was being recorded.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct OpenSpan(u32);

impl OpenSpan {
    #[inline(always)]
    fn new(span: Span) -> Self {
        // SAFETY: a guard is one number, as its size shows.
        Self(unsafe { transmute::<Span, u32>(span) })
    }

    #[inline(always)]
    pub(super) fn into_guard(self) -> Span {
        // SAFETY: any number is a guard. One that matches no open span of this thread ends nothing.
        unsafe { transmute::<u32, Span>(self.0) }
    }

    /// # Safety
    /// `key` is null or ends in a zero.
    unsafe fn argument<'a>(self, key: *const c_char, value: impl Into<Value<'a>>) {
        let span = ManuallyDrop::new(self.into_guard());
        if span.is_recorded() {
            // SAFETY: the caller's promise.
            span.argument(&*unsafe { Text::new(key) }, value);
        }
    }
}

twins! {
    fn lateframe_begin / lateframe_begin_text(@name) {
        lateframe::begin(name)
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_end() {
    lateframe::end();
}

twins! {
    fn lateframe_begin_span / lateframe_begin_span_text(@name) -> OpenSpan {
        OpenSpan::new(lateframe::span(name))
    }
}

twins! {
    fn lateframe_begin_stage / lateframe_begin_stage_text(@name, frame: PlainFrame) -> OpenSpan {
        OpenSpan::new(lateframe::stage(name, frame.into()))
    }
}

twins! {
    fn lateframe_begin_batch / lateframe_begin_batch_text(
        @name, frames: *const PlainFrame, count: usize
    ) -> OpenSpan {
        // SAFETY: it is null, or that many frames.
        OpenSpan::new(lateframe::batch_stage(name, unsafe { PlainFrame::slice(frames, count) }))
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_end_span(span: OpenSpan) {
    drop(span.into_guard());
}

macro_rules! arguments {
    ($($function:ident($type:ty);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(span: OpenSpan, key: *const c_char, value: $type) {
            // SAFETY: it is null or a string.
            unsafe { span.argument(key, value) }
        }
    )*};
}

arguments! {
    lateframe_argument_int(i64);
    lateframe_argument_uint(u64);
    lateframe_argument_double(f64);
    lateframe_argument_bool(bool);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_argument_string(
    span: OpenSpan,
    key: *const c_char,
    value: *const c_char,
) {
    // SAFETY: each is null or a string.
    unsafe { span.argument(key, &*Text::new(value)) }
}

twins! {
    fn lateframe_marker / lateframe_marker_text(@name) {
        lateframe::marker(name)
    }
}

twins! {
    fn lateframe_counter_int / lateframe_counter_int_text(@name, value: i64) {
        lateframe::counter(name, value)
    }
}

twins! {
    fn lateframe_counter_double / lateframe_counter_double_text(@name, value: f64) {
        lateframe::counter(name, value)
    }
}
