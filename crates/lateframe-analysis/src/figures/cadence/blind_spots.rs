//! Where a trace lacks frames that the program did begin, so that a long interval is no hole.

use crate::frames::{Arrival, has_unplaced_losses};
use crate::model::{Health, LossCounts, Periods, RunId, SourceId, Tables, Time};

#[derive(Clone, Default)]
struct Timeline {
    /// When threads lost events, before a ring is whole, and where frames are left out.
    losses: Periods,
    has_unplaced_losses: bool,
    /// The trace has the end of only the last pause in each recording.
    pause_ends: Periods,
    /// Any interval that began before this may hold a pause.
    pauses_until: Option<Time>,
}

/// By timeline, since any of its sources may begin a run's frames.
pub(super) struct BlindSpots(Vec<Timeline>);

impl BlindSpots {
    pub(super) fn new(health: &Health, tables: &Tables) -> Self {
        let mut all = vec![Timeline::default(); tables.sources.len()];
        for (id, counts) in tables.source_ids().zip(&health.by_source) {
            all[tables[id].timeline.index()].add(id, counts, tables);
        }
        Self(all)
    }

    /// `None` where frames are known to be lacking between the two, or the recording to have paused.
    #[inline]
    pub(super) fn may_hide_frames(
        &self,
        run: RunId,
        last: &Arrival,
        next: &Arrival,
        tables: &Tables,
    ) -> Option<bool> {
        let (own, from, to) = (&self.0[tables.timeline_of(run).index()], last.begin, next.woke);
        let has_room = !is_next_id(last, next);
        let is_blind = own.pause_ends.touches(from, to) || has_room && own.losses.touches(from, to);
        (!is_blind).then(|| has_room && own.has_unplaced_losses || Some(from) < own.pauses_until)
    }
}

impl Timeline {
    fn add(&mut self, id: SourceId, counts: &LossCounts, tables: &Tables) {
        let source = &tables[id];
        let on_threads = source.losses.iter().filter(|it| tables[it.track].thread.is_some());
        let ring = (source.whole_from > Time::MIN).then_some((Time::MIN, source.whole_from + -1));
        let left_out = source.left_out.iter().map(|&begin| (begin, begin));
        let losses = on_threads.map(|it| (it.from, it.to)).chain(ring).chain(left_out);
        self.losses = self.losses.iter().chain(losses).collect();
        self.has_unplaced_losses |= has_unplaced_losses(id, counts, tables);
        let end = source.paused_until.map(|it| (it, it));
        self.pause_ends = self.pause_ends.iter().chain(end).collect();
        let until = source.paused_until.unwrap_or(Time::MAX);
        let is_placed = counts.pauses == 0 || counts.pauses == 1 && until < Time::MAX;
        self.pauses_until = self.pauses_until.max((!is_placed).then_some(until));
    }
}

/// A frame that was lost or discarded between two such frames would have needed an id.
fn is_next_id(last: &Arrival, next: &Arrival) -> bool {
    next.id.wrapping_sub(last.id) == 1
}

/// Whether no frame between the two was discarded on purpose.
#[inline]
pub(super) fn is_kept(run: RunId, last: &Arrival, next: &Arrival, tables: &Tables) -> bool {
    let kept = &tables.source_of(run).kept;
    kept.as_ref().is_none_or(|kept| is_next_id(last, next) || kept.covers(last.begin, next.begin))
}
