//! When each frame began and ended: all that the second pass needs to know from the first.

use serde::{Deserialize, Serialize};

use super::frame::{Frame, Outcome, is_apart};
use super::legs::Reached;
use super::order::StageOrder;
use super::paradox::Paradox;
use crate::Error;
use crate::model::{FrameId, FrameStep, NameId, Sampling, Tables, Time, TrackId};
use crate::spill::{Sorted, Sorter, items};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub(crate) enum Ending {
    Finished,
    Dropped(Option<NameId>),
    Cancelled,
    /// It was still open when it was last observed.
    Open,
    /// It has no end in the trace, and its end may have been lost.
    Unfinished,
    /// Its begin is missing, or comes after its end.
    Unmeasured,
}

impl Ending {
    /// Whether the frame was still waiting for something when it was last seen.
    pub(crate) fn is_waiting(self) -> bool {
        matches!(self, Self::Dropped(_) | Self::Cancelled | Self::Open)
    }
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct FrameSummary {
    pub(crate) id: FrameId,
    /// Where the trace lacks either, the first and last that is known of the frame. An open frame
    /// ends where it was last observed.
    pub(crate) begin: Time,
    pub(crate) end: Time,
    /// The first and last time at which anything of it was recorded, which may lie outside those.
    pub(crate) first: Time,
    pub(crate) last: Time,
    /// How long after its begin that was recorded. 0 for a frame that was recorded after its end.
    pub(crate) lag_ns: u64,
    /// The one that began it, where the format says.
    pub(crate) track: Option<TrackId>,
    pub(crate) ending: Ending,
    /// By a deadline.
    pub(crate) is_late: bool,
    /// Where it has a deadline of its own: that, or 0 for none.
    pub(crate) own_deadline_ns: Option<u64>,
    /// The most by which it missed a milestone's deadline, or 0.
    pub(crate) missed_ns: u64,
    pub(crate) has_milestones: bool,
    /// Its begin is when it was due, so its stages may come before that.
    pub(crate) is_scheduled: bool,
    pub(crate) is_warmup: bool,
    /// Its id was begun before in the same run.
    pub(crate) is_repeat: bool,
    /// Another frame had its id while it was in flight.
    pub(crate) shares_id: bool,
    pub(crate) sampling: Option<Sampling>,
    pub(crate) paradox: Option<Paradox>,
}

impl FrameSummary {
    pub(crate) fn of(frame: &Frame, tables: &Tables) -> Self {
        let (lifetime, is_late) = (frame.lifetime(), frame.is_late());
        let ending = match (frame.outcome, lifetime, frame.begin) {
            (Outcome::Finished(_), Some(_), _) => Ending::Finished,
            (Outcome::Dropped(_, reason), Some(_), _) => Ending::Dropped(reason),
            (Outcome::Cancelled(_), Some(_), _) => Ending::Cancelled,
            (Outcome::Unfinished, Some(_), begin) if begin.is_some() || is_late => Ending::Open,
            (Outcome::Unfinished, None, Some(_)) => Ending::Unfinished,
            _ => Ending::Unmeasured,
        };
        let [first, last] = frame.time_range();
        let (begin, end) =
            lifetime.unwrap_or((frame.begin.map_or(first, |it| it.min(first)), last));
        let has_own_deadline = frame.deadline_ns != tables[frame.id.run].deadline_ns;
        let Frame { id, is_warmup, is_repeat, shares_id, sampling, .. } = *frame;
        let last = last.max(end);
        let recorded = frame.events.iter().find(|it| matches!(it.step, FrameStep::Begin { .. }));
        Self {
            id,
            begin,
            end,
            first,
            last,
            lag_ns: recorded.filter(|it| it.time <= end).map_or(0, |it| it.time.ns_since(begin)),
            track: frame.first_track(),
            ending,
            is_late,
            own_deadline_ns: has_own_deadline.then(|| frame.deadline_ns.unwrap_or(0)),
            missed_ns: frame.missed_ns,
            has_milestones: !frame.milestones.is_empty(),
            is_scheduled: frame.events.iter().any(|it| matches!(it.step, FrameStep::Due(_))),
            is_warmup,
            is_repeat,
            shares_id,
            sampling,
            paradox: frame.paradox,
        }
    }

    /// A frame with these times and milestones, and no stages.
    pub(crate) fn to_frame<'a>(
        self,
        milestones: &'a [Reached],
        order: &'a StageOrder,
        tables: &Tables,
    ) -> Frame<'a> {
        let Self { id, begin, end, ending, is_warmup, is_repeat, shares_id, sampling, .. } = self;
        let mut frame = Frame {
            id,
            begin: (ending != Ending::Unmeasured).then_some(begin),
            outcome: match ending {
                Ending::Finished | Ending::Unmeasured => Outcome::Finished(end),
                Ending::Dropped(reason) => Outcome::Dropped(end, reason),
                Ending::Cancelled => Outcome::Cancelled(end),
                Ending::Open | Ending::Unfinished => Outcome::Unfinished,
            },
            open_until: (ending == Ending::Open).then_some(end),
            deadline_ns: self.deadline_ns(tables),
            has_deadline: false,
            missed_ns: 0,
            is_warmup,
            sampling,
            is_repeat,
            shares_id,
            visits: &[],
            open_stages: &[],
            events: &[],
            milestones,
            stray_milestones: &[],
            attributes: &[],
            device_work: &[],
            paradox: self.paradox,
            order,
        };
        frame.judge_milestones(tables);
        frame
    }

    pub(crate) fn deadline_ns(&self, tables: &Tables) -> Option<u64> {
        self.own_deadline_ns
            .map_or(tables[self.id.run].deadline_ns, |ns| Some(ns).filter(|&ns| ns > 0))
    }

    /// By how much it outlasted its deadline, whatever its milestones did.
    pub(crate) fn over_own_ns(&self, tables: &Tables) -> u64 {
        self.deadline_ns(tables).map_or(0, |ns| self.age_ns().saturating_sub(ns))
    }

    pub(crate) fn is_chosen(&self, tables: &Tables) -> bool {
        tables.is_chosen(self.id, self.first)
    }

    pub(crate) fn age_ns(&self) -> u64 {
        self.end.ns_since(self.begin)
    }

    pub(crate) fn is_apart(&self) -> bool {
        is_apart(self.is_warmup, self.sampling)
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.sampling.is_some_and(Sampling::is_sampled)
    }

    pub(crate) fn is_held_up(&self) -> bool {
        self.sampling == Some(Sampling::HeldUp) && !self.is_warmup
    }

    /// `None` unless it counts towards its run's latency.
    pub(crate) fn latency_ns(&self) -> Option<u64> {
        (self.ending == Ending::Finished && !self.is_apart() || self.is_late).then(|| self.age_ns())
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        matches!(self.ending, Ending::Open | Ending::Unfinished)
    }

    pub(crate) fn is_dropped(&self) -> bool {
        matches!(self.ending, Ending::Dropped(_)) && !self.is_apart()
    }

    /// How fit it is to show what is typical, from 0 to 3. A finished frame that met its deadline is best.
    pub(crate) fn fitness(&self) -> usize {
        match self.ending {
            Ending::Finished if self.is_apart() => 1,
            Ending::Finished => 3 - usize::from(self.is_late),
            _ => 0,
        }
    }

    /// Whether all that happened during it was kept.
    pub(crate) fn is_kept(&self, tables: &Tables) -> bool {
        let kept = &tables.source_of(self.id.run).kept;
        kept.as_ref().is_none_or(|kept| kept.covers(self.begin, self.end))
    }

    /// A sifting decides for good which of the frames before it a profiler excuses, since it may
    /// discard the frames that the verdict rests on.
    pub(crate) fn is_settled(&self, tables: &Tables) -> bool {
        let source = tables.source_of(self.id.run);
        source.is_sifted() && source.covered.is_none_or(|(_, last)| self.end <= last)
    }

    /// With `by` added to each of its times.
    fn moved(self, by: i64) -> Self {
        let [begin, end, first, last] =
            [self.begin, self.end, self.first, self.last].map(|it| it.wrapping_add(by));
        Self { begin, end, first, last, ..self }
    }
}

#[derive(Default)]
pub(crate) struct SummaryLog(Sorter);

impl SummaryLog {
    pub(crate) fn add(&mut self, frame: FrameSummary, tables: &Tables) {
        self.0.select((tables.timeline_of(frame.id.run).0, frame.begin.sort_key()));
        self.0.push(&frame.moved(frame.begin.0.wrapping_neg()));
    }

    pub(crate) fn finish(self) -> Result<Summaries, Error> {
        self.0.finish().map(Summaries)
    }
}

/// Those of all frames. They take about 20 bytes each, on disk where they are many.
pub(crate) struct Summaries(Sorted);

impl Summaries {
    /// By timeline, and as they began.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(FrameSummary)) -> Result<(), Error> {
        self.0.for_each(|(_, begin), group| {
            let begin = Time::from_sort_key(begin);
            items::<FrameSummary>(group).for_each(|frame| visit(frame.moved(begin.0)));
            Ok(true)
        })
    }
}

/// Finds frames by id and time. A frame's number is its place in the list that the table was made from.
#[derive(Default)]
pub(crate) struct FrameTable(Vec<(FrameId, Time, usize)>);

impl FrameTable {
    pub(crate) fn new<'a>(frames: impl Iterator<Item = &'a FrameSummary>) -> Self {
        let mut all: Vec<_> = frames.zip(0..).map(|(it, at)| (it.id, it.begin, at)).collect();
        all.sort();
        Self(all)
    }

    /// The frame that had this id at `time`. `near` is where the caller's last search ended.
    #[inline]
    pub(crate) fn find(&self, id: FrameId, time: Time, near: &mut usize) -> Option<usize> {
        let is_it = |at: usize| {
            self.0.get(at).is_some_and(|it| it.0 == id && it.1 <= time)
                && self.0.get(at + 1).is_none_or(|next| next.0 != id || next.1 > time)
        };
        *near = [*near, *near + 1].into_iter().find(|&at| is_it(at)).or_else(|| {
            let after = self.0.partition_point(|it| (it.0, it.1) <= (id, time));
            let around = [after.wrapping_sub(1), after];
            around.into_iter().find(|&at| self.0.get(at).is_some_and(|it| it.0 == id))
        })?;
        Some(self.0[*near].2)
    }
}
