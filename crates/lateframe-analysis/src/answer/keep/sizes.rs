//! Estimates how much of the file each frame, and each stretch of other work, takes.

use super::FrameNo;
use crate::frames::{FrameSummary, FrameTable};
use crate::model::{
    Attribute, Counter, FrameEvent, Marker, NameId, Role, Shape, Sink, Span, Time, Value,
};

/// About what each takes in the file.
const SPAN_BYTES: u64 = 11;
const STAGE_BYTES: u64 = 44;
const LAYER_BYTES: u64 = 32;
const EVENT_BYTES: u64 = 18;
/// Work of no frame is taken or left in stretches of about this.
const STRETCH_NS: u64 = 1_000_000;

/// A frame, or a stretch of work of no frame.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) begin: Time,
    pub(super) end: Time,
    pub(super) bytes: u64,
    pub(super) frame: Option<FrameNo>,
    pub(super) has_open_span: bool,
}

pub(super) struct SizeCounter<'a> {
    pub(super) frames: &'a [FrameSummary],
    pub(super) table: &'a FrameTable,
    pub(super) near: usize,
    /// The frames' come first, in their order.
    pub(super) items: Vec<Item>,
    /// The names of the markers whose surroundings are wanted, and the times of those.
    pub(super) marker_names: Vec<NameId>,
    pub(super) markers: Vec<Time>,
}

impl SizeCounter<'_> {
    fn add(&mut self, frame: FrameNo, time: Time, bytes: u64) {
        let item = &mut self.items[frame];
        item.bytes += bytes;
        if self.frames[frame].is_unfinished() {
            item.end = item.end.max(time);
        }
    }

    fn add_other(&mut self, end: Time, bytes: u64) {
        let last = self.items.last_mut().filter(|last| last.frame.is_none());
        match last.filter(|last| last.begin <= end && end.ns_since(last.begin) < STRETCH_NS) {
            Some(last) => (last.end, last.bytes) = (end, last.bytes + bytes),
            None => {
                self.items.push(Item { begin: end, end, bytes, frame: None, has_open_span: false })
            }
        }
    }
}

impl Sink for SizeCounter<'_> {
    fn span(&mut self, span: &Span) {
        let bytes = if span.operator.is_some() {
            LAYER_BYTES
        } else if span.role == Role::Detail && span.shape != Shape::Free {
            SPAN_BYTES
        } else {
            STAGE_BYTES
        };
        match span.frames.first().and_then(|&id| self.table.find(id, span.start, &mut self.near)) {
            Some(frame) => {
                self.add(frame, span.end, bytes);
                self.items[frame].has_open_span |= span.shape == Shape::Unfinished;
            }
            None => self.add_other(span.end, bytes),
        }
    }

    fn marker(&mut self, marker: &Marker) {
        self.add_other(marker.time, SPAN_BYTES);
        self.markers.extend(self.marker_names.contains(&marker.name).then_some(marker.time));
    }

    fn counter(&mut self, counter: &Counter) {
        self.add_other(counter.time, EVENT_BYTES);
    }

    fn attribute(&mut self, attribute: &Attribute) {
        if let Some(frame) = self.table.find(attribute.frame, attribute.time, &mut self.near) {
            let text_len =
                if let Value::Text(text) = &attribute.value { text.len() as u64 } else { 0 };
            self.add(frame, attribute.time, EVENT_BYTES + text_len);
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        if let Some(frame) = self.table.find(event.frame, event.time, &mut self.near) {
            self.add(frame, event.time, EVENT_BYTES);
        }
    }
}
