//! Checks each offset and constant that is declared here against GStreamer's headers.

#[path = "../../claims.rs"]
mod claims;

use std::process::Command;

use claims::offsets;

use crate::gst::abi::{self, Buffer, Element, Event, MiniObject, Object, Pad};
use crate::gst::abi::{List, PadTemplate, PluginDescription, Segment, SinkClass, TypeQuery};

#[test]
#[ignore = "needs GStreamer's headers; `cargo xtask test-python` runs it"]
fn what_is_declared_here_is_what_the_headers_have() {
    let constants = [
        ("GST_FORMAT_TIME", abi::FORMAT_TIME),
        ("GST_BUFFER_FLAG_HEADER", abi::BUFFER_IS_HEADER as i32),
        ("GST_ELEMENT_FLAG_SINK", abi::ELEMENT_IS_SINK as i32),
        ("GST_PAD_SRC", abi::PAD_IS_OUTPUT),
        ("GST_STATE_CHANGE_READY_TO_PAUSED", abi::READY_TO_PAUSED),
        ("GST_STATE_PLAYING", abi::PLAYING),
        ("GST_STATE_CHANGE_PAUSED_TO_PLAYING", abi::PAUSED_TO_PLAYING),
        ("GST_STATE_CHANGE_PAUSED_TO_READY", abi::PAUSED_TO_READY),
        ("-GST_FLOW_FLUSHING", -abi::FLOW_FLUSHING),
        ("GST_EVENT_FLUSH_STOP", abi::EVENT_FLUSH_STOP),
        ("GST_EVENT_SEGMENT", abi::EVENT_SEGMENT),
        ("GST_EVENT_EOS", abi::EVENT_EOS),
        ("sizeof(GstPluginDesc)", size_of::<PluginDescription>() as i32),
        ("sizeof(GTypeQuery)", size_of::<TypeQuery>() as i32),
    ];
    let all = [
        constants.map(|(name, value)| (name.to_owned(), value as usize)).to_vec(),
        offsets!("GstObject", Object: flags "flags"),
        offsets!("GstPad", Pad: probes "num_probes"),
        offsets!("GstElement", Element: state "current_state", outputs "numsrcpads",
            inputs "numsinkpads"),
        offsets!("GstMiniObject", MiniObject: kind "type", flags "flags"),
        offsets!("GstBaseSinkClass", SinkClass: render_list "render_list"),
        offsets!("GstPadTemplate", PadTemplate: direction "direction"),
        offsets!("GList", List: data "data", next "next"),
        offsets!("GstBuffer", Buffer: pts "pts", dts "dts", duration "duration", offset "offset"),
        offsets!("GstEvent", Event: kind "type"),
        offsets!("GstSegment", Segment: format "format"),
        offsets!("GTypeQuery", TypeQuery: class_size "class_size", instance_size "instance_size"),
        offsets!("GstPluginDesc", PluginDescription: name "name", init "plugin_init"),
    ];
    let flags = Command::new("pkg-config").args(["--cflags", "gstreamer-1.0"]).output().unwrap();
    let flags = String::from_utf8(flags.stdout).unwrap();
    claims::check(
        &flags.split_whitespace().collect::<Vec<_>>(),
        "gst/base/gstbasesink.h",
        all.concat(),
    );
}
