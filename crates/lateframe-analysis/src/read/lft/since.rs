//! Leaves out what began before a time, for a trace that is only the later part of a recording.

use crate::model::{
    Attribute, Collection, Counter, FrameEvent, Helper, Marker, Place, PlainSpan, Sink, Span,
    Summed, Time,
};

pub(super) struct Since<'a, S> {
    /// `Time::MIN` passes everything on.
    pub(super) from: Time,
    pub(super) sink: &'a mut S,
}

impl<S: Sink> Sink for Since<'_, S> {
    const WANTS_ARGUMENTS: bool = S::WANTS_ARGUMENTS;
    const WANTS_PARENTS: bool = S::WANTS_PARENTS;
    const SKIPS: bool = S::SKIPS;

    fn wanted_period(&self, time: Time) -> (Time, Time) {
        self.sink.wanted_period(time)
    }

    #[inline(always)]
    fn span(&mut self, span: &Span) {
        if span.start >= self.from {
            self.sink.span(span);
        }
    }

    #[inline(always)]
    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        if origin >= self.from {
            return self.sink.plain_spans(place, origin, spans);
        }
        let later = spans.iter().filter(|span| origin.after(span.start) >= self.from);
        self.sink.plain_spans(place, origin, &later.copied().collect::<Vec<_>>());
    }

    fn helpers(&mut self) -> Vec<&mut dyn Helper> {
        if self.from == Time::MIN { self.sink.helpers() } else { Vec::new() }
    }

    #[inline(always)]
    fn summed_spans(&mut self, place: Place, origin: Time, summed: &Summed) {
        self.sink.summed_spans(place, origin, summed);
    }

    fn distrust_helpers(&mut self) {
        self.sink.distrust_helpers();
    }

    fn collection(&mut self, collection: &Collection) {
        self.sink.collection(collection);
    }

    fn attribute(&mut self, attribute: &Attribute) {
        if attribute.time >= self.from {
            self.sink.attribute(attribute);
        }
    }

    fn marker(&mut self, marker: &Marker) {
        if marker.time >= self.from {
            self.sink.marker(marker);
        }
    }

    fn counter(&mut self, counter: &Counter) {
        if counter.time >= self.from {
            self.sink.counter(counter);
        }
    }

    #[inline(always)]
    fn frame(&mut self, event: &FrameEvent) {
        if event.time >= self.from {
            self.sink.frame(event);
        }
    }
}
