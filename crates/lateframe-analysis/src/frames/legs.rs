//! The one rule for how a frame's milestones cut it into legs, and which of those are late.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::model::{LegKind, NameId, Run, Time, TrackId};

/// A milestone that a frame reached.
#[derive(Clone, Copy)]
pub(crate) struct Reached {
    pub(crate) time: Time,
    pub(crate) name: NameId,
    pub(crate) track: TrackId,
}

/// A frame's time up to one milestone, from the last of that name or else from its begin.
#[derive(Clone, Copy)]
pub(crate) struct Leg {
    pub(crate) name: NameId,
    /// How many of that name came before.
    pub(crate) index: u32,
    pub(crate) from: Time,
    pub(crate) to: Time,
    /// Otherwise the frame was given up on the way, or is still waiting.
    pub(crate) is_reached: bool,
    pub(crate) deadline_ns: Option<u64>,
}

impl Leg {
    pub(crate) fn kind(&self) -> LegKind {
        if self.index == 0 { LegKind::First } else { LegKind::Gap }
    }

    pub(crate) fn ns(&self) -> u64 {
        self.to.ns_since(self.from)
    }

    /// 0 where it is on time.
    pub(crate) fn over_ns(&self) -> u64 {
        self.deadline_ns.map_or(0, |ns| self.ns().saturating_sub(ns))
    }
}

/// Visits the legs of each name in order. `unfinished` is where a frame that did not finish was last
/// seen: until then it was waiting for the next of each milestone that it has had or its run expects.
#[inline]
pub(crate) fn for_each_leg(
    run: &Run,
    (begin, unfinished): (Time, Option<Time>),
    milestones: &[Reached],
    mut visit: impl FnMut(Leg),
) {
    if milestones.is_empty() && run.milestones.is_empty() {
        return;
    }
    let first = |name| {
        let deadlines_ns = run.milestone(name).map_or([None; 3], |it| it.deadlines_ns);
        (0, begin, deadlines_ns)
    };
    let mut next: IndexMap<_, _, FxBuildHasher> =
        run.milestones.iter().map(|it| (it.name, first(it.name))).collect();
    let leg = |name, (index, from, deadlines_ns): (u32, Time, [Option<u64>; 3]), to, is_reached| {
        Leg { name, index, from, to, is_reached, deadline_ns: deadlines_ns[usize::from(index > 0)] }
    };
    for &Reached { time, name, .. } in milestones {
        let own = next.entry(name).or_insert_with(|| first(name));
        visit(leg(name, *own, time, true));
        (own.0, own.1) = (own.0.saturating_add(1), time);
    }
    for (name, own) in next {
        unfinished.inspect(|&until| visit(leg(name, own, until, false)));
    }
}
