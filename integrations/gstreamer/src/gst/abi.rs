//! The part of GStreamer and GObject that is used, as their headers declare it. It is fixed for 1.x.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::transmute_copy;
use std::sync::OnceLock;

pub(crate) const NO_TIME: u64 = u64::MAX;
pub(crate) const FORMAT_TIME: c_int = 3;
pub(crate) const BUFFER_IS_HEADER: c_uint = 1 << 10;
pub(crate) const ELEMENT_IS_SINK: u32 = 1 << 5;
pub(crate) const PLAYING: c_int = 4;
pub(crate) const PAD_IS_OUTPUT: c_int = 1;
pub(crate) const READY_TO_PAUSED: c_int = 2 << 3 | 3;
pub(crate) const PAUSED_TO_PLAYING: c_int = 3 << 3 | 4;
pub(crate) const PAUSED_TO_READY: c_int = 3 << 3 | 2;
pub(crate) const FLOW_FLUSHING: c_int = -2;
pub(crate) const EVENT_FLUSH_STOP: c_int = 20 << 8 | 7;
pub(crate) const EVENT_SEGMENT: c_int = 70 << 8 | 14;
pub(crate) const EVENT_EOS: c_int = 110 << 8 | 14;

/// A `GRecMutex` or a `GCond`.
type Lock = [usize; 1 + 8 / size_of::<usize>()];

#[repr(C)]
pub(crate) struct Object {
    _object: [usize; 3],
    _lock: [usize; 8 / size_of::<usize>()],
    _name_and_parent: [usize; 2],
    pub(crate) flags: u32,
    _bindings: usize,
    _control: [u64; 2],
    _reserved: usize,
}

#[repr(C)]
pub(crate) struct Pad {
    _object: Object,
    _private_template_and_direction: [usize; 3],
    _stream_lock: Lock,
    _task: usize,
    _blocked: Lock,
    _probes: [usize; 7],
    _mode_peer_and_functions: [usize; 26],
    _offset: i64,
    _queries: [usize; 6],
    pub(crate) probes: c_int,
}

#[repr(C)]
pub(crate) struct Element {
    _object: Object,
    _locks: [Lock; 2],
    _cookie_and_target: [u32; 2],
    pub(crate) state: c_int,
    _later_states: [c_int; 3],
    _bus_and_clock: [usize; 2],
    _times: [u64; 2],
    _pads: [usize; 2],
    pub(crate) outputs: u16,
    _output_list: usize,
    pub(crate) inputs: u16,
}

#[repr(C)]
pub(crate) struct SinkClass {
    _object_class: [usize; 23],
    _metadata_factory_and_templates: [usize; 3],
    _template_count_and_cookie: [u32; 2],
    _element_functions: [usize; 34],
    _earlier_functions: [usize; 17],
    pub(crate) render_list: usize,
}

#[repr(C)]
pub(crate) struct PadTemplate {
    _object: Object,
    _name: usize,
    pub(crate) direction: c_int,
}

#[repr(C)]
pub(crate) struct List {
    pub(crate) data: Any,
    pub(crate) next: *const List,
}

#[repr(C)]
pub(crate) struct MiniObject {
    pub(crate) kind: usize,
    _counts: [c_int; 2],
    pub(crate) flags: c_uint,
    _rest: [usize; 5],
}

#[repr(C)]
pub(crate) struct Buffer {
    pub(crate) mini: MiniObject,
    _pool: usize,
    pub(crate) pts: u64,
    pub(crate) dts: u64,
    pub(crate) duration: u64,
    pub(crate) offset: u64,
}

#[repr(C)]
pub(crate) struct Event {
    _mini: MiniObject,
    pub(crate) kind: c_int,
}

#[repr(C)]
pub(crate) struct Segment {
    _flags: c_int,
    _rates: [f64; 2],
    pub(crate) format: c_int,
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct TypeQuery {
    _type_and_name: [usize; 2],
    pub(crate) class_size: c_uint,
    pub(crate) instance_size: c_uint,
}

#[repr(C)]
pub(crate) struct PluginDescription {
    pub(crate) needs_version: [c_int; 2],
    pub(crate) name: *const c_char,
    pub(crate) description: *const c_char,
    pub(crate) init: unsafe extern "C" fn(Any) -> c_int,
    /// Its version, licence, source, package and origin.
    pub(crate) about: [*const c_char; 5],
    pub(crate) unused: [usize; 5],
}

// SAFETY: it points only to static strings.
unsafe impl Sync for PluginDescription {}

pub(crate) type Any = *mut c_void;

macro_rules! library {
    ($table:ident, $get:ident, $file:literal; $(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        /// It is asked for only once the program has that library.
        pub(crate) fn $get() -> Option<&'static $table> {
            static TABLE: OnceLock<Option<$table>> = OnceLock::new();
            // SAFETY: the types are those of the headers.
            let load = || unsafe {
                Some($table { $($name: find($file, concat!(stringify!($name), "\0"))?,)* })
            };
            TABLE.get_or_init(load).as_ref()
        }
    };
}

/// `F` must be the function's type, and `name` must end in a zero.
unsafe fn find<F>(file: &CStr, name: &str) -> Option<F> {
    // SAFETY: both are C strings. Where GStreamer is linked in, the null handle searches the program.
    unsafe {
        let library = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlsym(library, name.as_ptr().cast()).as_ref().map(|it| transmute_copy(&it))
    }
}

library! {
    Core, core, c"libgstreamer-1.0.so.0";
    fn g_free(*mut c_char);
    fn g_quark_from_static_string(*const c_char) -> u32;
    fn g_object_get_qdata(Any, u32) -> Any;
    fn g_object_replace_qdata(Any, u32, Any, Any, unsafe extern "C" fn(Any), Any) -> c_int;
    fn g_type_from_name(*const c_char) -> usize;
    fn g_type_check_instance_is_a(Any, usize) -> c_int;
    fn g_type_query(usize, *mut TypeQuery);
    fn g_type_register_static_simple(usize, *const c_char, c_uint, Any, c_uint, unsafe extern "C" fn(Any, Any), c_int) -> usize;
    fn g_quark_try_string(*const c_char) -> u32;
    fn gst_tracer_get_type() -> usize;
    fn gst_tracer_register(Any, *const c_char, usize) -> c_int;
    fn gst_tracing_register_hook(Any, *const c_char, *const c_void);
    fn gst_object_ref(Any) -> Any;
    fn gst_object_unref(Any);
    fn gst_object_get_name(Any) -> *mut c_char;
    fn gst_object_get_parent(Any) -> Any;
    fn gst_pad_get_peer(Any) -> Any;
    fn gst_pad_get_sticky_event(Any, c_int, c_uint) -> Any;
    fn gst_mini_object_unref(Any);
    fn gst_event_parse_segment(Any, *mut *const Segment);
    fn gst_segment_to_running_time_full(*const Segment, c_int, u64, *mut u64) -> c_int;
    fn gst_buffer_n_memory(*const Buffer) -> c_uint;
    fn gst_buffer_peek_memory(*const Buffer, c_uint) -> Any;
    fn gst_buffer_get_size(*const Buffer) -> usize;
    fn gst_buffer_extract(*const Buffer, usize, Any, usize) -> usize;
    fn gst_memory_get_type() -> usize;
    fn gst_sample_get_type() -> usize;
    fn gst_sample_get_buffer(Any) -> *const Buffer;
    fn gst_sample_get_buffer_list(Any) -> Any;
    fn gst_pad_get_current_caps(Any) -> Any;
    fn gst_caps_get_size(Any) -> c_uint;
    fn gst_caps_get_structure(Any, c_uint) -> Any;
    fn gst_structure_get_name(Any) -> *const c_char;
    fn gst_structure_get_string(Any, *const c_char) -> *const c_char;
    fn gst_element_get_pad_template_list(Any) -> *const List;
    fn gst_buffer_list_length(Any) -> c_uint;
    fn gst_buffer_list_get(Any, c_uint) -> *const Buffer;
    fn gst_structure_get_uint64(Any, *const c_char, *mut u64) -> c_int;
    fn gst_structure_free(Any);
    fn gst_element_get_metadata(Any, *const c_char) -> *const c_char;
    fn gst_element_get_clock(Any) -> Any;
    fn gst_element_get_base_time(Any) -> u64;
    fn gst_clock_get_time(Any) -> u64;
}

library! {
    Base, base, c"libgstbase-1.0.so.0";
    fn gst_base_src_is_live(Any) -> c_int;
    fn gst_base_src_get_do_timestamp(Any) -> c_int;
    fn gst_base_sink_get_sync(Any) -> c_int;
    fn gst_base_sink_get_last_sample(Any) -> Any;
    fn gst_base_sink_get_max_lateness(Any) -> i64;
    fn gst_base_sink_get_latency(Any) -> u64;
    fn gst_base_sink_get_render_delay(Any) -> u64;
    fn gst_base_sink_get_ts_offset(Any) -> i64;
}

// From GStreamer 1.18 on.
library! {
    Statistics, statistics, c"libgstbase-1.0.so.0";
    fn gst_base_sink_get_stats(Any) -> Any;
}
