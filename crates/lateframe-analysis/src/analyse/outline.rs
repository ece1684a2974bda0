//! When each frame began and ended: all that a second pass needs to know of the first.

use super::frames::{Frame, Outcome};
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
    Unfinished,
    /// Its begin is missing, or comes after its end.
    Unmeasured,
}

#[derive(Clone, Copy)]
pub(crate) struct Outline {
    pub(crate) id: FrameId,
    /// Where the trace lacks either, the first and last that is known of the frame.
    pub(crate) begin: Time,
    pub(crate) end: Time,
    pub(crate) ending: Ending,
    pub(crate) is_warmup: bool,
    pub(crate) sampling: Option<Sampling>,
}

impl Outline {
    pub(crate) fn age_ns(&self) -> u64 {
        self.end.ns_since(self.begin)
    }

    pub(crate) fn is_apart(&self) -> bool {
        self.is_warmup || self.sampling.is_some()
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.sampling == Some(Sampling::Sampled)
    }

    pub(crate) fn is_held_up(&self) -> bool {
        self.sampling == Some(Sampling::HeldUp) && !self.is_warmup
    }

    /// `None` unless it counts towards its run's latency.
    pub(crate) fn latency_ns(&self) -> Option<u64> {
        (self.ending == Ending::Finished && !self.is_apart()).then(|| self.age_ns())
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
    pub(super) fn add(&mut self, frame: &Frame) {
        let (ending, [begin, end]) = match (frame.begin, frame.outcome) {
            (Some(begin), Outcome::Finished(end)) if begin <= end => {
                (Ending::Finished, [begin, end])
            }
            (Some(begin), Outcome::Dropped(end, reason)) if begin <= end => {
                (Ending::Dropped(reason), [begin, end])
            }
            (Some(_), Outcome::Unfinished) => (Ending::Unfinished, frame.extent()),
            _ => (Ending::Unmeasured, frame.extent()),
        };
        let Frame { id, is_warmup, sampling, .. } = *frame;
        self.0.push(Outline { id, begin, end, ending, is_warmup, sampling });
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
