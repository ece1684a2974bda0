//! Takes each change that is tried across the cuts of a long busy period.
//!
//! A change in one window leaves each track free somewhat earlier. The next window tries the same
//! change with those tracks' earlier work shortened by as much.

use rustc_hash::FxHashMap;

use crate::graph::{ActivityId, Graph, QueueId, Slot};
use crate::model::{Class, NameId, TrackId};
use crate::replay::{Edit, Replay};
use crate::window::{Form, FrameNo};

/// Names a change from one window to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Change {
    /// One candidate, by the number of its frame.
    One(u64, Class),
    Class(Class),
    /// All the candidates of one round.
    All(usize),
    Sampling,
    Workers(NameId),
}

/// How much earlier each track is free.
pub(super) type Carry = FxHashMap<Change, Vec<(TrackId, i64)>>;

pub(super) struct Trials<'a> {
    pub(super) replay: Replay<'a>,
    /// The activity that stands for each track's earlier work, and its last before the cut.
    earlier: FxHashMap<TrackId, ActivityId>,
    lasts: FxHashMap<TrackId, ActivityId>,
    /// The next window goes on from this one.
    is_cut: bool,
    pub(super) before: Carry,
    pub(super) after: Carry,
}

impl<'a> Trials<'a> {
    pub(super) fn new(graph: &'a Graph<'a>, before: Carry) -> Self {
        let (window, mut earlier, mut lasts) =
            (&graph.window, FxHashMap::default(), FxHashMap::default());
        for turn in graph.worker_turns.iter().flatten().map(|&turn| &graph.turns[turn]) {
            let (job, cut) = (&window[turn.job], window.cut.unwrap_or(0));
            if job.form == Form::Earlier {
                earlier.insert(job.track, turn.last);
            }
            if job.frame.map_or(job.form == Form::Earlier, |frame| frame < cut) {
                lasts.insert(job.track, turn.last);
            }
        }
        Self {
            replay: Replay::new(graph),
            earlier,
            lasts,
            is_cut: window.cut.is_some(),
            before,
            after: Carry::default(),
        }
    }

    /// Returns the frames that end earlier, and by how much.
    pub(super) fn run(
        &mut self,
        change: Change,
        mut edits: Vec<Edit>,
        more_workers: &[(QueueId, usize)],
    ) -> Vec<(FrameNo, i64)> {
        let carried = self.before.get(&change).map_or(&[][..], Vec::as_slice);
        edits.extend(carried.iter().filter_map(|&(track, ns)| {
            Some(Edit { slot: Slot::Work(*self.earlier.get(&track)?), ns })
        }));
        let gains = self.replay.try_out(&edits, more_workers);
        let own = self
            .lasts
            .iter()
            .filter(|_| self.is_cut)
            .map(|(&track, &last)| (track, self.replay.gain_ns(last)));
        let untouched =
            carried.iter().copied().filter(|it| self.is_cut && !self.lasts.contains_key(&it.0));
        let shifts: Vec<_> = own.chain(untouched).filter(|it| it.1 > 0).collect();
        if !shifts.is_empty() {
            self.after.insert(change, shifts);
        }
        gains
    }
}
