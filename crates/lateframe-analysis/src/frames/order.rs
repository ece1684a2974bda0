//! Learns from a run's frames which of its stages follow which, and which run side by side.

use rustc_hash::FxHashMap;

use super::wait::{is_parallel, is_too_early};
use crate::model::{NameId, RunId, Time, TrackId};

/// All of a run's first frames are learnt from, and after those one in `LATER_STEP`.
const FIRST_FRAMES: u64 = 512;
const LATER_STEP: u64 = 61;
/// Of a frame with more names than this, only the first are learnt.
const NAMES: usize = 32;

#[derive(Clone, Copy, Default)]
struct Pair {
    frames: u32,
    too_early: u32,
    /// The frames in which the earlier stage was the last to end before the later one started.
    adjacent: u32,
}

/// By run, earlier stage and later stage. Only stages on different tracks are compared.
#[derive(Default)]
pub(crate) struct StageOrder(FxHashMap<(RunId, NameId, NameId), Pair>);

/// A stage's name, track, start and end.
type Stage = (NameId, TrackId, Time, Time);

impl StageOrder {
    /// `number` counts the frames of `run`. The stages are in order of start.
    #[inline]
    pub(super) fn learn(&mut self, run: RunId, number: u64, stages: impl Iterator<Item = Stage>) {
        if number >= FIRST_FRAMES && !number.is_multiple_of(LATER_STEP) {
            return;
        }
        // For each name, the stage that starts first and the one that starts last.
        let mut names: Vec<[Stage; 2]> = Vec::new();
        for stage in stages {
            match names.iter().position(|[first, _]| first.0 == stage.0) {
                Some(at) => names[at][1] = stage,
                None => names.extend((names.len() < NAMES).then_some([stage; 2])),
            }
        }
        for &[_, (later, track, start, _)] in &names {
            let is_early = |other: &Stage| is_too_early(start.0, [other.2.0, other.3.0]);
            let firsts = || names.iter().map(|[first, _]| first);
            let last_ended = firsts().filter(|it| !is_early(it)).max_by_key(|it| it.3);
            for earlier in firsts().filter(|it| it.1 != track) {
                let pair = self.0.entry((run, earlier.0, later)).or_default();
                pair.frames += 1;
                pair.too_early += u32::from(is_early(earlier));
                pair.adjacent += u32::from(last_ended == Some(earlier));
            }
        }
    }

    /// `None` for a pair that no frame had on two tracks.
    #[inline]
    pub(crate) fn is_parallel(&self, run: RunId, earlier: NameId, later: NameId) -> Option<bool> {
        self.0.get(&(run, earlier, later)).map(|it| is_parallel(it.frames, it.too_early))
    }

    /// Whether `later` nearly always comes straight after `earlier`, which is on another track.
    pub(crate) fn is_adjacent(&self, run: RunId, earlier: NameId, later: NameId) -> bool {
        let pair = self.0.get(&(run, earlier, later));
        pair.is_some_and(|it| it.frames >= 8 && it.frames - it.adjacent <= it.frames / 10)
    }
}
