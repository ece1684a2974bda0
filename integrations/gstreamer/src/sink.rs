//! Works out what a sink that keeps to its clock did with a buffer, since no hook tells.

use std::sync::atomic::Ordering::Relaxed;

use lateframe::{Name, plug_in};

use crate::element::Element;
use crate::flight::Cargo;
use crate::gst;
use crate::matching::Stamp;
use crate::time::Time;

pub(crate) static CLOCK: Name = Name::new_static("clock");

/// Before the pipeline plays, any sink holds its first buffer until it does.
pub(crate) fn will_wait(sink: gst::Element) -> bool {
    !sink.is_playing() || sink.sync_delay().is_some()
}

/// When the sink's last wait for these buffers ends, on the system's clock.
pub(crate) fn due_ns(sink: gst::Element, buffers: &[(Stamp, Cargo)]) -> Option<u64> {
    let delay = sink.sync_delay()?;
    let stamp = awaited(sink, buffers)?;
    let late_ns = sink.ns_since(stamp.decoded.or(stamp.start)?.saturating_add(delay))?;
    Some(lateframe::now_ns().saturating_add_signed(late_ns.saturating_neg()))
}

/// A sink that takes a list whole waits for its first buffer. Any other waits for each in turn.
fn awaited(sink: gst::Element, buffers: &[(Stamp, Cargo)]) -> Option<&Stamp> {
    if sink.renders_lists() { buffers.first() } else { buffers.last() }.map(|it| &it.0)
}

/// The sink's stage starts when its wait was due to end.
pub(crate) fn record_render(
    (sink, element): (gst::Element, &Element),
    buffers: &[(Stamp, Cargo)],
    cargo: &Cargo,
    waiting_since: Time,
) {
    let due_ns = due_ns(sink, buffers);
    if let Some(due_ns) = due_ns {
        cargo.schedule(due_ns);
        if sink.may_drop(lateframe::now_ns().saturating_sub(due_ns))
            && awaited(sink, buffers).is_some_and(|stamp| has_dropped(sink, element, stamp))
        {
            cargo.leak(&element.name);
        }
    }
    let start_ns = due_ns.unwrap_or(0).max(element.playing_since_ns.load(Relaxed));
    drop(plug_in::stage_since(&*element.name, cargo.frames(), waiting_since.moment_at(start_ns)));
}

/// A sink keeps the last buffer that it showed, unless told not to. From 1.18 on it also counts drops.
fn has_dropped(sink: gst::Element, element: &Element, stamp: &Stamp) -> bool {
    match sink.last_shown() {
        Some(label) => label != stamp.label,
        None => sink
            .dropped_count()
            .is_some_and(|count| element.too_late.swap(count, Relaxed) != count && count > 0),
    }
}
