//! Gives the frames that a board kept their begins, and takes out those of the frames that it did not.
//!
//! With worst frames a chunk runs up to one frame's end. Where frames overlap, it lacks that frame's
//! begin and has those of later ones.

use lateframe_core::format::board::pack;
use lateframe_core::format::{FrameRef, Mode, Outcome, Record};
use rustc_hash::{FxHashMap, FxHashSet};

use super::recording::Recording;

/// Times are ticks.
#[derive(Default)]
pub(super) struct Overlap {
    /// By the sequence number of the chunk that has the frame's end.
    pub(super) missing_begins: FxHashMap<u32, (FrameRef, u64)>,
    /// The begins and ends of frames that are only in the statistics.
    pub(super) strays: FxHashSet<(FrameRef, u64)>,
}

impl Overlap {
    pub(super) fn of(recording: &Recording) -> Self {
        let (mut found, mut open) = (Self::default(), FxHashMap::default());
        if recording.header.mode() != Mode::WORST {
            return found;
        }
        for (&sequence, chunk) in &recording.chunks {
            for (ticks, record) in recording.events(chunk) {
                match record {
                    Record::FrameBegin { frame, .. } => {
                        let earlier = open.insert(frame, (ticks, sequence));
                        found
                            .strays
                            .extend(earlier.filter(|it| it.0 != ticks).map(|it| (frame, it.0)));
                    }
                    Record::FrameEnd { frame, outcome: Outcome::FINISHED, reason } => {
                        let seen = open.remove(&frame).map(|(begin, _)| begin);
                        let length = recording.header.length(reason.0);
                        let given = (length > 0).then(|| ticks.saturating_sub(length));
                        let is_seen =
                            seen.is_some_and(|it| pack(ticks.saturating_sub(it)) == pack(length));
                        if let Some(begin) = given.filter(|_| !is_seen) {
                            found.missing_begins.insert(sequence, (frame, begin));
                            found.strays.extend(seen.map(|other| (frame, other)));
                        } else if seen == Some(ticks) {
                            found.strays.insert((frame, ticks));
                        }
                    }
                    Record::FrameEnd { frame, .. } => _ = open.remove(&frame),
                    _ => {}
                }
            }
        }
        // A frame is known to be in flight only if every chunk since its begin is here.
        let newest = (0..=recording.header.sequence).rev();
        let unbroken_from = newest.take_while(|it| recording.chunks.contains_key(it)).last();
        let ended =
            open.into_iter().filter(|(_, (_, at))| unbroken_from.is_none_or(|from| *at < from));
        found.strays.extend(ended.map(|(frame, (begin, _))| (frame, begin)));
        found
    }
}
