//! When each frame began and ended: all that a second pass needs to know of the first.

use super::frames::{Frame, Outcome};
use super::lateness;
use crate::model::{FrameId, NameId, Periods, Sampling, SourceId, Tables, Time};

/// A place in [`Outlines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FrameNo(pub(crate) u32);

impl FrameNo {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Finished,
    Dropped(Option<NameId>),
    /// It was still open when it was last observed.
    Open,
    /// It has no end in the trace, and its end may have been lost.
    Unfinished,
    /// Its begin is missing, or comes after its end.
    Unmeasured,
}

#[derive(Clone, Copy)]
pub(crate) struct Outline {
    pub(crate) id: FrameId,
    /// Where the trace lacks either, the first and last that is known of the frame. An open frame
    /// ends where it was last observed.
    pub(crate) begin: Time,
    pub(crate) end: Time,
    pub(crate) ending: Ending,
    /// By its deadline.
    pub(crate) is_late: bool,
    pub(crate) is_warmup: bool,
    pub(crate) sampling: Option<Sampling>,
}

impl Outline {
    pub(crate) fn age_ns(&self) -> u64 {
        self.end.ns_since(self.begin)
    }

    pub(crate) fn is_apart(&self) -> bool {
        lateness::is_apart(self.is_warmup, self.sampling)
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
}

/// By run, id and time.
#[derive(Default)]
pub(crate) struct Outlines(Vec<Outline>);

impl std::ops::Index<FrameNo> for Outlines {
    type Output = Outline;

    #[inline]
    fn index(&self, frame: FrameNo) -> &Outline {
        &self.0[frame.index()]
    }
}

impl Outlines {
    pub(super) fn add(&mut self, frame: &Frame) -> FrameNo {
        let (lifetime, is_late) = (frame.lifetime(), frame.is_late());
        let ending = match (frame.outcome, lifetime, frame.begin) {
            (Outcome::Finished(_), Some(_), _) => Ending::Finished,
            (Outcome::Dropped(_, reason), Some(_), _) => Ending::Dropped(reason),
            (Outcome::Unfinished, Some(_), begin) if begin.is_some() || is_late => Ending::Open,
            (Outcome::Unfinished, None, Some(_)) => Ending::Unfinished,
            _ => Ending::Unmeasured,
        };
        let (begin, end) = lifetime.unwrap_or_else(|| frame.extent().into());
        let Frame { id, is_warmup, sampling, .. } = *frame;
        self.0.push(Outline { id, begin, end, ending, is_late, is_warmup, sampling });
        FrameNo(self.0.len() as u32 - 1)
    }

    /// For a sampled frame that turns out to be late by more than the profiler's cost.
    pub(super) fn mark_late(&mut self, frame: FrameNo) {
        let frame = &mut self.0[frame.index()];
        (frame.is_late, frame.sampling) = (true, Some(Sampling::SampledLate));
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (FrameNo, &Outline)> + Clone {
        (0..).map(FrameNo).zip(&self.0)
    }

    /// By timeline, and as they began.
    pub(crate) fn in_time_order(&self, tables: &Tables) -> Vec<FrameNo> {
        let mut order: Vec<_> = self.iter().map(|(no, _)| no).collect();
        order.sort_by_key(|&no| (tables.timeline_of(self[no].id.run), self[no].begin));
        order
    }

    /// The frame that had this id at `time`. `near` is where the caller's last search ended.
    #[inline]
    pub(crate) fn find(&self, id: FrameId, time: Time, near: &mut usize) -> Option<FrameNo> {
        let is_it = |at: usize| {
            self.0.get(at).is_some_and(|it| it.id == id && it.begin <= time)
                && self.0.get(at + 1).is_none_or(|next| next.id != id || next.begin > time)
        };
        *near = [*near, *near + 1].into_iter().find(|&at| is_it(at)).or_else(|| {
            let after = self.0.partition_point(|it| (it.id, it.begin) <= (id, time));
            let around = [after.wrapping_sub(1), after];
            around.into_iter().find(|&at| self.0.get(at).is_some_and(|it| it.id == id))
        })?;
        Some(FrameNo(*near as u32))
    }
}

/// Stretches of time, for each timeline.
pub(crate) struct Windows(Vec<Periods>);

impl Windows {
    pub(crate) fn new(
        all: impl IntoIterator<Item = (SourceId, Time, Time)>,
        tables: &Tables,
    ) -> Self {
        let mut each = vec![Vec::new(); tables.sources.len()];
        all.into_iter().for_each(|(timeline, from, to)| each[timeline.index()].push((from, to)));
        Self(each.into_iter().map(Periods::from_iter).collect())
    }

    #[inline]
    pub(crate) fn on(&self, timeline: SourceId) -> &Periods {
        &self.0[timeline.index()]
    }

    pub(crate) fn touches(&self, frame: &Outline, tables: &Tables) -> bool {
        self.on(tables.timeline_of(frame.id.run)).touches(frame.begin, frame.end)
    }
}
