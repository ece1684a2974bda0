//! One frame with its stages, and whether it is late. Every figure and answer takes its verdict from here.
//!
//! A frame is late if it outlasts its deadline or that of a milestone, however it then ends.

use rustc_hash::FxHashMap;

use super::legs::{Leg, Reached, for_each_leg};
use super::observation::Observation;
use super::order::StageOrder;
use super::paradox::Paradox;
use super::time_ranges::covered_ns;
use super::wait::wait_start;
use crate::model::{
    Attribute, DomainId, FrameEvent, FrameId, FrameStep, NameId, Sampling, Tables, Time, TrackId,
};

/// A stage is taken to follow only this many of those before it.
const EARLIER_STAGES: usize = 32;

/// For each stage, a track of each process that has run it.
type Servers = FxHashMap<NameId, Vec<TrackId>>;

/// One stage's work on one frame.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) name: NameId,
    pub(crate) domain: DomainId,
    pub(crate) track: TrackId,
    /// Whether it is inside another stage of its frame.
    pub(crate) is_inner: bool,
    /// How many frames it served, and whether this is the first of them.
    pub(crate) batch_size: u32,
    pub(crate) is_first: bool,
    /// For how long its track had run no stage.
    pub(crate) idle_ns: u64,
}

/// A kernel that a frame launched.
#[derive(Clone, Copy)]
pub(super) struct DeviceWork {
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) name: NameId,
    /// How long it had been running at its launch. It is 0 for one that was recorded after its end.
    pub(super) lead_ns: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Finished(Time),
    Dropped(Time, Option<NameId>),
    Cancelled(Time),
    Unfinished,
}

impl Outcome {
    pub(super) fn time(self) -> Option<Time> {
        match self {
            Self::Finished(time) | Self::Dropped(time, _) | Self::Cancelled(time) => Some(time),
            Self::Unfinished => None,
        }
    }
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Finished(_) => "finished",
            Self::Dropped(..) => "dropped",
            Self::Cancelled(_) => "cancelled",
            Self::Unfinished => "unfinished",
        }
    }
}

pub(crate) struct Frame<'a> {
    pub(crate) id: FrameId,
    /// `None` where it is not in the trace.
    pub(crate) begin: Option<Time>,
    pub(crate) outcome: Outcome,
    /// Until when an unfinished frame is known to have been open. `None` if its end may be lost.
    pub(crate) open_until: Option<Time>,
    /// Its own, or else its run's.
    pub(crate) deadline_ns: Option<u64>,
    /// It has that deadline, or one for a milestone.
    pub(crate) has_deadline: bool,
    /// The most by which it missed a milestone's deadline, or 0.
    pub(crate) missed_ns: u64,
    pub(crate) is_warmup: bool,
    pub(crate) sampling: Option<Sampling>,
    /// Its id was begun before in the same run.
    pub(crate) is_repeat: bool,
    /// Another frame had its id while it was in flight.
    pub(crate) shares_id: bool,
    /// By start.
    pub(crate) visits: &'a [Visit],
    /// By start. Each ends where it was last seen open.
    pub(crate) open_stages: &'a [Visit],
    pub(crate) events: &'a [FrameEvent],
    /// In order, up to its end. Then those that came after it.
    pub(crate) milestones: &'a [Reached],
    pub(crate) stray_milestones: &'a [Reached],
    /// The last value of each.
    pub(crate) attributes: &'a [Attribute],
    /// By end.
    pub(super) device_work: &'a [DeviceWork],
    pub(crate) paradox: Option<Paradox>,
    pub(super) order: &'a StageOrder,
}

/// How long a frame waited for a stage.
pub(crate) struct Wait {
    pub(crate) ns: u64,
    /// The program said when the frame was ready, so the wait is not inferred.
    pub(crate) is_recorded: bool,
    pub(crate) resource: Option<NameId>,
}

impl Frame<'_> {
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.outcome, Outcome::Finished(_))
    }

    /// The one that began it, where the format says.
    pub(crate) fn first_track(&self) -> Option<TrackId> {
        self.events.iter().find_map(|event| match event.step {
            FrameStep::Begin { track, .. } => track,
            _ => None,
        })
    }

    pub(crate) fn is_chosen(&self, tables: &Tables) -> bool {
        tables.chosen.is_none() || tables.is_chosen(self.id, self.time_range()[0])
    }

    /// It has none where its begin is not in the trace.
    #[inline]
    pub(crate) fn for_each_leg(&self, tables: &Tables, visit: impl FnMut(Leg)) {
        if let Some(begin) = self.begin {
            let unfinished = self.lifetime().filter(|_| !self.is_finished()).map(|it| it.1);
            for_each_leg(&tables[self.id.run], (begin, unfinished), self.milestones, visit);
        }
    }

    /// Comes once its times and its milestones are known.
    #[inline]
    pub(crate) fn judge_milestones(&mut self, tables: &Tables) {
        let (mut missed_ns, has_deadline) = (0, tables[self.id.run].has_milestone_deadline());
        has_deadline
            .then(|| self.for_each_leg(tables, |leg| missed_ns = leg.over_ns().max(missed_ns)));
        (self.missed_ns, self.has_deadline) =
            (missed_ns, has_deadline || self.deadline_ns.is_some());
    }

    /// Those that began it or worked on it.
    pub(crate) fn tracks(&self) -> impl Iterator<Item = TrackId> + Clone {
        let began = self.first_track();
        self.visits.iter().chain(self.open_stages).map(|visit| visit.track).chain(began)
    }

    /// The tracks of the stage that it is waiting for, if only other processes run that.
    fn awaited<'a>(&self, servers: &'a Servers, tables: &Tables) -> &'a [TrackId] {
        let process = |track: TrackId| tables[track].thread.map(|(process, _)| process);
        let is_own = |&server: &TrackId| self.tracks().any(|own| process(own) == process(server));
        let awaited = self.events.iter().rev().find_map(|event| match event.step {
            FrameStep::Ready { stage, .. } => Some((stage, event.time)),
            _ => None,
        });
        let is_waiting = |&(_, since): &(NameId, Time)| {
            self.visits.iter().chain(self.open_stages).all(|visit| visit.start < since)
        };
        let tracks = awaited.filter(is_waiting).and_then(|(stage, _)| servers.get(&stage));
        tracks.filter(|tracks| !tracks.iter().any(is_own)).map_or(&[], |tracks| tracks)
    }

    /// Where the frame's own end may have been lost, only a stage that is still open shows it open.
    pub(super) fn last_seen_open(
        &self,
        observation: &Observation,
        servers: &Servers,
        tables: &Tables,
    ) -> Option<Time> {
        if let Some(event) = self.events.iter().find(|it| it.step == FrameStep::LastSeen) {
            return Some(event.time);
        }
        let whole =
            self.events.iter().find(|it| matches!(it.step, FrameStep::Begin { .. })).and_then(
                |begin| {
                    let tracks = self.tracks().chain(self.awaited(servers, tables).iter().copied());
                    observation.frame_open_until(self.id.run, begin.time, tracks, tables)
                },
            );
        let of_stages = self.open_stages.iter().map(|stage| stage.end).max();
        whole.map(|until| until.max(self.time_range()[1])).or(of_stages)
    }

    /// Whether it is only a stage left over from a frame that a statistic stands in for.
    pub(crate) fn is_remnant(&self, tables: &Tables) -> bool {
        self.begin.is_none()
            && self.outcome == Outcome::Unfinished
            && tables.source_of(self.id.run).is_sifted()
    }

    /// How long its device work went on after it finished. `None` if it launched none.
    pub(crate) fn overhang_ns(&self) -> Option<u64> {
        let Outcome::Finished(end) = self.outcome else { return None };
        Some(self.device_work.last()?.end.ns_since(end))
    }

    /// For how long any device was running work that it launched, in all and before it finished.
    pub(crate) fn device_ns(&self) -> Option<[u64; 2]> {
        let Outcome::Finished(finish) = self.outcome else { return None };
        let own = Some(self.device_work).filter(|own| !own.is_empty())?;
        let mut own: Vec<_> = own.iter().map(|it| (it.start, it.end)).collect();
        let all_ns = covered_ns(&mut own);
        own.iter_mut().for_each(|it| *it = (it.0.min(finish), it.1.min(finish)));
        Some([all_ns, covered_ns(&mut own)])
    }

    /// The first and last time at which anything of it was recorded. Its begin may be given as earlier.
    pub(crate) fn time_range(&self) -> [Time; 2] {
        let mut range = [Time::MAX, Time::MIN];
        let mut cover = |from: Time, to: Time| range = [range[0].min(from), range[1].max(to)];
        for visits in [self.visits, self.open_stages] {
            visits.iter().for_each(|visit| cover(visit.start, visit.end));
        }
        self.events.iter().for_each(|event| cover(event.time, event.time));
        self.device_work.iter().for_each(|it| cover(it.start, it.end));
        self.milestones.last().inspect(|last| cover(self.milestones[0].time, last.time));
        self.attributes.iter().for_each(|it| cover(it.time, it.time));
        range
    }

    /// Each visit with the wait before it. An inner stage has one only where the program said so.
    pub(crate) fn waits(&self) -> impl Iterator<Item = (&Visit, Option<Wait>)> {
        let mut events = self.events.iter().peekable();
        let mut said: Vec<(NameId, Time, Option<NameId>)> = Vec::new();
        let mut last_to_end = None::<&Visit>;
        self.visits.iter().enumerate().map(move |(at, visit)| {
            while let Some(event) = events.next_if(|event| event.time <= visit.start) {
                if let FrameStep::Ready { stage, resource, .. } = event.step {
                    said.retain(|earlier| earlier.0 != stage);
                    said.push((stage, event.time, resource));
                }
            }
            let ready =
                said.iter().position(|it| it.0 == visit.name).map(|at| said.swap_remove(at));
            let is_followed = |earlier: &&Visit| {
                earlier.track == visit.track
                    || self.order.is_parallel(self.id.run, earlier.name, visit.name) != Some(true)
            };
            // The one that ends last is nearly always followed, and then no other matters.
            let last = last_to_end.filter(is_followed);
            let others = self.visits[..at].iter().rev().take(if last.is_some() {
                0
            } else {
                EARLIER_STAGES
            });
            let ends = others.filter(is_followed).chain(last).map(|it| it.end);
            let since = wait_start(
                visit.start,
                ready.map(|it| it.1),
                self.begin.unwrap_or(Time::MIN),
                ends,
            );
            last_to_end = last_to_end.filter(|it| it.end > visit.end).or(Some(visit));
            let wait = Wait {
                ns: visit.start.ns_since(since),
                is_recorded: ready.is_some(),
                resource: ready.and_then(|it| it.2),
            };
            (visit, (ready.is_some() || !visit.is_inner && since > Time::MIN).then_some(wait))
        })
    }

    pub(crate) fn is_apart(&self) -> bool {
        is_apart(self.is_warmup, self.sampling)
    }

    /// From its begin to its end, or to when it was last seen open. An open frame whose begin is
    /// lost has lasted at least since the first that is known of it.
    pub(crate) fn lifetime(&self) -> Option<(Time, Time)> {
        let (begin, end) = match self.outcome {
            Outcome::Finished(end) | Outcome::Dropped(end, _) | Outcome::Cancelled(end) => {
                (self.begin?, end)
            }
            Outcome::Unfinished => {
                (self.begin.unwrap_or_else(|| self.time_range()[0]), self.open_until?)
            }
        };
        (begin <= end).then_some((begin, end))
    }

    pub(crate) fn age_ns(&self) -> Option<u64> {
        self.lifetime().map(|(begin, end)| end.ns_since(begin))
    }

    pub(crate) fn is_late(&self) -> bool {
        let is_over = |age| self.missed_ns > 0 || self.deadline_ns.is_some_and(|ns| age > ns);
        self.age_ns().is_some_and(is_over) && !self.is_apart()
    }

    /// The age of a frame that finished or is late. That of any other says nothing of its latency.
    pub(crate) fn latency_ns(&self) -> Option<u64> {
        self.age_ns().filter(|_| self.is_finished() || self.is_late())
    }
}

/// Whether such a frame is left out of the latency and stage figures, and so is never late.
pub(super) fn is_apart(is_warmup: bool, sampling: Option<Sampling>) -> bool {
    is_warmup || matches!(sampling, Some(Sampling::Sampled | Sampling::HeldUp))
}
