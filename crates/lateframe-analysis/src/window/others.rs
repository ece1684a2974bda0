//! Notes when a track served frames that are not in a window, so that it does not look idle there.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::{FrameId, NameId, Span, Time, TrackId};
use crate::spill::Key;

/// A track's stages between two of those that one window has.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct Others {
    pub(super) start: Time,
    pub(super) end: Time,
    /// 0 where the window had no stage before them.
    pub(super) count: u64,
    pub(super) last: (FrameId, NameId),
}

pub(super) struct OtherFrames {
    /// By track, all its stages so far.
    served: Vec<Option<Others>>,
    /// How many stages a track had had by the window's last one there, and when that ended.
    marks: FxHashMap<(Key, TrackId), (u64, Time)>,
}

impl OtherFrames {
    pub(super) fn new(tracks: usize) -> Self {
        Self { served: vec![None; tracks], marks: FxHashMap::default() }
    }

    /// What the track served between the window's last stage and this one.
    pub(super) fn before(&mut self, stage: &Span, window: Key) -> Option<Others> {
        let served = self.served[stage.track.index()];
        let count = served.map_or(0, |it| it.count);
        let mark = self.marks.insert((window, stage.track), (count + 1, stage.end));
        let (count, start) = mark.map_or((0, Time::MIN), |(before, end)| (count - before, end));
        let others = Others { start, end: served?.end.min(stage.start), count, ..served? };
        (mark.is_none() || count > 0).then_some(others)
    }

    /// Comes after [`OtherFrames::before`], for every stage.
    #[inline]
    pub(super) fn add(&mut self, stage: &Span) {
        let served = &mut self.served[stage.track.index()];
        let (count, last) = (served.map_or(1, |it| it.count + 1), (stage.frames[0], stage.name));
        *served = Some(Others { start: Time::MIN, end: stage.end, count, last });
    }
}
