//! Gathers each frame's events and stages from every track.

use std::ops::Range;

use super::extent::covered_ns;
use super::observation::{Observation, OpenSpan};
use super::visits::{Servers, Visit, Visits};
use crate::model::{
    FrameEvent, FrameId, FrameStep, NameId, Role, Sampling, Shape, Sink, Span, Tables, Time,
    TrackId, Warmup,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Finished(Time),
    Dropped(Time, Option<NameId>),
    Unfinished,
}

impl Outcome {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Finished(_) => "finished",
            Self::Dropped(..) => "dropped",
            Self::Unfinished => "unfinished",
        }
    }
}

/// `lateness.rs` has the methods that say how long it took, and whether it is late.
pub(crate) struct Frame<'a> {
    pub(crate) id: FrameId,
    /// `None` where it is not in the trace.
    pub(crate) begin: Option<Time>,
    pub(crate) outcome: Outcome,
    /// Until when an unfinished frame is known to have been open. `None` if its end may be lost.
    pub(crate) open_until: Option<Time>,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) is_warmup: bool,
    pub(crate) sampling: Option<Sampling>,
    /// Its id was begun before in the same run.
    pub(crate) is_repeat: bool,
    /// By start.
    pub(crate) visits: &'a [Visit],
    /// By start. Each ends where it was last seen open.
    pub(crate) open_stages: &'a [Visit],
    pub(crate) events: &'a [FrameEvent],
    /// Of all frames.
    device_work: &'a [(Time, Time)],
}

/// How long a frame waited for a stage.
pub(super) struct Wait {
    pub(super) ns: u64,
    /// The program said when the frame was ready, so the wait is not inferred.
    pub(super) is_recorded: bool,
    pub(super) resource: Option<NameId>,
}

impl Frame<'_> {
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.outcome, Outcome::Finished(_))
    }

    /// Those that began it or worked on it.
    pub(super) fn tracks(&self) -> impl Iterator<Item = TrackId> + Clone {
        let began = self.events.iter().filter_map(|event| match event.step {
            FrameStep::Begin { track, .. } => track,
            _ => None,
        });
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
    fn last_seen_open(
        &self,
        observation: &Observation,
        servers: &Servers,
        tables: &Tables,
    ) -> Option<Time> {
        if let Some(event) = self.events.iter().find(|it| it.step == FrameStep::LastSeen) {
            return Some(event.time);
        }
        let whole = self.events.iter().find(|it| is_begin(it)).and_then(|begin| {
            let tracks = self.tracks().chain(self.awaited(servers, tables).iter().copied());
            observation.frame_open_until(self.id.run, begin.time, tracks, tables)
        });
        let of_stages = self.open_stages.iter().map(|stage| stage.end).max();
        whole.map(|until| until.max(self.extent()[1])).or(of_stages)
    }

    /// Whether it is only a stage left over from a frame that a statistic stands in for.
    pub(super) fn is_remnant(&self, tables: &Tables) -> bool {
        self.begin.is_none()
            && self.outcome == Outcome::Unfinished
            && tables.source_of(self.id.run).is_sifted()
    }

    /// How long its device work went on after it finished. `None` if it launched none.
    pub(crate) fn overhang_ns(&self) -> Option<u64> {
        let Outcome::Finished(end) = self.outcome else { return None };
        let done = self.events.iter().rfind(|event| device_work(event).is_some())?;
        Some(done.time.ns_since(end))
    }

    /// For how long any device was running work that it launched, in all and before it finished.
    pub(crate) fn device_ns(&self) -> Option<[u64; 2]> {
        let Outcome::Finished(finish) = self.outcome else { return None };
        let own = self.events.iter().filter_map(device_work).flat_map(|at| &self.device_work[at]);
        let mut own: Vec<_> = own.copied().collect();
        own.first()?;
        let all_ns = covered_ns(&mut own);
        own.iter_mut().for_each(|it| *it = (it.0.min(finish), it.1.min(finish)));
        Some([all_ns, covered_ns(&mut own)])
    }

    /// The first and last time that anything of it is known.
    pub(crate) fn extent(&self) -> [Time; 2] {
        let visits = self.visits.iter().chain(self.open_stages);
        let visits = visits.flat_map(|visit| [visit.start, visit.end]);
        let times = visits.chain(self.events.iter().map(|event| event.time)).chain(self.begin);
        times.fold([Time::MAX, Time::MIN], |[first, last], time| [first.min(time), last.max(time)])
    }

    /// Each visit with the wait before it: since the frame was said to be ready, or else since the
    /// last of its stages ended, or else since it began.
    pub(super) fn waits(&self) -> impl Iterator<Item = (&Visit, Option<Wait>)> {
        let mut ends: Vec<_> = self.visits.iter().map(|visit| visit.end).collect();
        ends.sort();
        let (mut events, mut passed) = (self.events.iter().peekable(), 0);
        let mut ready: Vec<(NameId, Time, Option<NameId>)> = Vec::new();
        self.visits.iter().map(move |visit| {
            while let Some(event) = events.next_if(|event| event.time <= visit.start) {
                if let FrameStep::Ready { stage, resource } = event.step {
                    ready.retain(|earlier| earlier.0 != stage);
                    ready.push((stage, event.time, resource));
                }
            }
            let wait = |since: Time, is_recorded, resource| Wait {
                ns: visit.start.ns_since(since),
                is_recorded,
                resource,
            };
            let recorded = ready.iter().position(|ready| ready.0 == visit.name).map(|at| {
                let (_, since, resource) = ready.swap_remove(at);
                wait(since, true, resource)
            });
            // A visit of no length has ended by its own start.
            passed += ends[passed..].iter().take_while(|&&end| end <= visit.start).count();
            let ended = passed - usize::from(visit.end == visit.start);
            let inferred = ends[..ended].last().copied().or(self.begin).filter(|_| !visit.is_inner);
            (visit, recorded.or(inferred.map(|since| wait(since, false, None))))
        })
    }
}

#[derive(Default)]
pub(crate) struct FrameLog {
    events: Vec<FrameEvent>,
    visits: Visits,
    /// Each with whether it is inside another stage of its frame.
    open_stages: Vec<(FrameId, OpenSpan, bool)>,
    device_work: Vec<(Time, Time)>,
    /// As [`FrameLog::first_warm_frames`] gives, where the log has only part of the trace.
    warm_from: Option<Vec<(Time, u64)>>,
}

impl Sink for FrameLog {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        if span.role != Role::Detail {
            match OpenSpan::of(span) {
                None => self.visits.add(span),
                Some(open) => self.open_stages.extend(
                    span.frames.iter().map(|&frame| (frame, open, span.role == Role::InnerStage)),
                ),
            }
        }
        if span.shape == Shape::Free && span.launch.is_some() {
            span.frames.iter().for_each(|&frame| self.add_device_work(frame, span));
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.events.push(*event);
    }
}

fn is_begin(event: &FrameEvent) -> bool {
    matches!(event.step, FrameStep::Begin { .. })
}

fn device_work(event: &FrameEvent) -> Option<Range<usize>> {
    let FrameStep::DeviceDone { first, end } = event.step else { return None };
    Some(first as usize..end as usize)
}

fn sampling(event: &FrameEvent) -> Option<Sampling> {
    if let FrameStep::Sampling(sampling) = event.step { Some(sampling) } else { None }
}

impl FrameLog {
    pub(crate) fn has_sampled(&self) -> bool {
        self.events.iter().any(|event| sampling(event).is_some())
    }

    pub(crate) fn with_first_warm_frames(warm_from: Vec<(Time, u64)>) -> Self {
        Self { warm_from: Some(warm_from), ..Self::default() }
    }

    /// A frame's kernels mostly come together, and then share one event.
    fn add_device_work(&mut self, frame: FrameId, span: &Span) {
        let first = self.device_work.len() as u32;
        self.device_work.push((span.start, span.end));
        match self.events.last_mut().filter(|last| last.frame == frame) {
            Some(FrameEvent { time, step: FrameStep::DeviceDone { end, .. }, .. }) => {
                (*time, *end) = (span.end.max(*time), first + 1)
            }
            _ => {
                let step = FrameStep::DeviceDone { first, end: first + 1 };
                self.events.push(FrameEvent { frame, time: span.end, step })
            }
        }
    }

    /// Calls `visit` with each frame, by run and id. An id that is begun again is a new frame.
    pub(crate) fn for_each_frame(
        mut self,
        observation: &Observation,
        tables: &Tables,
        mut visit: impl FnMut(&Frame),
    ) {
        self.visits.sort();
        let warm_from = self.first_warm_frames(tables);
        let (open_frames, open_stages) = self.observed_stages(observation, tables);
        let servers = self.visits.servers(&open_stages, tables);

        // `taken` counts the visits that earlier frames with the same id have had.
        let (mut events, mut visits, mut taken) = (&self.events[..], Vec::new(), 0);
        let (mut previous, mut next_open) = (None, 0);
        while let Some(id) = [
            events.first().map(|it| it.frame),
            self.visits.next_frame(),
            open_frames.get(next_open).copied(),
        ]
        .into_iter()
        .flatten()
        .min()
        {
            if previous != Some(id) {
                self.visits.take(id, &mut visits);
                taken = 0;
            }
            // A frame with a sensor time may be made ready for a stage before its begin is recorded.
            let mut has_begun = false;
            let own = events.iter().take_while(|event| {
                let is_next = has_begun && is_begin(event);
                has_begun |= !matches!(
                    event.step,
                    FrameStep::Ready { .. } | FrameStep::Sampling(_) | FrameStep::DeviceDone { .. }
                );
                event.frame == id && !is_next
            });
            let count = own.count();
            let own_events;
            (own_events, events) = events.split_at(count);
            let begun_again = events.first().filter(|next| next.frame == id).map(|next| next.time);
            let is_own = |it: &Visit| begun_again.is_none_or(|again| it.start < again);
            let own_visits = &visits[taken..][..visits[taken..].partition_point(is_own)];
            taken += own_visits.len();
            let later = open_frames[next_open..].iter().zip(&open_stages[next_open..]);
            let open_count = later.take_while(|(frame, it)| **frame == id && is_own(it)).count();
            let own_open_stages = &open_stages[next_open..][..open_count];
            next_open += open_count;

            let begin = own_events.iter().find_map(|event| match event.step {
                FrameStep::Begin { at, .. } => Some(at),
                _ => None,
            });
            let outcome = own_events.iter().find_map(|event| match event.step {
                FrameStep::Finish => Some(Outcome::Finished(event.time)),
                FrameStep::Drop { reason } => Some(Outcome::Dropped(event.time, reason)),
                _ => None,
            });
            let first_seen = own_events
                .iter()
                .find(|it| is_begin(it))
                .or(own_events.first())
                .map(|it| it.time)
                .or(own_visits.first().or(own_open_stages.first()).map(|it| it.start));
            let mut frame = Frame {
                id,
                begin,
                outcome: outcome.unwrap_or(Outcome::Unfinished),
                open_until: None,
                deadline_ns: tables[id.run].deadline_ns,
                is_warmup: first_seen.is_some_and(|time| (time, id.id) < warm_from[id.run.index()]),
                sampling: own_events.iter().filter_map(sampling).min(),
                is_repeat: previous.replace(id) == Some(id),
                visits: own_visits,
                open_stages: own_open_stages,
                events: own_events,
                device_work: &self.device_work,
            };
            if outcome.is_none() {
                frame.open_until = frame.last_seen_open(observation, &servers, tables);
            }
            visit(&frame);
        }
    }

    /// The stages that never ended, by frame and start, and the frame of each.
    fn observed_stages(
        &self,
        observation: &Observation,
        tables: &Tables,
    ) -> (Vec<FrameId>, Vec<Visit>) {
        let observed = self.open_stages.iter().filter_map(|&(frame, span, is_inner)| {
            let OpenSpan { track, domain, name, start, .. } = span;
            let end = observation.span_open_until(&span, tables)?;
            Some((frame, Visit { start, end, name, domain, track, is_inner }))
        });
        let mut observed: Vec<_> = observed.collect();
        observed.sort_by_key(|(frame, visit)| (*frame, visit.start, visit.is_inner));
        observed.into_iter().unzip()
    }

    /// For each run, the least (time of recording, id) that is not warm-up.
    pub(crate) fn first_warm_frames(&mut self, tables: &Tables) -> Vec<(Time, u64)> {
        self.events.sort_unstable_by_key(|event| (event.frame, event.time, event.step));
        if let Some(known) = &self.warm_from {
            return known.clone();
        }
        let mut firsts = vec![(Time::MIN, 0); tables.runs.len()];
        for events in self.events.chunk_by(|a, b| a.frame.run == b.frame.run) {
            let run = events[0].frame.run;
            firsts[run.index()] = match tables[run].warmup {
                Warmup::Until(time) => (time, 0),
                Warmup::Frames(0) => continue,
                Warmup::Frames(count) => {
                    let begins = events.iter().filter(|event| is_begin(event));
                    let mut begins: Vec<_> = begins.map(|it| (it.time, it.frame.id)).collect();
                    match usize::try_from(count) {
                        Ok(count) if count < begins.len() => *begins.select_nth_unstable(count).1,
                        _ => (Time::MAX, 0),
                    }
                }
            };
        }
        firsts
    }
}
