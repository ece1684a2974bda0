//! Collects each frame's events and stages from every track, and gives them back frame by frame.
//!
//! A trace comes track by track, and a kernel may be recorded at any time after it ran. So all of it
//! is sorted by frame, on disk where it is large, and no event is ever too late to count.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::frame::{DeviceWork, Frame, Outcome, Visit};
use super::legs::Reached;
use super::observation::{Observation, OpenSpan};
use super::order::StageOrder;
use super::paradox::Paradox;
use crate::Error;
use crate::model::{
    Attribute, DomainId, FrameEvent, FrameId, FrameStep, NameId, ProcessId, Role, RunId, Shape,
    Sink, Span, Tables, Time, TrackId, Value, Warmup,
};
use crate::spill::{Sorted, Sorter, items};

/// Each comes after the step from the time of the one before it in its group.
#[derive(Deserialize, Serialize)]
enum Entry {
    /// The time in a begin counts from that of its event.
    Event(FrameStep),
    Stage {
        ns: i64,
        name: NameId,
        domain: DomainId,
        track: TrackId,
        is_inner: bool,
        idle_ns: u64,
        /// The size of its batch, doubled, and 1 more for the first frame of each run in it.
        batch: u32,
    },
    Attribute(NameId, Value),
    /// A stage that never ended, by its place in `FrameLog::open_stages`.
    OpenStage {
        place: usize,
        is_inner: bool,
    },
    DeviceWork {
        ns: i64,
        name: NameId,
        lead_ns: u64,
    },
}

pub(crate) struct FrameLog<'a> {
    tables: &'a Tables,
    sorter: Sorter,
    last_time: Time,
    open_stages: Vec<OpenSpan>,
    /// For each stage, a track of each process that has run it.
    servers: FxHashMap<NameId, Vec<TrackId>>,
    known_servers: FxHashSet<(NameId, Option<ProcessId>)>,
    /// By name, the track on which that stage last ran.
    last_tracks: Vec<Option<TrackId>>,
    /// By track, when its last stage ended.
    last_ends: Vec<Time>,
    /// For each run whose warm-up is a count, the time and id of its first begins, and of one more.
    first_begins: FxHashMap<RunId, BinaryHeap<(Time, u64)>>,
    /// As [`FrameLog::first_warm_frames`] gives, where the log has only part of the trace.
    pub(crate) warm_from: Option<Vec<(Time, u64)>>,
}

impl Sink for FrameLog<'_> {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        let Span { name, domain, track, start, .. } = *span;
        let (ns, is_inner) = (span.end.0.wrapping_sub(start.0), span.role == Role::InnerStage);
        if span.role != Role::Detail {
            if self.last_tracks[name.index()].replace(track) != Some(track) {
                self.add_server(name, track);
            }
            let last_end = &mut self.last_ends[track.index()];
            let (idle_ns, batch) = (start.ns_since(*last_end), 2 * span.frames.len() as u32);
            *last_end = if is_inner { *last_end } else { span.end };
            let mut entry = match OpenSpan::of(span) {
                None => Entry::Stage { ns, name, domain, track, is_inner, idle_ns, batch },
                Some(open) => {
                    self.open_stages.push(open);
                    Entry::OpenStage { place: self.open_stages.len() - 1, is_inner }
                }
            };
            for (at, &frame) in span.frames.iter().enumerate() {
                if let Entry::Stage { batch: own, .. } = &mut entry {
                    *own = batch
                        + u32::from(span.frames[..at].iter().rev().all(|it| it.run != frame.run));
                }
                self.add(frame, start, &entry);
            }
        }
        if span.shape == Shape::Free
            && let Some((_, launch)) = span.launch
        {
            let lead_ns = if launch < span.end { launch.ns_since(start) } else { 0 };
            span.frames
                .iter()
                .for_each(|&it| self.add(it, start, &Entry::DeviceWork { ns, name, lead_ns }));
        }
    }

    #[inline]
    fn frame(&mut self, event: &FrameEvent) {
        self.count_for_warmup(event);
        let FrameEvent { frame, time, mut step } = *event;
        if let FrameStep::Begin { at, .. } = &mut step {
            at.0 = at.0.wrapping_sub(time.0);
        }
        self.add(frame, time, &Entry::Event(step));
    }

    fn attribute(&mut self, &Attribute { frame, time, name, ref value }: &Attribute) {
        self.add(frame, time, &Entry::Attribute(name, value.clone()));
    }
}

impl<'a> FrameLog<'a> {
    pub(crate) fn new(tables: &'a Tables) -> Self {
        let (sorter, last_time, open_stages, servers, known_servers, first_begins, warm_from) =
            Default::default();
        Self {
            tables,
            sorter,
            last_time,
            open_stages,
            servers,
            known_servers,
            last_tracks: vec![None; tables.name_count()],
            last_ends: vec![Time::MIN; tables.tracks.len()],
            first_begins,
            warm_from,
        }
    }

    #[inline(always)]
    fn add(&mut self, frame: FrameId, time: Time, entry: &Entry) {
        let is_first = self.sorter.select((frame.run.0, frame.id));
        let since = std::mem::replace(&mut self.last_time, time);
        self.sorter.push(&(time.0.wrapping_sub(if is_first { 0 } else { since.0 }), entry));
    }

    /// All that [`FrameLog::first_warm_frames`] needs of an event.
    #[inline]
    pub(crate) fn count_for_warmup(&mut self, &FrameEvent { frame, time, step }: &FrameEvent) {
        if let (FrameStep::Begin { .. }, Warmup::Frames(count @ 1..)) =
            (step, self.tables[frame.run].warmup)
        {
            let first = self.first_begins.entry(frame.run).or_default();
            first.push((time, frame.id));
            (first.len() as u64 - 1 > count).then(|| first.pop());
        }
    }

    fn add_server(&mut self, stage: NameId, track: TrackId) {
        let process = self.tables[track].process();
        if process.is_some() && self.known_servers.insert((stage, process)) {
            self.servers.entry(stage).or_default().push(track);
        }
    }

    /// For each run, the least (time of recording, id) that is not warm-up.
    pub(crate) fn first_warm_frames(&self) -> Vec<(Time, u64)> {
        let first = |(run, id): (&crate::model::Run, u32)| match run.warmup {
            Warmup::Until(time) => (time, 0),
            Warmup::Frames(0) => (Time::MIN, 0),
            Warmup::Frames(count) => {
                let begins = self.first_begins.get(&RunId(id)).filter(|it| it.len() as u64 > count);
                begins.and_then(BinaryHeap::peek).copied().unwrap_or((Time::MAX, 0))
            }
        };
        self.warm_from
            .clone()
            .unwrap_or_else(|| self.tables.runs.iter().zip(0..).map(first).collect())
    }

    /// Calls `visit` with each frame, by run and id. An id that is begun again is a new frame.
    pub(crate) fn for_each_frame(
        mut self,
        observation: &Observation,
        visit: impl FnMut(&Frame),
    ) -> Result<StageOrder, Error> {
        let sorted = self.sort()?;
        self.for_each_in(&sorted, observation, visit)
    }

    /// For going through the frames more than once. Nothing more may be added.
    pub(crate) fn sort(&mut self) -> Result<Sorted, Error> {
        std::mem::take(&mut self.sorter).finish()
    }

    pub(crate) fn for_each_in(
        &self,
        sorted: &Sorted,
        observation: &Observation,
        mut visit: impl FnMut(&Frame),
    ) -> Result<StageOrder, Error> {
        let mut splitter = Splitter {
            warm_from: self.first_warm_frames(),
            log: self,
            observation,
            order: StageOrder::default(),
            frames: (None, 0),
            found: Found::default(),
        };
        let mut current = None;
        sorted.for_each(|(run, id), group| {
            let id = FrameId { run: RunId(run), id };
            if let Some(done) = current.replace(id).filter(|&last| last != id) {
                splitter.split(done, &mut visit);
            }
            splitter.add(id, group);
            Ok(true)
        })?;
        current.inspect(|&last| splitter.split(last, &mut visit));
        Ok(splitter.order)
    }
}

/// All that the trace has of one id.
#[derive(Default)]
struct Found {
    events: Vec<FrameEvent>,
    visits: Vec<Visit>,
    open_stages: Vec<Visit>,
    device_work: Vec<DeviceWork>,
    milestones: Vec<Reached>,
    attributes: Vec<Attribute>,
}

/// Splits what one id has into the frames that had that id.
struct Splitter<'a> {
    log: &'a FrameLog<'a>,
    observation: &'a Observation,
    warm_from: Vec<(Time, u64)>,
    order: StageOrder,
    /// The present run, and how many frames it has had.
    frames: (Option<RunId>, u64),
    found: Found,
}

/// Takes the first of `items`, up to the first for which `time` is not before `until`.
fn take_until<'a, T>(items: &mut &'a [T], until: Option<Time>, time: fn(&T) -> Time) -> &'a [T] {
    let count = until.map_or(items.len(), |until| items.partition_point(|it| time(it) < until));
    items.split_off(..count).unwrap_or_default()
}

/// Of one frame's attributes, which are in order, the last of each name. They stay in that order.
pub(crate) fn last_values(all: &mut [Attribute]) -> &[Attribute] {
    let (mut seen, mut first) = (FxHashSet::default(), all.len());
    for at in (0..all.len()).rev() {
        if all.len() == 1 || seen.insert(all[at].name) {
            first -= 1;
            all.swap(at, first);
        }
    }
    &all[first..]
}

impl Splitter<'_> {
    #[inline]
    fn add(&mut self, frame: FrameId, group: &[u8]) {
        let (found, mut time) = (&mut self.found, Time(0));
        for (step, entry) in items::<(i64, Entry)>(group) {
            time.0 = time.0.wrapping_add(step);
            let (start, after) = (time, |ns: i64| Time(time.0.wrapping_add(ns)));
            match entry {
                Entry::Event(FrameStep::Begin { at, track }) => {
                    let step = FrameStep::Begin { at: after(at.0), track };
                    found.events.push(FrameEvent { frame, time, step });
                }
                Entry::Event(FrameStep::Milestone { name, track }) => {
                    found.milestones.push(Reached { time, name, track })
                }
                Entry::Attribute(name, value) => {
                    found.attributes.push(Attribute { frame, time, name, value })
                }
                Entry::Event(step) => found.events.push(FrameEvent { frame, time, step }),
                Entry::Stage { ns, name, domain, track, is_inner, idle_ns, batch } => {
                    found.visits.push(Visit {
                        start,
                        end: after(ns),
                        name,
                        domain,
                        track,
                        is_inner,
                        batch_size: batch / 2,
                        is_first: batch % 2 == 1,
                        idle_ns,
                    })
                }
                Entry::OpenStage { place, is_inner } => {
                    let span = &self.log.open_stages[place];
                    let OpenSpan { name, domain, track, .. } = *span;
                    let until = self.observation.span_open_until(span, self.log.tables);
                    let visit = |end| Visit {
                        start,
                        end,
                        name,
                        domain,
                        track,
                        is_inner,
                        batch_size: 1,
                        is_first: true,
                        idle_ns: 0,
                    };
                    found.open_stages.extend(until.map(visit));
                }
                Entry::DeviceWork { ns, name, lead_ns } => {
                    found.device_work.push(DeviceWork { start, end: after(ns), name, lead_ns })
                }
            }
        }
    }

    fn split(&mut self, id: FrameId, visit: &mut impl FnMut(&Frame)) {
        let (tables, found) = (self.log.tables, &mut self.found);
        found.events.sort_by_key(|event| (event.time, event.step));
        found.visits.sort_by_key(|visit| (visit.start, visit.is_inner));
        found.open_stages.sort_by_key(|visit| (visit.start, visit.is_inner));
        found.device_work.sort_by_key(|work| work.end);
        found.milestones.sort_by_key(|it| it.time);
        found.attributes.sort_by_key(|it| it.time);
        let (mut milestones, mut attributes) = (&found.milestones[..], &mut found.attributes[..]);
        let (mut events, mut visits) = (&found.events[..], &found.visits[..]);
        let (mut open_stages, mut device_work) = (&found.open_stages[..], &found.device_work[..]);
        let (mut is_repeat, mut was_open) = (false, false);
        while events.len() + visits.len() + open_stages.len() + device_work.len() > 0 {
            let (mut begin, mut outcome, mut sampling, mut count) = (None, None, None, 0);
            let (mut deadline_ns, mut due) = (tables[id.run].deadline_ns, None);
            for event in events {
                match event.step {
                    // A frame that is recorded after the fact has both of its times before its begin's record.
                    FrameStep::Begin { at, .. }
                        if begin.is_some()
                            || outcome.is_some_and(
                                |it| !matches!(it, Outcome::Finished(end) if at <= end),
                            ) =>
                    {
                        break;
                    }
                    FrameStep::Begin { at, .. } => begin = Some((at, event.time)),
                    FrameStep::Finish => outcome = outcome.or(Some(Outcome::Finished(event.time))),
                    FrameStep::Drop { reason } => {
                        outcome = outcome.or(Some(Outcome::Dropped(event.time, reason)))
                    }
                    FrameStep::Cancel => outcome = outcome.or(Some(Outcome::Cancelled(event.time))),
                    FrameStep::Deadline(ns) if outcome.is_none() => {
                        deadline_ns = Some(ns).filter(|&ns| ns > 0)
                    }
                    FrameStep::Due(at) => due = Some((at, event.time)),
                    FrameStep::Sampling(mark) => {
                        sampling = sampling.into_iter().chain([mark]).min()
                    }
                    // A frame with a sensor time may be made ready before its begin is recorded.
                    _ => {}
                }
                count += 1;
            }
            let own_events = events.split_off(..count).unwrap_or_default();
            let again = events.first().map(|next| next.time);
            let own_visits = take_until(&mut visits, again, |it| it.start);
            let own_open_stages = take_until(&mut open_stages, again, |it| it.start);
            let first_seen = (begin.map(|it| it.1))
                .or(own_events.first().map(|it| it.time))
                .or(own_visits.first().or(own_open_stages.first()).map(|it| it.start));

            let (run, number) = &mut self.frames;
            *number = if run.replace(id.run) == Some(id.run) { *number + 1 } else { 0 };
            let stages = own_visits.iter().map(|it| (it.name, it.track, it.start, it.end));
            self.order.learn(id.run, *number, stages);
            let own_milestones = take_until(&mut milestones, again, |it| it.time);
            let end = outcome.and_then(Outcome::time).unwrap_or(Time::MAX);
            let (own_milestones, stray_milestones) =
                own_milestones.split_at(own_milestones.partition_point(|it| it.time <= end));
            let count = attributes.partition_point(|it| again.is_none_or(|again| it.time < again));
            let own_attributes = attributes.split_off_mut(..count).unwrap_or_default();
            let mut frame = Frame {
                id,
                // One that ended before it was due has no latency.
                begin: begin.map(|it| due.map_or(it.0, |(at, said)| at.min(said).min(end))),
                outcome: outcome.unwrap_or(Outcome::Unfinished),
                open_until: None,
                deadline_ns,
                has_deadline: false,
                missed_ns: 0,
                is_warmup: first_seen
                    .is_some_and(|it| (it, id.id) < self.warm_from[id.run.index()]),
                sampling,
                is_repeat: std::mem::replace(&mut is_repeat, true),
                shares_id: std::mem::replace(&mut was_open, outcome.is_none())
                    || outcome.is_none() && again.is_some(),
                visits: own_visits,
                open_stages: own_open_stages,
                events: own_events,
                milestones: own_milestones,
                stray_milestones,
                attributes: last_values(own_attributes),
                device_work: take_until(&mut device_work, again, |it| it.end),
                paradox: None,
                order: &self.order,
            };
            if outcome.is_none() {
                frame.open_until =
                    frame.last_seen_open(self.observation, &self.log.servers, tables);
            }
            frame.judge_milestones(tables);
            frame.paradox = Paradox::of(&frame, self.observation.clock_error_ns);
            visit(&frame);
        }
        found.events.clear();
        found.visits.clear();
        found.open_stages.clear();
        found.device_work.clear();
        found.milestones.clear();
        found.attributes.clear();
    }
}
