//! Registers the tracer, and turns GStreamer's calls into safe ones.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use crate::element::{Element, Ending};
use crate::gst::abi::{self, Any, Buffer, Event, PluginDescription, TypeQuery};
use crate::gst::{self, Object, Pad};
use crate::streaming;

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
    let hooks: [(&CStr, *const c_void); 9] = [
        (c"pad-push-pre", push as _),
        (c"pad-push-list-pre", push_list as _),
        (c"pad-push-post", pushed as _),
        (c"pad-push-list-post", pushed as _),
        (c"pad-chain-pre", chain as _),
        (c"pad-chain-list-pre", chain as _),
        (c"pad-push-event-pre", push_event as _),
        (c"element-change-state-pre", change_state as _),
        (c"element-change-state-post", changed_state as _),
    ];
    let [mut major, mut minor, mut micro, mut nano] = [0; 4];
    // SAFETY: each hook has the type that `gsttracerutils.h` gives it. One that is unknown is ignored.
    unsafe {
        (core.gst_version)(&mut major, &mut minor, &mut micro, &mut nano);
        streaming::set_has_chain_hook(minor >= 22);
        for (name, hook) in hooks {
            (core.gst_tracing_register_hook)(tracer, name.as_ptr(), hook);
        }
    }
}

// A hook's arguments are alive until it returns.

unsafe extern "C" fn push(_: Any, _: u64, pad: Any, buffer: *const Buffer) {
    // SAFETY: see above.
    if let Some(pad) = unsafe { Object::new(pad) }.map(Pad) {
        // SAFETY: see above.
        streaming::push(pad, &mut std::iter::once_with(|| unsafe { pad.stamp(buffer) }));
    }
}

unsafe extern "C" fn push_list(_: Any, _: u64, pad: Any, list: Any) {
    // SAFETY: see above.
    unsafe {
        if let Some((pad, core)) = Object::new(pad).map(Pad).zip(abi::core()) {
            let buffers = (0..(core.gst_buffer_list_length)(list))
                .map(|at| (core.gst_buffer_list_get)(list, at));
            streaming::push(pad, &mut buffers.map(|buffer| pad.stamp(buffer)));
        }
    }
}

extern "C" fn pushed(_: Any, _: u64, _pad: Any, flow: c_int) {
    streaming::pushed(flow == abi::FLOW_FLUSHING);
}

extern "C" fn chain(_: Any, _: u64, _pad: Any, _data: Any) {
    streaming::chain();
}

unsafe extern "C" fn push_event(_: Any, _: u64, pad: Any, event: *const Event) {
    // SAFETY: see above.
    let (pad, kind) = unsafe { (Object::new(pad), (*event).kind) };
    let ending = match kind {
        abi::EVENT_EOS => Ending::OfStream,
        abi::EVENT_FLUSH_STOP => Ending::Flush,
        _ => return,
    };
    let Some(parent) = pad.and_then(Object::parent) else { return };
    let Some(element) = Element::of(parent.0) else { return };
    // With several outputs, the others may yet pass on what it holds.
    match (gst::Element(parent.0).outputs(), ending) {
        (1, ending) => element.end(ending),
        (_, Ending::Flush) => element.note_flush(),
        _ => {}
    }
}

unsafe extern "C" fn change_state(_: Any, _: u64, element: Any, change: c_int) {
    // SAFETY: see above.
    let started = unsafe { Object::new(element) }.filter(|_| change == abi::PAUSED_TO_PLAYING);
    started
        .and_then(Element::of)
        .inspect(|it| it.playing_since_ns.store(lateframe::now_ns(), Relaxed));
}

unsafe extern "C" fn changed_state(_: Any, _: u64, element: Any, change: c_int, _result: c_int) {
    // SAFETY: see above.
    let stopped = unsafe { Object::new(element) }.filter(|_| change == abi::PAUSED_TO_READY);
    stopped.and_then(Element::of).inspect(|element| element.end(Ending::Stop));
}
