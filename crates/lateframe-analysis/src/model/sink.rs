//! What receives the events of a trace.

use super::{
    Attribute, Collection, Counter, FrameEvent, Helper, Marker, NameId, Place, PlainSpan, SourceId,
    Span, Summed, Time,
};

/// Receives a trace track by track. A span comes when it ends, so after those inside it.
pub(crate) trait Sink {
    /// Where false, readers do not gather arguments.
    const WANTS_ARGUMENTS: bool = false;
    /// Where false, `Span::parents` may be empty, and readers may use [`Sink::plain_spans`].
    const WANTS_PARENTS: bool = false;
    /// Where false, the slices that a file has of one batch, one for each frame, come as one span.
    const WANTS_COPIES: bool = false;
    /// Where false, readers may leave out the tracks of devices.
    const WANTS_DEVICES: bool = true;
    /// Where true, readers may leave out what lies outside every [`Sink::wanted_period`], and the self
    /// times and counts that they give mean nothing.
    const SKIPS: bool = false;

    /// Comes before the events of each source, in order.
    fn source(&mut self, _source: SourceId) {}

    fn span(&mut self, span: &Span);

    /// Where false, readers need not gather the arguments of a span with this name.
    fn wants_arguments_of(&self, _name: NameId) -> bool {
        true
    }

    /// The first period that it has a use for, of those that last until `time`.
    fn wanted_period(&self, _time: Time) -> (Time, Time) {
        (Time::MIN, Time::MAX)
    }

    /// `spans` are in the order in which they ended.
    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        let Place { track, domain, frames, stage } = place;
        for &PlainSpan { name, start, end, self_ns } in spans {
            let plain = Span::new(track, domain, name, origin.after(start));
            self.span(&Span {
                end: origin.after(end),
                self_ns: self_ns.into(),
                frames,
                stage,
                ..plain
            });
        }
    }

    /// With two or more, a reader may give plain spans to them, and only their sums to the sink.
    fn helpers(&mut self) -> Vec<&mut dyn Helper> {
        Vec::new()
    }

    fn summed_spans(&mut self, _place: Place, _origin: Time, _summed: &Summed) {}

    /// The helpers were given spans that the trace turned out not to have, as where it is damaged.
    fn distrust_helpers(&mut self) {}

    fn collection(&mut self, _collection: &Collection) {}
    fn marker(&mut self, _marker: &Marker) {}
    fn counter(&mut self, _counter: &Counter) {}
    fn frame(&mut self, _event: &FrameEvent) {}

    fn attribute(&mut self, _attribute: &Attribute) {}
}
