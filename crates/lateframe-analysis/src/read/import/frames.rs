//! The frames that a file gives itself.

use std::ops::Range;

use super::store::{Kind, Place, Slice};
use crate::model::{Attribute, FrameEvent, FrameId, FrameStep, Sampling, Sink, Time};
use crate::spill::items;

struct Frame {
    id: FrameId,
    first: Time,
    last: Time,
    /// `None` for a frame that never ended.
    ending: Option<FrameStep>,
    /// The file gave its times outright, so its events do not stretch it.
    is_fixed: bool,
    sampling: Option<Sampling>,
}

#[derive(Default)]
pub(in crate::read) struct Frames {
    frames: Vec<Frame>,
    /// Each one's are in `Store::values`.
    attributes: Vec<(Place, Range<usize>)>,
    /// What else happened to them.
    steps: Vec<(Place, Time, FrameStep)>,
}

impl Frames {
    pub(in crate::read) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub(super) fn close(&mut self) {
        self.frames.shrink_to_fit();
    }

    pub(in crate::read) fn id(&self, place: Place) -> &FrameId {
        &self.frames[place.index()].id
    }

    /// It has no times until something covers it.
    pub(in crate::read) fn add(&mut self, id: FrameId) -> Option<Place> {
        let (first, last, ending) = (Time::MAX, Time::MIN, Some(FrameStep::Finish));
        self.frames.push(Frame { id, first, last, ending, is_fixed: false, sampling: None });
        Place::last_of(&self.frames)
    }

    /// One whose times the file gives outright.
    pub(in crate::read) fn add_whole(
        &mut self,
        id: FrameId,
        (start, end): (Time, Time),
        ending: Option<FrameStep>,
        attributes: Range<usize>,
    ) -> Option<Place> {
        let place = self.add(id)?;
        self.fix(place, start, end, ending);
        self.attributes.extend((!attributes.is_empty()).then_some((place, attributes)));
        Some(place)
    }

    pub(in crate::read) fn add_step(&mut self, frame: Place, time: Time, step: FrameStep) {
        self.steps.push((frame, time, step));
    }

    pub(in crate::read) fn end(&self, place: Place) -> Time {
        self.frames[place.index()].last
    }

    #[inline]
    pub(in crate::read) fn cover(&mut self, place: Option<Place>, start: Time, end: Time) {
        if let Some(frame) = place.map(|at| &mut self.frames[at.index()]).filter(|it| !it.is_fixed)
        {
            (frame.first, frame.last) = (frame.first.min(start), frame.last.max(end));
        }
    }

    /// Takes in a span of its frame. One that never ended leaves the frame unfinished.
    #[inline]
    pub(in crate::read) fn cover_slice(&mut self, slice: &Slice) {
        let is_open = matches!(slice.kind, Kind::Unfinished | Kind::Endless);
        self.cover(slice.frame, slice.start, if is_open { slice.start } else { slice.end });
        if let Some(frame) = slice.frame.filter(|_| is_open).map(|at| &mut self.frames[at.index()])
        {
            frame.ending = frame.ending.filter(|_| frame.is_fixed);
        }
    }

    pub(in crate::read) fn fix(
        &mut self,
        place: Place,
        start: Time,
        end: Time,
        ending: Option<FrameStep>,
    ) {
        let frame = &mut self.frames[place.index()];
        *frame = Frame { first: start, last: end, ending, is_fixed: true, ..*frame };
    }

    pub(in crate::read) fn mark(&mut self, place: Place, sampling: Option<Sampling>) {
        self.frames[place.index()].sampling = sampling;
    }

    pub(super) fn replay(&self, values: &[u8], sink: &mut impl Sink) {
        for &Frame { id: frame, first, last, ending, sampling, .. } in
            self.frames.iter().filter(|it| it.first <= it.last)
        {
            sink.frame(&FrameEvent {
                frame,
                time: first,
                step: FrameStep::Begin { at: first, track: None },
            });
            let mark = sampling.map(FrameStep::Sampling);
            mark.inspect(|&step| sink.frame(&FrameEvent { frame, time: first, step }));
            ending.inspect(|&step| sink.frame(&FrameEvent { frame, time: last, step }));
        }
        for (place, range) in &self.attributes {
            let Frame { id: frame, first: time, .. } = self.frames[place.index()];
            for (name, value) in items(&values[range.clone()]) {
                sink.attribute(&Attribute { frame, time, name, value });
            }
        }
        for &(place, time, step) in &self.steps {
            sink.frame(&FrameEvent { frame: *self.id(place), time, step });
        }
    }
}
