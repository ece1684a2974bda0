//! Counts each frame and each leg once, although a monitor reads it again for as long as it holds it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Ended, Legs, RunUpdate};
use crate::figures::FrameListener;
use crate::frames::{Ending, Frame, FrameSummary};
use crate::model::{LegKind, NameId, Tables, Time};

/// A hash of its run's name, its id, and the time of its first event. Numbers in the tables do not last.
pub(super) type Key = (u64, u64, Time);

/// What has been said of a frame in earlier updates.
#[derive(Clone, Copy)]
pub(super) struct Said {
    pub(super) is_late: bool,
    pub(super) is_final: bool,
    /// Its age when it was last reported as late.
    pub(super) age_ns: u64,
    /// Its legs and its stages' time have been counted up to here.
    until: Time,
}

/// A frame whose processes have all been gone for this long is not waiting for another to take it up.
const ORPHAN_NS: u64 = 3_000_000_000;

const NOTHING: Said = Said { is_late: false, is_final: false, age_ns: 0, until: Time::MIN };

/// A frame of which the last word had not been said.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    /// With this update's own counts, but for whether it is late.
    pub(super) said: Said,
    /// It has reached a milestone late, and it is waiting for one past the deadline.
    pub(super) has_late_leg: bool,
    pub(super) awaits_late_leg: bool,
    pub(super) open_stage: Option<NameId>,
    pub(super) last_event: Time,
}

#[derive(Default)]
struct RunCounts {
    ended: Vec<Ended>,
    drops: Vec<Option<NameId>>,
    legs: IndexMap<(NameId, LegKind), Legs, FxBuildHasher>,
    visits: IndexMap<NameId, Vec<(Time, Time)>, FxBuildHasher>,
}

/// For a board: a time that tells a frame from others with its id, and is the same in every update.
pub(super) type OwnBegin<'a> = &'a (dyn Fn(&FrameSummary) -> Time + 'a);

pub(super) struct Counter<'a> {
    tables: &'a Tables,
    before: &'a FxHashMap<Key, Said>,
    /// Frames that ended up to the first are not counted, and those that end after the second not yet.
    times: (Time, Time),
    own_begin: Option<OwnBegin<'a>>,
    hashes: Vec<u64>,
    runs: Vec<RunCounts>,
    remnants: FxHashSet<Key>,
    pub(super) pending: FxHashMap<Key, Pending>,
}

pub(super) fn reference_ns(time: Time) -> u64 {
    time.0.max(0) as u64
}

fn most_at_once(mut periods: Vec<(Time, Time)>) -> usize {
    periods.sort_unstable();
    let mut ends = BinaryHeap::new();
    for (from, to) in periods {
        ends.peek().is_some_and(|&Reverse(end)| end <= from).then(|| ends.pop());
        ends.push(Reverse(to));
    }
    ends.len()
}

impl<'a> Counter<'a> {
    pub(super) fn new(
        tables: &'a Tables,
        before: &'a FxHashMap<Key, Said>,
        times: (Time, Time),
    ) -> Self {
        let hashes = tables.runs.iter().map(|run| FxBuildHasher.hash_one(&run.name)).collect();
        Self {
            tables,
            before,
            times,
            own_begin: None,
            hashes,
            runs: Vec::new(),
            remnants: FxHashSet::default(),
            pending: FxHashMap::default(),
        }
    }

    pub(super) fn of_board(self, own_begin: OwnBegin<'a>) -> Self {
        Self { own_begin: Some(own_begin), ..self }
    }

    pub(super) fn horizon(&self) -> Time {
        self.times.1
    }

    pub(super) fn key(&self, frame: &FrameSummary) -> Key {
        let time = self.own_begin.map_or(frame.first, |own_begin| own_begin(frame));
        (self.hashes[frame.id.run.index()], frame.id.id, time)
    }

    /// All that has now been said of it, for the next update.
    pub(super) fn said(&self, frame: &FrameSummary) -> Option<(Key, Said)> {
        let key = self.key(frame);
        let said = self.pending.get(&key).map_or(Said { is_final: true, ..NOTHING }, |it| it.said);
        (!self.remnants.contains(&key)).then_some((key, said))
    }

    pub(super) fn count_end(&mut self, frame: &FrameSummary) {
        let outcome = match frame.ending {
            _ if frame.is_warmup => "warmup",
            _ if frame.is_apart() => "sampled",
            Ending::Finished => "finished",
            Ending::Dropped(_) => "dropped",
            Ending::Cancelled => "cancelled",
            Ending::Open | Ending::Unfinished => "unfinished",
            Ending::Unmeasured => "unmeasured",
        };
        let run = &mut self.runs[frame.id.run.index()];
        run.ended.push(Ended {
            at_ns: reference_ns(frame.last),
            latency_ns: frame.latency_ns(),
            outcome,
        });
        if let (Ending::Dropped(reason), true) = (frame.ending, frame.is_dropped()) {
            run.drops.push(reason);
        }
    }

    pub(super) fn finish(self) -> IndexMap<String, RunUpdate> {
        let (tables, mut all) = (self.tables, IndexMap::<String, RunUpdate>::new());
        for (run, mut own) in tables.runs.iter().zip(self.runs).filter(|it| it.0.legs_of.is_none())
        {
            let sum = all.entry(run.name.clone()).or_default();
            sum.deadline_ns = run.deadline_ns.or(sum.deadline_ns);
            sum.has_deadline |= run.deadline_ns.is_some() || run.has_milestone_deadline();
            sum.ended.append(&mut own.ended);
            sum.drops
                .extend(own.drops.iter().map(|it| it.map_or("", |name| &tables[name]).to_owned()));
            for ((name, kind), mut legs) in own.legs {
                let sum = sum.legs.entry((tables[name].into(), kind.word())).or_default();
                (sum.deadline_ns, sum.late) = (legs.deadline_ns, sum.late + legs.late);
                sum.times_ns.append(&mut legs.times_ns);
            }
            for (name, visits) in own.visits {
                let (sum, ns) = (
                    sum.stages.entry(tables[name].into()).or_default(),
                    visits.iter().map(|it| it.1.ns_since(it.0)),
                );
                *sum = (ns.fold(sum.0, u64::saturating_add), sum.1 + most_at_once(visits));
            }
        }
        all
    }
}

impl FrameListener for Counter<'_> {
    fn start(&mut self) {
        self.runs = self.tables.runs.iter().map(|_| RunCounts::default()).collect();
        self.pending.clear();
    }

    fn frame(&mut self, frame: &Frame, summary: &FrameSummary) {
        let (key, (counted_until, horizon)) = (self.key(summary), self.times);
        let ended_by = |time: Time| !summary.is_unfinished() && summary.last <= time;
        let before = self.before.get(&key).copied();
        // It is of a frame that has been counted, or of one whose begin is yet to be recorded.
        let is_cut_off = self.own_begin.is_some() && frame.begin.is_none();
        if is_cut_off || before.is_none() && frame.is_remnant(self.tables) {
            self.remnants.insert(key);
            return;
        }
        let before = before.unwrap_or(NOTHING);
        if before.is_final || ended_by(counted_until) {
            return;
        }
        let is_orphan = summary.ending == Ending::Open && horizon.ns_since(summary.end) > ORPHAN_NS;
        let (is_final, since) = (
            ended_by(horizon) || is_orphan || horizon == Time::MAX,
            before.until.max(counted_until),
        );
        let (run, mut has_late_leg, mut awaits_late_leg) =
            (&mut self.runs[frame.id.run.index()], false, false);
        frame.for_each_leg(self.tables, |leg| {
            let is_over = is_final || leg.is_reached && leg.to <= horizon;
            has_late_leg |= is_over && leg.over_ns() > 0;
            awaits_late_leg |= !leg.is_reached && leg.over_ns() > 0;
            let is_new = !leg.is_reached || leg.to > since;
            if is_over && is_new && leg.is_measured() && !frame.is_apart() {
                let legs = run.legs.entry((leg.name, leg.kind())).or_default();
                (legs.deadline_ns, legs.late) =
                    (leg.deadline_ns, legs.late + u64::from(leg.over_ns() > 0));
                legs.times_ns.push((reference_ns(leg.to), leg.ns()));
            }
        });
        for visit in frame.visits.iter().chain(frame.open_stages).filter(|it| it.is_first) {
            let (from, to) =
                (visit.start.max(since), if is_final { visit.end } else { visit.end.min(horizon) });
            (from < to).then(|| run.visits.entry(visit.name).or_default().push((from, to)));
        }
        is_final.then(|| self.count_end(summary));
        let pending = Pending {
            said: Said { is_final, until: horizon, ..before },
            has_late_leg,
            awaits_late_leg,
            open_stage: frame.open_stages.last().map(|it| it.name),
            last_event: if is_final { summary.last } else { frame.time_range()[1] },
        };
        self.pending.insert(key, pending);
    }
}
