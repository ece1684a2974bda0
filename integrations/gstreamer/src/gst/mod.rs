//! Safe ways to ask GStreamer's objects what the tracer needs to know.

pub(crate) mod abi;

use std::ffi::CStr;
use std::ptr::null;
use std::sync::{Arc, OnceLock};

use abi::{Any, Buffer, Core, NO_TIME};

use crate::matching::Stamp;

/// A pad or an element that is alive for as long as this is used.
#[derive(Clone, Copy)]
pub(crate) struct Object {
    core: &'static Core,
    raw: Any,
}

/// An object that stays alive until this is dropped.
pub(crate) struct Held(pub(crate) Object);

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: this holds a reference.
        unsafe { (self.0.core.gst_object_unref)(self.0.raw) }
    }
}

impl Object {
    /// `raw` must be null, or a `GstObject` that outlives the result.
    pub(crate) unsafe fn new(raw: Any) -> Option<Self> {
        Some(Self { core: abi::core()?, raw }).filter(|_| !raw.is_null())
    }

    fn hold(self, get: unsafe extern "C" fn(Any) -> Any) -> Option<Held> {
        // SAFETY: each such function checks its argument's type, and gives null or a new reference.
        unsafe { Self::new(get(self.raw)).map(Held) }
    }

    pub(crate) fn parent(self) -> Option<Held> {
        self.hold(self.core.gst_object_get_parent)
    }

    pub(crate) fn peer(self) -> Option<Held> {
        self.hold(self.core.gst_pad_get_peer)
    }

    pub(crate) fn address(self) -> usize {
        self.raw as usize
    }

    pub(crate) fn name(self) -> String {
        // SAFETY: the call gives null or a copy of the name.
        unsafe {
            let copy = (self.core.gst_object_get_name)(self.raw);
            let name = copy.as_ref().map(|it| CStr::from_ptr(it).to_string_lossy().into_owned());
            (self.core.g_free)(copy);
            name.unwrap_or_default()
        }
    }

    pub(crate) fn is_a(self, type_name: &CStr) -> bool {
        // SAFETY: a type that nothing has registered is 0.
        unsafe {
            let kind = (self.core.g_type_from_name)(type_name.as_ptr());
            kind != 0 && (self.core.g_type_check_instance_is_a)(self.raw, kind) != 0
        }
    }

    /// The one value that the object carries for us. Each object must always be asked for the same `T`.
    pub(crate) fn attached<T: Send + Sync>(self, make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        unsafe extern "C" fn release<T>(value: Any) {
            // SAFETY: it came from `into_raw`.
            drop(unsafe { Arc::from_raw(value.cast::<T>()) });
        }
        static KEY: OnceLock<u32> = OnceLock::new();
        let Self { core, raw } = self;
        // SAFETY: only this function uses the key, and the object keeps its value until it dies.
        unsafe {
            let key = *KEY.get_or_init(|| (core.g_quark_from_static_string)(c"lateframe".as_ptr()));
            let mut value = (core.g_object_get_qdata)(raw, key);
            if value.is_null() {
                let made = Arc::into_raw(make()).cast_mut().cast();
                if (core.g_object_replace_qdata)(raw, key, value, made, release::<T>, value) == 0 {
                    release::<T>(made);
                }
                value = (core.g_object_get_qdata)(raw, key);
            }
            Arc::increment_strong_count(value.cast::<T>());
            Arc::from_raw(value.cast())
        }
    }
}

/// Reads a field that another thread may be changing.
macro_rules! field {
    ($object:expr, $type:ty, $field:ident) => {
        // SAFETY: the wrapper's maker has said what type the object is.
        unsafe { (&raw const (*$object.raw.cast::<$type>()).$field).read_volatile() }
    };
}

#[derive(Clone, Copy)]
pub(crate) struct Pad(pub(crate) Object);

impl Pad {
    pub(crate) fn has_probes(self) -> bool {
        field!(self.0, abi::Pad, probes) > 0
    }

    /// `buffer` must be one that is being pushed from this pad.
    pub(crate) unsafe fn stamp(self, buffer: *const Buffer) -> Stamp {
        let core = self.0.core;
        // SAFETY: the buffer is alive, and so is the segment until its event is released.
        unsafe {
            let (event, mut segment) =
                ((core.gst_pad_get_sticky_event)(self.0.raw, abi::EVENT_SEGMENT, 0), null());
            if !event.is_null() {
                (core.gst_event_parse_segment)(event, &mut segment);
            }
            let running = |time: u64| {
                let segment = segment.as_ref().filter(|it| it.format == abi::FORMAT_TIME)?;
                let (convert, mut ns) = (core.gst_segment_to_running_time_full, 0);
                let sign =
                    (time != NO_TIME).then(|| convert(segment, abi::FORMAT_TIME, time, &mut ns));
                i64::try_from(ns)
                    .ok()
                    .zip(sign.filter(|&it| it != 0))
                    .map(|(ns, it)| ns * i64::from(it))
            };
            let Buffer { pts, dts, duration, offset, .. } = *buffer;
            let memory = match (core.gst_buffer_n_memory)(buffer) {
                0 => buffer as usize,
                _ => (core.gst_buffer_peek_memory)(buffer, 0) as usize,
            };
            let stamp = Stamp {
                data: (memory, (core.gst_buffer_get_size)(buffer)),
                label: [pts, offset],
                start: running(pts),
                decoded: running(dts),
                duration: i64::try_from(duration).ok(),
                is_header: (*buffer).mini.flags & abi::BUFFER_IS_HEADER != 0,
            };
            if !event.is_null() {
                (core.gst_mini_object_unref)(event);
            }
            stamp
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Element(pub(crate) Object);

impl Element {
    pub(crate) fn is_sink(self) -> bool {
        field!(self.0, abi::Object, flags) & abi::ELEMENT_IS_SINK != 0 || self.outputs() == 0
    }

    pub(crate) fn is_playing(self) -> bool {
        field!(self.0, abi::Element, state) == abi::PLAYING
    }

    pub(crate) fn inputs(self) -> u16 {
        field!(self.0, abi::Element, inputs)
    }

    pub(crate) fn outputs(self) -> u16 {
        field!(self.0, abi::Element, outputs)
    }

    /// How long ago its clock passed this running time.
    pub(crate) fn ns_since(self, running: i64) -> Option<i64> {
        let Object { core, raw } = self.0;
        let clock = self.0.hold(core.gst_element_get_clock)?;
        // SAFETY: they are a clock and an element.
        let (now, base) = unsafe {
            ((core.gst_clock_get_time)(clock.0.raw), (core.gst_element_get_base_time)(raw))
        };
        (now.wrapping_sub(base) as i64).checked_sub(running)
    }

    /// Whether its timestamps say when it captured each buffer. An application's may be anything.
    pub(crate) fn stamps_capture(self) -> bool {
        let Some(base) = self.0.is_a(c"GstBaseSrc").then(abi::base).flatten() else { return false };
        // SAFETY: it is a `GstBaseSrc`.
        unsafe {
            (base.gst_base_src_is_live)(self.0.raw) != 0
                && (!self.0.is_a(c"GstAppSrc")
                    || (base.gst_base_src_get_do_timestamp)(self.0.raw) != 0)
        }
    }

    pub(crate) fn is_muxer(self) -> bool {
        // SAFETY: it gives null or a string that lasts as long as the element's class.
        unsafe {
            let kind =
                (self.0.core.gst_element_get_metadata)(self.0.raw, c"klass".as_ptr()).as_ref();
            kind.is_some_and(|kind| CStr::from_ptr(kind).to_string_lossy().contains("Muxer"))
        }
    }

    /// For a `GstBaseSink` that may throw away a buffer this late: how many it has so far.
    pub(crate) fn too_late_count(self, late_ns: i64) -> Option<u64> {
        let (Object { core, raw }, mut count) = (self.0, 0);
        // SAFETY: each call checks its argument's type, and the structure is ours to free.
        unsafe {
            (0..late_ns)
                .contains(&(abi::base()?.gst_base_sink_get_max_lateness)(raw))
                .then_some(())?;
            let figures = (abi::statistics()?.gst_base_sink_get_stats)(raw);
            (core.gst_structure_get_uint64)(figures, c"dropped".as_ptr(), &mut count);
            (core.gst_structure_free)(figures);
        }
        Some(count)
    }

    /// For a `GstBaseSink` that keeps to its clock: how long after its time it lets a buffer out.
    pub(crate) fn sync_delay(self) -> Option<i64> {
        let (base, raw) = (abi::base()?, self.0.raw);
        // SAFETY: each call checks its argument's type.
        unsafe {
            ((base.gst_base_sink_get_sync)(raw) != 0).then(|| {
                let latency = (base.gst_base_sink_get_latency)(raw);
                let early = latency.wrapping_sub((base.gst_base_sink_get_render_delay)(raw));
                (early as i64).saturating_add((base.gst_base_sink_get_ts_offset)(raw))
            })
        }
    }
}
