//! Begins frames, on a pad whose buffers no input accounts for.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use lateframe::Run;

use crate::flight::{Cargo, Schedule};
use crate::gst::{self, Buffer, Content, Pad};
use crate::matching::Stamp;
use crate::{lock, rtp};

/// A live source's timestamp that is older than this is taken to be on a clock of its own.
const OLDEST_CAPTURE_NS: i64 = 10_000_000_000;

pub(crate) struct Source {
    run: Run,
    /// Its timestamps say when it captured each buffer.
    stamps_capture: bool,
    /// Where it is not live, whether a sink has shown one of its frames by the clock.
    is_paced: Option<Arc<AtomicBool>>,
    is_application: bool,
    packets: Option<Mutex<rtp::Arrivals>>,
}

impl Source {
    /// `None` for the packets with which a receiver such as `rtspsrc` opens a firewall.
    pub(crate) fn new(pad: Pad, element: Option<gst::Element>, content: &Content) -> Option<Self> {
        let name = match (pad.receiver_name(), content) {
            (Some(_), Content::Unknown) => return None,
            (Some(receiver), Content::Rtp { media: Some(media) }) => format!("{receiver}.{media}"),
            (Some(receiver), _) => receiver,
            (None, _) => match (element, pad.0.name()) {
                (Some(element), own) if own == "src" => element.0.name(),
                (Some(element), own) => format!("{}.{own}", element.0.name()),
                (None, own) => own,
            },
        };
        let is_rtp = matches!(content, Content::Rtp { .. });
        Some(Self {
            run: Run::new(name),
            stamps_capture: element.is_some_and(gst::Element::stamps_capture),
            is_paced: element.is_some_and(gst::Element::reads_ahead).then(Arc::default),
            is_application: element.is_some_and(|it| it.0.is_a(c"GstAppSrc")),
            packets: is_rtp.then(Mutex::default),
        })
    }

    pub(crate) fn frame_of(
        &self,
        buffer: Buffer,
        stamp: &Stamp,
        element: Option<gst::Element>,
    ) -> Cargo {
        let captured = stamp.start.or(stamp.decoded).filter(|_| self.stamps_capture);
        let age_ns = captured.zip(element).and_then(|(time, element)| element.ns_since(time));
        match &self.packets {
            None => self.begin(age_ns),
            Some(packets) => (buffer.first_bytes().and_then(rtp::Header::parse))
                .map(|header| lock(packets).frame_of(header, || self.begin(age_ns)))
                .unwrap_or_default(),
        }
    }

    fn begin(&self, age_ns: Option<i64>) -> Cargo {
        let frame = match age_ns {
            Some(age_ns @ 1..=OLDEST_CAPTURE_NS) => {
                self.run.begin_frame_at(lateframe::now_ns().saturating_sub(age_ns as u64))
            }
            _ => self.run.begin_frame(),
        };
        // An application's timestamps may be anything, so its frame is never due before it came.
        let earliest_ns = if self.is_application { lateframe::now_ns() } else { 0 };
        Cargo::new(frame, self.is_paced.clone().map(|is_paced| Schedule { is_paced, earliest_ns }))
    }

    /// No further packet will come.
    pub(crate) fn end(&self) {
        self.packets.iter().for_each(|packets| *lock(packets) = rtp::Arrivals::default());
    }
}
