//! Registers the tracer, and turns GStreamer's calls into safe ones.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::application::{self, Outlet};
use crate::element::{Element, Ending};
use crate::gst::abi::{self, Any, Event, MiniObject, PluginDescription, TypeQuery};
use crate::gst::{self, Buffer, Object, Pad, Sample, Slot};
use crate::pad::PadState;
use crate::streaming;

struct Types {
    sample: usize,
    memory: usize,
}

static TYPES: OnceLock<Types> = OnceLock::new();

static DESCRIPTION: PluginDescription = PluginDescription {
    needs_version: [1, 14],
    name: c"lateframe".as_ptr(),
    description: c"Records each buffer as a frame, for lateframe".as_ptr(),
    init: register,
    about: [
        concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        c"MIT/X11".as_ptr(),
        c"lateframe".as_ptr(),
        c"lateframe".as_ptr(),
        c"lateframe".as_ptr(),
    ],
    unused: [0; _],
};

#[unsafe(no_mangle)]
extern "C" fn gst_plugin_lateframe_get_desc() -> &'static PluginDescription {
    &DESCRIPTION
}

unsafe extern "C" fn register(plugin: Any) -> c_int {
    let Some(core) = abi::core() else { return 0 };
    // SAFETY: the new type adds nothing to its parent, and `plugin` is this one.
    unsafe {
        let (parent, mut sizes) = ((core.gst_tracer_get_type)(), TypeQuery::default());
        (core.g_type_query)(parent, &mut sizes);
        let tracer = (core.g_type_register_static_simple)(
            parent,
            c"GstLateframeTracer".as_ptr(),
            sizes.class_size,
            null_mut(),
            sizes.instance_size,
            start,
            0,
        );
        (core.gst_tracer_register)(plugin, c"lateframe".as_ptr(), tracer)
    }
}

unsafe extern "C" fn start(tracer: Any, _class: Any) {
    let Some(core) = abi::core().filter(|_| lateframe::tasks::is_on()) else { return };
    let hooks: [(&CStr, *const c_void); 13] = [
        (c"pad-push-pre", push as _),
        (c"pad-push-list-pre", push_list as _),
        (c"pad-push-post", pushed as _),
        (c"pad-push-list-post", pushed as _),
        (c"pad-chain-pre", chain as _),
        (c"pad-chain-list-pre", chain as _),
        (c"pad-push-event-pre", push_event as _),
        (c"element-change-state-pre", change_state as _),
        (c"element-change-state-post", changed_state as _),
        (c"element-new", made_element as _),
        (c"mini-object-created", made as _),
        (c"mini-object-reffed", referenced as _),
        (c"mini-object-unreffed", released as _),
    ];
    // SAFETY: each hook has the type that `gsttracerutils.h` gives it.
    unsafe {
        let (sample, memory) = ((core.gst_sample_get_type)(), (core.gst_memory_get_type)());
        TYPES.get_or_init(|| Types { sample, memory });
        // Under a name that is no quark, a function would be called for every hook.
        let is_known = |name: &CStr| (core.g_quark_try_string)(name.as_ptr()) != 0;
        streaming::set_has_chain_hook(is_known(c"pad-chain-pre"));
        for (name, hook) in hooks.into_iter().filter(|it| is_known(it.0)) {
            (core.gst_tracing_register_hook)(tracer, name.as_ptr(), hook);
        }
    }
}

// A hook's arguments are alive until it returns.

unsafe extern "C" fn push(_: Any, _: u64, pad: Any, buffer: *const abi::Buffer) {
    // SAFETY: see above.
    let (pad, buffer) = unsafe { (Object::new(pad), Buffer::new(buffer)) };
    pad.inspect(|&pad| streaming::push(Pad(pad), &mut buffer.into_iter()));
}

unsafe extern "C" fn push_list(_: Any, _: u64, pad: Any, list: Any) {
    // SAFETY: see above.
    let (pad, mut buffers) = unsafe { (Object::new(pad), Buffer::all_in(list)) };
    pad.inspect(|&pad| streaming::push(Pad(pad), &mut buffers));
}

extern "C" fn pushed(_: Any, _: u64, _pad: Any, flow: c_int) {
    streaming::pushed(flow == abi::FLOW_FLUSHING);
}

unsafe extern "C" fn chain(_: Any, _: u64, pad: Any, _data: Any) {
    // SAFETY: see above.
    unsafe { Object::new(pad) }.inspect(|&pad| streaming::chain(Pad(pad)));
}

unsafe extern "C" fn push_event(_: Any, _: u64, pad: Any, event: *const Event) {
    // SAFETY: see above.
    let (pad, kind) = unsafe { (Object::new(pad), (*event).kind) };
    let ending = match kind {
        abi::EVENT_EOS => Ending::OfStream,
        abi::EVENT_FLUSH_STOP => Ending::Flush,
        _ => return,
    };
    let Some(pad) = pad else { return };
    let state = PadState::of(Pad(pad));
    state.end();
    // A sink passes no event on, and still hands out what it holds after the end of the stream.
    let peer = pad.peer().filter(|_| ending == Ending::Flush);
    let next = peer.and_then(|peer| Element::of(peer.0.parent()?.0));
    next.filter(|it| it.outlet.is_some()).inspect(|it| it.end(ending));
    let Some((parent, element)) = pad.parent().zip(state.element.as_ref()) else { return };
    // With several outputs, the others may yet pass on what it holds.
    match (gst::Element(parent.0).outputs(), ending) {
        (1, ending) => element.end(ending),
        (_, Ending::Flush) => element.note_flush(),
        _ => {}
    }
}

unsafe extern "C" fn change_state(_: Any, _: u64, element: Any, change: c_int) {
    // SAFETY: see above.
    let Some(element) = unsafe { Object::new(element) }.filter(|it| !it.is_a(c"GstBin")) else {
        return;
    };
    match change {
        abi::READY_TO_PAUSED if element.is_a(c"GstAppSrc") => {
            application::start_source(element.address())
        }
        abi::PAUSED_TO_PLAYING => {
            Element::of(element)
                .inspect(|it| it.playing_since_ns.store(lateframe::now_ns(), Relaxed));
        }
        abi::PAUSED_TO_READY => application::end_work(false),
        _ => {}
    }
}

unsafe extern "C" fn changed_state(_: Any, _: u64, element: Any, change: c_int, _result: c_int) {
    // SAFETY: see above.
    let stopped = unsafe { Object::new(element) }.filter(|_| change == abi::PAUSED_TO_READY);
    stopped.and_then(Element::of).inspect(|element| element.end(Ending::Stop));
}

unsafe extern "C" fn made_element(_: Any, _: u64, element: Any) {
    let sample = application::take_new_sample();
    // SAFETY: see above.
    let sink = unsafe { Object::new(element) }.filter(|it| it.is_a(c"GstAppSink"));
    if let Some((sink, sample)) = sink.zip(sample) {
        sink.attached(Slot::Outlet, || Arc::new(Outlet::new(sink.address(), sample)));
    }
}

unsafe extern "C" fn made(_: Any, _: u64, object: *const MiniObject) {
    let Some(types) = TYPES.get() else { return };
    // SAFETY: see above.
    let kind = unsafe { (*object).kind };
    if kind == types.sample {
        application::made_sample(object as usize);
    } else if kind == types.memory && application::is_in_use() {
        application::made_memory(object as usize);
    }
}

unsafe extern "C" fn referenced(_: Any, _: u64, object: Any, _count: c_int) {
    let Some(types) = TYPES.get().filter(|_| application::is_in_use()) else { return };
    // SAFETY: see above.
    let sample = unsafe {
        ((*object.cast::<MiniObject>()).kind == types.sample).then(|| Sample::new(object))
    };
    sample.map_or_else(application::note_activity, application::took_sample);
}

/// Another thread may have freed the object already, so only its address is used.
extern "C" fn released(_: Any, _: u64, object: Any, _count: c_int) {
    if application::is_in_use() {
        application::released(object as usize);
    }
}
