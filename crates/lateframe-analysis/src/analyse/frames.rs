//! Gathers each frame's events and stages from every track.

use crate::model::{
    FrameEvent, FrameId, FrameStep, NameId, Role, Sink, Span, Tables, Time, TrackId, Warmup,
};

/// One stage's work on one frame.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) frame: FrameId,
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) name: NameId,
    pub(crate) track: TrackId,
    pub(crate) is_inner: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Finished(Time),
    Dropped(Time, Option<NameId>),
    Unfinished,
}

pub(crate) struct Frame<'a> {
    pub(crate) id: FrameId,
    /// `None` where it is not in the trace.
    pub(crate) begin: Option<Time>,
    pub(crate) outcome: Outcome,
    pub(crate) is_warmup: bool,
    /// Its id was begun before in the same run.
    pub(crate) is_repeat: bool,
    /// By start.
    pub(crate) visits: &'a [Visit],
    pub(crate) events: &'a [FrameEvent],
}

/// How long a frame waited for a stage.
pub(super) struct Wait {
    pub(super) ns: u64,
    /// The program said when the frame was ready, so the wait is not inferred.
    pub(super) is_recorded: bool,
    pub(super) resource: Option<NameId>,
}

impl Frame<'_> {
    /// `None` unless it began and then finished.
    pub(crate) fn latency_ns(&self) -> Option<u64> {
        match (self.begin, self.outcome) {
            (Some(begin), Outcome::Finished(end)) if begin <= end => Some(end.ns_since(begin)),
            _ => None,
        }
    }

    /// Each visit with the wait before it: since the frame was said to be ready, or else since the
    /// last of its stages ended, or else since it began.
    pub(super) fn waits(&self) -> impl Iterator<Item = (&Visit, Option<Wait>)> {
        let mut ends: Vec<_> = self.visits.iter().map(|visit| visit.end).collect();
        ends.sort_unstable();
        let mut events = self.events.iter().peekable();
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
            let ended = ends.partition_point(|&end| end <= visit.start);
            let ended = ended - usize::from(visit.end == visit.start);
            let inferred = ends[..ended].last().copied().or(self.begin).filter(|_| !visit.is_inner);
            (visit, recorded.or(inferred.map(|since| wait(since, false, None))))
        })
    }
}

#[derive(Default)]
pub(crate) struct FrameLog {
    events: Vec<FrameEvent>,
    visits: Vec<Visit>,
}

impl Sink for FrameLog {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        if span.role != Role::Detail && span.is_finished() {
            self.add_visits(span);
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.events.push(*event);
    }
}

fn is_begin(event: &FrameEvent) -> bool {
    matches!(event.step, FrameStep::Begin { .. })
}

impl FrameLog {
    fn add_visits(&mut self, span: &Span) {
        let Span { start, end, name, track, role, .. } = *span;
        let is_inner = role == Role::InnerStage;
        let visit = |&frame| Visit { frame, start, end, name, track, is_inner };
        self.visits.extend(span.frames.iter().map(visit));
    }

    /// Calls `visit` with each frame, by run and id. An id that is begun again is a new frame.
    pub(crate) fn for_each_frame(&mut self, tables: &Tables, mut visit: impl FnMut(&Frame)) {
        self.events.sort_unstable_by_key(|event| (event.frame, event.time, event.step));
        self.visits.sort_unstable_by_key(|visit| (visit.frame, visit.start, visit.is_inner));
        let warm_from = self.first_warm_frames(tables);

        let (mut events, mut visits) = (&self.events[..], &self.visits[..]);
        let mut previous = None;
        while let Some(id) = events
            .first()
            .map(|it| it.frame)
            .into_iter()
            .chain(visits.first().map(|it| it.frame))
            .min()
        {
            let own = events.iter().enumerate();
            let count =
                own.take_while(|&(at, it)| it.frame == id && (at == 0 || !is_begin(it))).count();
            let own_events;
            (own_events, events) = events.split_at(count);
            let begun_again = events.first().filter(|next| next.frame == id).map(|next| next.time);
            let is_own =
                |it: &&Visit| it.frame == id && begun_again.is_none_or(|again| it.start < again);
            let own_visits;
            (own_visits, visits) = visits.split_at(visits.iter().take_while(is_own).count());

            let begin = own_events.first().and_then(|event| match event.step {
                FrameStep::Begin { at } => Some(at),
                _ => None,
            });
            let outcome = own_events.iter().find_map(|event| match event.step {
                FrameStep::Finish => Some(Outcome::Finished(event.time)),
                FrameStep::Drop { reason } => Some(Outcome::Dropped(event.time, reason)),
                _ => None,
            });
            let first_seen =
                own_events.first().map(|it| it.time).or(own_visits.first().map(|it| it.start));
            visit(&Frame {
                id,
                begin,
                outcome: outcome.unwrap_or(Outcome::Unfinished),
                is_warmup: first_seen.is_some_and(|time| (time, id.id) < warm_from[id.run.index()]),
                is_repeat: previous.replace(id) == Some(id),
                visits: own_visits,
                events: own_events,
            });
        }
    }

    /// For each run, the least (time of recording, id) that is not warm-up.
    fn first_warm_frames(&self, tables: &Tables) -> Vec<(Time, u64)> {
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
