//! What is asked of a pad.

use std::ptr::null;

use super::{Buffer, Element, Object, abi, field, text};
use crate::matching::Stamp;

/// What a pad's caps say that it carries.
#[derive(PartialEq)]
pub(crate) enum Content {
    /// `media` is such as `video`.
    Rtp {
        media: Option<String>,
    },
    Rtcp,
    Other,
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Pad(pub(crate) Object);

impl Pad {
    pub(crate) fn has_probes(self) -> bool {
        field!(self.0, abi::Pad, probes) > 0
    }

    pub(crate) fn content(self) -> Content {
        let Object { core, raw } = self.0;
        // SAFETY: the call gives null or a reference to caps, which keep their structure alive.
        let (name, media) = unsafe {
            let caps = (core.gst_pad_get_current_caps)(raw);
            if caps.is_null() {
                return Content::Unknown;
            }
            let first = ((core.gst_caps_get_size)(caps) > 0)
                .then(|| (core.gst_caps_get_structure)(caps, 0));
            let name = first.and_then(|it| text((core.gst_structure_get_name)(it)));
            let media =
                first.and_then(|it| text((core.gst_structure_get_string)(it, c"media".as_ptr())));
            (core.gst_mini_object_unref)(caps);
            (name, media)
        };
        match name.as_deref() {
            Some("application/x-rtp" | "application/x-srtp") => Content::Rtp { media },
            Some("application/x-rtcp" | "application/x-srtcp") => Content::Rtcp,
            _ => Content::Other,
        }
    }

    /// That of the bin around it that is a network source, as `rtspsrc` is.
    pub(crate) fn receiver_name(self) -> Option<String> {
        let owner = self.0.parent().or_else(|| self.0.peer()?.0.parent());
        let is_receiver =
            |it: Object| it.is_a(c"GstBin") && Element(it).is_classed("Source/Network");
        let mut around = std::iter::successors(owner, |it| it.0.parent());
        around.find(|it| is_receiver(it.0)).map(|it| it.0.name())
    }

    /// For a buffer that is being pushed from this pad.
    pub(crate) fn stamp(self, buffer: Buffer) -> Stamp {
        let core = self.0.core;
        // SAFETY: the segment is alive until its event is released.
        let [start, decoded] = unsafe {
            let (event, mut segment) =
                ((core.gst_pad_get_sticky_event)(self.0.raw, abi::EVENT_SEGMENT, 0), null());
            if event.is_null() {
                return buffer.stamp();
            }
            (core.gst_event_parse_segment)(event, &mut segment);
            let times = buffer.times().map(|time| {
                let segment = segment.as_ref().filter(|it| it.format == abi::FORMAT_TIME)?;
                let (convert, mut ns) = (core.gst_segment_to_running_time_full, 0);
                let sign = (time != abi::NO_TIME)
                    .then(|| convert(segment, abi::FORMAT_TIME, time, &mut ns));
                Some(i64::try_from(ns).ok()? * i64::from(sign.filter(|&it| it != 0)?))
            });
            (core.gst_mini_object_unref)(event);
            times
        };
        Stamp { start, decoded, ..buffer.stamp() }
    }
}
