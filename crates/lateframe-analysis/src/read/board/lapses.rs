//! Finds the frames whose times cannot be trusted, because the clock stood still or was reset.

use itertools::Itertools;
use lateframe_core::format::notes::TaskEvent;
use lateframe_core::format::{FrameRef, Mode, Outcome, Record};
use rustc_hash::{FxHashMap, FxHashSet};

use super::notes::Note;
use super::recording::Recording;
use crate::model::units::{count, tally_warnings};

/// A frame can take no tick by chance only on a clock slower than this, if most take under `FEW_TICKS`.
const FAST_HERTZ: u32 = 1_000_000;
const FEW_TICKS: u64 = 4;

/// What has to be known before a recording's first event is converted. Frames have their begin's ticks.
#[derive(Default)]
pub(super) struct Lapses {
    /// The frames that took no tick.
    pub(super) still: FxHashSet<(FrameRef, u64)>,
    /// Those that were in flight then, or when the clock was reset.
    pub(super) doubtful: FxHashSet<(FrameRef, u64)>,
    resets: u64,
    /// Any note says who has the core, and any says that a task waits or is ready.
    pub(super) has_switches: bool,
    pub(super) has_waits: bool,
}

impl Lapses {
    pub(super) fn of(recording: &Recording) -> Self {
        let (mut found, mut open) = (Self::default(), FxHashMap::default());
        // For each frame, its begin and end. For each lapse, its ticks.
        let (mut frames, mut resets) = (Vec::new(), Vec::new());
        for chunk in recording.chunks.values() {
            found.has_switches |= chunk.header.task != 0;
            for (ticks, record) in recording.events(chunk) {
                match (Note::of(&record, &recording.header), record) {
                    (Some(Note::Lapse), _) => resets.push(ticks),
                    (Some(Note::Event(TaskEvent::Deleted)), _) => {}
                    (Some(Note::Ready(..) | Note::Event(_)), _) => found.has_waits = true,
                    (Some(_), _) => found.has_switches = true,
                    (None, Record::FrameBegin { frame, .. }) => _ = open.insert(frame, ticks),
                    (None, Record::FrameEnd { frame, outcome, .. }) => {
                        let times = open.remove(&frame).map(|begin| (begin, ticks));
                        frames.extend(times.map(|it| (frame, it, outcome == Outcome::FINISHED)));
                    }
                    _ => {}
                }
            }
        }
        let lengths = || {
            frames.iter().filter(|it| it.2).map(|(_, (begin, end), _)| end.saturating_sub(*begin))
        };
        // With worst frames, the board itself leaves out those that took no tick.
        let can_tell = recording.header.mode() != Mode::WORST
            && (recording.header.hertz >= FAST_HERTZ
                || lengths().sorted_unstable().nth(lengths().count() / 2) >= Some(FEW_TICKS));
        let still =
            frames.iter().filter(|(_, (begin, end), is_finished)| begin == end && *is_finished);
        found.still = still.filter(|_| can_tell).map(|it| (it.0, it.1.0)).collect();
        found.resets = resets.len() as u64;

        let stops: Vec<_> = found.still.iter().map(|it| it.1).sorted_unstable().collect();
        resets.sort_unstable();
        let first_after =
            |times: &[u64], time| times.get(times.partition_point(|&it| it <= time)).copied();
        let unended = open.into_iter().map(|(frame, begin)| (frame, (begin, u64::MAX), false));
        let is_doubtful = |&(_, (begin, end), _): &(FrameRef, (u64, u64), bool)| {
            first_after(&resets, begin).is_some_and(|it| it <= end)
                || first_after(&stops, begin).is_some_and(|it| it < end)
        };
        found.doubtful = frames
            .into_iter()
            .chain(unended)
            .filter(is_doubtful)
            .map(|it| (it.0, it.1.0))
            .collect();
        found
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let resets = (self.resets > 0).then(|| {
            format!(
                "the counter made {} past zero, far longer than any before, and more likely a reset than time that passed; only the time since the reset is counted, and the spans that were open are left out; call clock_changed after a reset",
                count(self.resets, "step")
            )
        });
        resets.into_iter().chain(tally_warnings([
            (
                self.still.len() as u64,
                "frame",
                "left out, having taken no tick; check that the clock's timer runs in every power state",
            ),
            (self.doubtful.len() as u64, "frame", "left out, being in flight when the clock was reset or stood still"),
        ]))
    }
}
