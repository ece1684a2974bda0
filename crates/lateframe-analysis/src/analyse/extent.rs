//! The stretch of time that a trace covers.

use crate::model::{Counter, FrameEvent, FrameStep, Marker, Place, PlainSpan, Sink, Span, Time};

pub(crate) struct Extent {
    first: Time,
    last: Time,
}

impl Default for Extent {
    fn default() -> Self {
        Self { first: Time::MAX, last: Time::MIN }
    }
}

impl Extent {
    /// The earliest time in the trace, from which reports and exports count.
    pub(crate) fn origin(&self) -> Time {
        if self.first <= self.last { self.first } else { Time(0) }
    }

    pub(super) fn duration_ns(&self) -> u64 {
        self.last.ns_since(self.first)
    }

    #[inline(always)]
    fn cover(&mut self, first: Time, last: Time) {
        (self.first, self.last) = (self.first.min(first), self.last.max(last));
    }
}

impl Sink for Extent {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        self.cover(span.start, span.end);
    }

    fn plain_spans(&mut self, _: Place, origin: Time, spans: &[PlainSpan]) {
        if let Some((first, last)) = spans.iter().map(|span| span.start).min().zip(spans.last()) {
            self.cover(origin.after(first), origin.after(last.end));
        }
    }

    fn marker(&mut self, marker: &Marker) {
        self.cover(marker.time, marker.time);
    }

    fn counter(&mut self, counter: &Counter) {
        self.cover(counter.time, counter.time);
    }

    fn frame(&mut self, event: &FrameEvent) {
        match event.step {
            FrameStep::Begin { at } => self.cover(at.min(event.time), event.time),
            _ => self.cover(event.time, event.time),
        }
    }
}
