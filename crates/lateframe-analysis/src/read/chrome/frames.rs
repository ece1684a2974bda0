//! Frames from tags: events that share `args.frame_id` and `args.run` form one.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::scalar::Raw;
use super::store::{Kind, Place, Slice};
use crate::model::{FrameEvent, FrameId, FrameStep, RunId, Sampling, Sink, SourceId, Tables, Time};

/// Clear of the ids that a file gives as numbers.
const FIRST_TEXT_ID: u64 = 1_000_000_000_000;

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
pub(super) struct Frames {
    frames: Vec<Frame>,
    places: FxHashMap<FrameId, Option<Place>>,
    /// By name and instance.
    runs: FxHashMap<(String, i128), RunId>,
    /// Ids that are not whole numbers, which are numbered as they are met.
    pub(super) text_ids: IndexSet<Box<[u8]>, FxBuildHasher>,
}

impl Frames {
    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Frees what only finding them needs.
    pub(super) fn close(&mut self) {
        (self.places, self.runs) = Default::default();
        self.frames.shrink_to_fit();
    }

    pub(super) fn id(&self, place: Place) -> &FrameId {
        &self.frames[place.index()].id
    }

    /// The frame of these tags. A negative id is none.
    #[inline(never)]
    pub(super) fn find(
        &mut self,
        [run, instance, id]: [Raw; 3],
        source: SourceId,
        tables: &mut Tables,
    ) -> Option<Place> {
        if id.bare().is_empty() {
            return None;
        }
        let id = match id.scaled(3).filter(|thousandths| thousandths % 1000 == 0) {
            Some(thousandths) => u64::try_from(thousandths / 1000).ok()?,
            None => FIRST_TEXT_ID + self.text_ids.insert_full(id.bare().into()).0 as u64,
        };
        let key = (run.text().into_owned(), instance.scaled(0).unwrap_or(1));
        let run = *self
            .runs
            .entry(key)
            .or_insert_with_key(|(name, _)| tables.add_run(source, name, None));
        let id = FrameId { run, id };
        *self.places.entry(id).or_insert_with(|| {
            let ending = Some(FrameStep::Finish);
            self.frames.push(Frame {
                id,
                first: Time::MAX,
                last: Time::MIN,
                ending,
                is_fixed: false,
                sampling: None,
            });
            Place::last_of(&self.frames)
        })
    }

    #[inline]
    pub(super) fn cover(&mut self, place: Option<Place>, start: Time, end: Time) {
        if let Some(frame) = place.map(|at| &mut self.frames[at.index()]).filter(|it| !it.is_fixed)
        {
            (frame.first, frame.last) = (frame.first.min(start), frame.last.max(end));
        }
    }

    /// Takes in a span of its frame. One that never ended leaves the frame unfinished.
    #[inline]
    pub(super) fn cover_slice(&mut self, slice: &Slice) {
        let is_open = matches!(slice.kind, Kind::Unfinished | Kind::Endless);
        self.cover(slice.frame, slice.start, if is_open { slice.start } else { slice.end });
        if let Some(frame) = slice.frame.filter(|_| is_open).map(|at| &mut self.frames[at.index()])
        {
            frame.ending = frame.ending.filter(|_| frame.is_fixed);
        }
    }

    pub(super) fn fix(&mut self, place: Place, start: Time, end: Time, ending: Option<FrameStep>) {
        let frame = &mut self.frames[place.index()];
        *frame = Frame { first: start, last: end, ending, is_fixed: true, ..*frame };
    }

    pub(super) fn mark(&mut self, place: Place, sampling: Option<Sampling>) {
        self.frames[place.index()].sampling = sampling;
    }

    pub(super) fn replay(&self, sink: &mut impl Sink) {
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
    }
}
