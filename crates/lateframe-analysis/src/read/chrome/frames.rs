//! Frames from tags: events that share `args.frame_id` and `args.run` form one.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::scalar::Raw;
use super::store::Place;
use crate::model::{FrameEvent, FrameId, FrameStep, RunId, Sink, SourceId, Tables, Time};

struct Frame {
    id: FrameId,
    first: Time,
    last: Time,
    /// `None` for a frame that never ended.
    ending: Option<FrameStep>,
    /// The file gave its times outright, so its events do not stretch it.
    is_fixed: bool,
}

#[derive(Default)]
pub(super) struct Frames {
    frames: Vec<Frame>,
    places: FxHashMap<FrameId, Option<Place>>,
    /// By name, as it was written, and by instance.
    runs: FxHashMap<Box<[u8]>, Vec<(i128, RunId)>>,
    /// Ids that are not numbers, which are numbered as they are met.
    pub(super) text_ids: IndexSet<Box<[u8]>, FxBuildHasher>,
}

impl Frames {
    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub(super) fn id(&self, place: Place) -> &FrameId {
        &self.frames[place.index()].id
    }

    /// The frame of these tags. A negative id is none.
    #[inline]
    pub(super) fn find(
        &mut self,
        [run, instance, id]: [Raw; 3],
        source: SourceId,
        tables: &mut Tables,
    ) -> Option<Place> {
        if id.bare().is_empty() {
            return None;
        }
        let id = match id.scaled(0) {
            Some(number) => u64::try_from(number).ok()?,
            None => self.text_ids.insert_full(id.bare().into()).0 as u64,
        };
        let instance = if instance.is_absent() { 1 } else { instance.scaled(0).unwrap_or(1) };
        let known =
            self.runs.get(run.bare()).and_then(|runs| runs.iter().rfind(|it| it.0 == instance));
        let run = known.map(|it| it.1).unwrap_or_else(|| {
            let id = tables.add_run(source, &run.text(), None);
            self.runs.entry(run.bare().into()).or_default().push((instance, id));
            id
        });
        let id = FrameId { run, id };
        *self.places.entry(id).or_insert_with(|| {
            let ending = Some(FrameStep::Finish);
            self.frames.push(Frame {
                id,
                first: Time::MAX,
                last: Time::MIN,
                ending,
                is_fixed: false,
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

    pub(super) fn fix(&mut self, place: Place, start: Time, end: Time, ending: Option<FrameStep>) {
        let frame = &mut self.frames[place.index()];
        *frame = Frame { id: frame.id, first: start, last: end, ending, is_fixed: true };
    }

    pub(super) fn replay(&self, sink: &mut impl Sink) {
        for &Frame { id: frame, first, last, ending, .. } in
            self.frames.iter().filter(|it| it.first <= it.last)
        {
            sink.frame(&FrameEvent { frame, time: first, step: FrameStep::Begin { at: first } });
            ending.inspect(|&step| sink.frame(&FrameEvent { frame, time: last, step }));
        }
    }
}
