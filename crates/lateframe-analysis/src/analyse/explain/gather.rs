//! Builds the scene from a second pass over the trace.
//!
//! Spans come as they end, so each finds those that were inside it on top of its track's stack.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::oddities::Oddities;
use super::open::OpenJobs;
use super::scene::{ByFrame, Form, Holder, Job, JobId, Lane, Ready, Scene, Segment, Stint};
use super::turns::Turns;
use super::{backpressure, sampling, wait};
use crate::analyse::{Ending, FrameNo, Observation, OpenSpan, Outlines, Windows};
use crate::model::{
    Counter, Discard, FrameEvent, FrameId, FrameStep, Helper, NameId, Place, PlainSpan, Role,
    SET_UP, Sampling, Shape, Sink, SourceId, Span, Summed, Tables, Time,
};

/// In a stage with more segments than this, each run of short ones is summed up by name.
const SEGMENTS_A_STAGE: usize = 256;
/// On a track with more spans of no frame than this, neighbours closer than `CLOSE_NS` are joined.
const CROWD: usize = 100_000;
const CLOSE_NS: u64 = 10_000;

/// A span that nothing has been found to enclose so far.
struct Root {
    start: Time,
    end: Time,
    first_segment: usize,
    holder: RootHolder,
}

#[derive(Clone, Copy)]
enum RootHolder {
    /// A span that is part of a job, or is one if it has a place in `Gatherer::jobs`.
    Frame(FrameNo, Option<JobId>),
    Other,
    /// A span of no frame with stages inside, such as a worker's loop. It keeps nothing waiting.
    Container,
}

#[derive(Default)]
struct Track {
    roots: Vec<Root>,
    segments: Vec<Segment>,
    /// The names of frames' spans that had others inside.
    parents: FxHashSet<NameId>,
    /// Free spans of no frame.
    others: Vec<Stint>,
    last_job: Option<JobId>,
    /// The innermost span that never ended, until the job around it comes.
    open_span: Option<NameId>,
}

pub(super) struct Gatherer<'a> {
    tables: &'a Tables,
    frames: Outlines,
    windows: Windows,
    is_cast: Vec<bool>,
    observation: Observation,
    timeline: SourceId,
    near: usize,
    helpers: Vec<Discard>,
    tracks: Vec<Track>,
    /// `None` for one that turned out to be inside another of its frame.
    jobs: Vec<Option<Job>>,
    batches: Vec<FrameNo>,
    readies: Vec<(FrameNo, Ready)>,
    /// When frames were marked as sampled.
    marks: Vec<(FrameNo, Time)>,
    turns: Turns,
    pub(super) oddities: Oddities,
}

impl Sink for Gatherer<'_> {
    fn source(&mut self, source: SourceId) {
        self.timeline = self.tables[source].timeline;
    }

    fn span(&mut self, span: &Span) {
        let frame = self.cast(span.frames, span.start);
        let observed = OpenSpan::of(span).and_then(|open| self.as_observed(span, &open, frame));
        let span = observed.as_ref().unwrap_or(span);
        let is_wanted = frame.is_some()
            || span.frames.is_empty()
                && self.windows.on(self.timeline).touches(span.start, span.end);
        frame.inspect(|&frame| self.oddities.add_span(span, frame, self.tables));
        if span.holds_thread && is_wanted {
            self.turns.add(span);
        }
        match (span.shape, frame) {
            _ if !is_wanted => {}
            (Shape::EndLost | Shape::Overlay, None) => {}
            (Shape::EndLost, _) if span.start == span.end => {}
            (_, Some(frame)) if self.join_twin(span, frame) => {}
            (Shape::Overlay, Some(frame)) => _ = self.add_job(span, frame, Form::Overlay),
            (Shape::Free, Some(frame)) => _ = self.add_job(span, frame, Form::Free),
            (Shape::Free, None) => {
                let stint =
                    Stint { start: span.start, end: span.end, holder: Holder::Other(span.name) };
                self.tracks[span.track.index()].others.push(stint);
            }
            (_, Some(frame)) => self.add_framed(span, frame),
            (_, None) => self.tracks[span.track.index()].add_other(span.name, span.start, span.end),
        }
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        let Some(last) = spans.last().map(|span| origin.after(span.end)) else { return };
        let times =
            |span: &PlainSpan| (span.name, origin.after(span.start), origin.after(span.end));
        let first = spans.iter().map(|span| span.start).fold(u32::MAX, u32::min);
        let frame = self.cast(place.frames, origin.after(first));
        if spans.len() > 1 && frame != self.cast(place.frames, last) {
            // The frame's id has been begun again meanwhile.
            return spans.chunks(1).for_each(|one| self.plain_spans(place, origin, one));
        }
        let (track, windows) =
            (&mut self.tracks[place.track.index()], self.windows.on(self.timeline));
        if let Some(frame) = frame {
            for (name, start, end) in spans.iter().map(times) {
                let stage = place.stage.unwrap_or(name);
                let segment = Segment { start, end, name, stage, frame: Some(frame) };
                track.add_framed(segment, None, &mut self.jobs);
            }
        } else if place.frames.is_empty() && windows.touches(origin, last) {
            let wanted =
                spans.iter().map(times).filter(|&(_, start, end)| windows.touches(start, end));
            wanted.for_each(|(name, start, end)| track.add_other(name, start, end));
        }
    }

    fn helpers(&mut self) -> Vec<&mut dyn Helper> {
        self.helpers.iter_mut().map(|helper| helper as _).collect()
    }

    fn summed_spans(&mut self, place: Place, origin: Time, summed: &Summed) -> bool {
        let Some((first, last)) = summed.extent else { return true };
        let (first, last) = (origin.after(first), origin.after(last));
        match place.frames {
            [] => !self.windows.on(self.timeline).touches(first, last),
            frames => self.cast(frames, first).or(self.cast(frames, last)).is_none(),
        }
    }

    fn counter(&mut self, counter: &Counter) {
        self.oddities.add_sample(counter, self.windows.on(self.timeline));
    }

    fn frame(&mut self, event: &FrameEvent) {
        if let FrameStep::Ready { stage, resource } = event.step
            && let Some(frame) = self.cast(&[event.frame], event.time)
        {
            self.readies.push((frame, Ready { time: event.time, stage, resource }));
        }
        if event.step == FrameStep::Sampling(Sampling::Sampled) {
            let frame = self.cast(&[event.frame], event.time);
            self.marks.extend(frame.map(|frame| (frame, event.time)));
        }
    }
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(
        frames: Outlines,
        windows: Windows,
        cast: &[FrameNo],
        observation: Observation,
        cores: usize,
        tables: &'a Tables,
    ) -> Self {
        let mut is_cast = vec![false; frames.len()];
        cast.iter().for_each(|frame| is_cast[frame.index()] = true);
        Self {
            tables,
            frames,
            windows,
            is_cast,
            observation,
            timeline: SourceId(0),
            near: 0,
            helpers: vec![Discard; cores],
            tracks: tables.tracks.iter().map(|_| Track::default()).collect(),
            jobs: Vec::new(),
            batches: Vec::new(),
            readies: Vec::new(),
            marks: Vec::new(),
            turns: Turns::default(),
            oddities: Oddities::default(),
        }
    }

    /// The first of `frames` that is in the scene.
    #[inline]
    fn cast(&mut self, frames: &[FrameId], time: Time) -> Option<FrameNo> {
        let mut found = frames.iter().filter_map(|&id| self.frames.find(id, time, &mut self.near));
        found.find(|frame| self.is_cast[frame.index()])
    }

    /// A span that never ended lasts as long as it was observed, and holds up its frame to the last.
    fn as_observed<'s>(
        &mut self,
        span: &Span<'s>,
        open: &OpenSpan,
        frame: Option<FrameNo>,
    ) -> Option<Span<'s>> {
        let until = self.observation.span_open_until(open, self.tables)?;
        let frame = frame.map(|frame| &self.frames[frame]);
        let end =
            frame.filter(|it| it.ending == Ending::Open).map_or(until, |it| it.end.max(until));
        let innermost = &mut self.tracks[span.track.index()].open_span;
        *innermost = innermost.or(frame.map(|_| span.name));
        let shape = if span.shape == Shape::EndLost { Shape::Overlay } else { span.shape };
        Some(Span { end, shape, ..*span })
    }

    fn mates(&mut self, span: &Span, frame: FrameNo) -> Range<u32> {
        let first = self.batches.len() as u32;
        for id in span.frames.iter().filter(|_| span.frames.len() > 1) {
            let mate = self.cast(&[*id], span.start);
            self.batches.extend(mate.filter(|&mate| mate != frame));
        }
        first..self.batches.len() as u32
    }

    /// A trace with no word for a batch has the same span once for each frame. True if it was one.
    #[inline]
    fn join_twin(&mut self, span: &Span, frame: FrameNo) -> bool {
        let last = self.tracks[span.track.index()].last_job;
        let is_twin = |job: &&mut Job| {
            (job.start, job.end, job.name) == (span.start, span.end, span.name)
                && job.start < job.end
                && job.frame != frame
                && job.mates.end as usize == self.batches.len()
        };
        let Some(twin) = last.and_then(|id| self.jobs[id.index()].as_mut()).filter(is_twin) else {
            return false;
        };
        twin.mates.end += 1;
        self.batches.push(frame);
        true
    }

    fn add_job(&mut self, span: &Span, frame: FrameNo, form: Form) -> JobId {
        let Span { start, end, name, track, launch, .. } = *span;
        let (stage, usage) = (span.stage.unwrap_or(name), span.usage.copied());
        let mates = self.mates(span, frame);
        let job = Job {
            start,
            end,
            name,
            stage,
            track,
            form,
            frame,
            mates,
            first: 0,
            launch,
            usage,
            is_sampled: false,
            open_span: self.tracks[track.index()].open_span.take(),
        };
        self.jobs.push(Some(job));
        *self.tracks[track.index()].last_job.insert(JobId(self.jobs.len() as u32 - 1))
    }

    fn add_framed(&mut self, span: &Span, frame: FrameNo) {
        let is_outermost = span.role == Role::Stage || span.stage.is_none();
        let form = if span.operator.is_some() { Form::Layer } else { Form::Nested };
        let job = is_outermost.then(|| self.add_job(span, frame, form));
        let Span { start, end, name, .. } = *span;
        let segment =
            Segment { start, end, name, stage: span.stage.unwrap_or(name), frame: Some(frame) };
        self.tracks[span.track.index()].add_framed(segment, job, &mut self.jobs);
    }

    pub(super) fn finish(self) -> Scene<'a> {
        let Self { tables, frames, windows, tracks, jobs, batches, readies, marks, turns, .. } =
            self;
        let mut jobs: Vec<_> = jobs.into_iter().flatten().collect();
        let parents = tracks.iter().flat_map(|track| &track.parents).copied().collect();
        let mut lanes: Vec<_> = tracks.into_iter().map(Track::into_lane).collect();
        for (&(track, start, end), name) in
            tables.set_ups.iter().zip(tables.find_name(SET_UP).iter().cycle())
        {
            lanes[track.index()].stints.push(Stint { start, end, holder: Holder::Other(*name) });
        }
        let mut served = Vec::with_capacity(jobs.len());
        let mut on_track = vec![Vec::new(); lanes.len()];
        for (job, id) in jobs.iter().zip((0..).map(JobId)) {
            let mates = &batches[job.mates.start as usize..job.mates.end as usize];
            served.extend([&job.frame].into_iter().chain(mates).map(|&frame| (frame, id)));
            on_track[job.track.index()].extend((job.form != Form::Overlay).then_some(id));
        }
        for (lane, ids) in lanes.iter_mut().zip(on_track) {
            lay_stints(lane, ids, &mut jobs);
        }
        let mut scene = Scene {
            jobs_of: ByFrame::new(&served, frames.len(), |id| jobs[id.index()].end),
            readies: ByFrame::new(&readies, frames.len(), |ready| ready.time),
            turns: turns.by_thread(tables),
            open_jobs: OpenJobs::new(&jobs, &frames),
            tables,
            frames,
            windows,
            jobs,
            batches,
            lanes,
            parents,
        };
        sampling::mark(&mut scene, &marks);
        backpressure::infer(&mut scene);
        wait::index(&mut scene);
        scene
    }
}

impl Track {
    /// Where the roots inside a span that starts then begin on the stack.
    #[inline]
    fn children(&self, start: Time) -> usize {
        self.roots.len() - self.roots.iter().rev().take_while(|root| root.start >= start).count()
    }

    /// Replaces the roots from `children` on with one for the span around them.
    #[inline]
    fn enclose(
        &mut self,
        children: usize,
        first_segment: usize,
        span: &Segment,
        holder: RootHolder,
    ) {
        self.roots.truncate(children);
        self.roots.push(Root { start: span.start, end: span.end, first_segment, holder });
    }

    /// The first segment and the first free moment of a span with these children. One that crosses
    /// an earlier span has only the time after that one.
    #[inline]
    fn place(&self, children: usize, start: Time) -> (usize, Time) {
        let first = self.roots.get(children).map_or(self.segments.len(), |root| root.first_segment);
        (first, self.roots[..children].last().map_or(start, |before| before.end.max(start)))
    }

    #[inline]
    fn add_framed(&mut self, span: Segment, job: Option<JobId>, jobs: &mut [Option<Job>]) {
        let Some(frame) = span.frame else { return };
        let children = self.children(span.start);
        let (first, mut free) = self.place(children, span.start);
        self.parents.extend((children < self.roots.len()).then_some(span.name));
        for child in &self.roots[children..] {
            if let RootHolder::Frame(inner, Some(id)) = child.holder
                && inner == frame
            {
                let open_span = jobs[id.index()].take().and_then(|inner| inner.open_span);
                if let Some(outer) = job.and_then(|job| jobs[job.index()].as_mut()) {
                    outer.open_span = open_span.or(outer.open_span);
                }
            }
            if free < child.start {
                self.segments.push(Segment { start: free, end: child.start, ..span });
            }
            free = free.max(child.end);
        }
        if free < span.end {
            self.segments.push(Segment { start: free, ..span });
        }
        if job.is_some() {
            self.segments[first..].sort_by_key(|segment| segment.start);
            self.abridge(first, &span);
        }
        self.enclose(children, first, &span, RootHolder::Frame(frame, job));
    }

    /// Bounds the memory for a stage of many spans. Each name keeps its exact time.
    fn abridge(&mut self, first: usize, stage: &Segment) {
        if self.segments.len() - first <= SEGMENTS_A_STAGE {
            return;
        }
        let short_ns = stage.end.ns_since(stage.start) / SEGMENTS_A_STAGE as u64;
        let is_short =
            |it: &Segment| it.frame == stage.frame && it.end.ns_since(it.start) <= short_ns;
        let all = self.segments.split_off(first);
        for run in all.chunk_by(|a, b| is_short(a) && is_short(b) && a.end == b.start) {
            let mut sums = IndexMap::<_, i64, FxBuildHasher>::default();
            run.iter().for_each(|it| {
                *sums.entry((it.name, it.stage)).or_default() += it.end.0 - it.start.0
            });
            let mut end = run[0].start;
            for ((name, stage), ns) in sums {
                let start = end;
                end = Time(start.0 + ns);
                self.segments.push(Segment { start, end, name, stage, frame: run[0].frame });
            }
        }
    }

    fn add_other(&mut self, name: NameId, start: Time, end: Time) {
        let children = self.children(start);
        let (first, free) = self.place(children, start);
        let span = Segment { start, end, name, stage: name, frame: None };
        if self.roots[children..].iter().any(|child| !matches!(child.holder, RootHolder::Other)) {
            return self.enclose(children, first, &span, RootHolder::Container);
        }
        self.segments.truncate(first);
        self.roots.truncate(children);
        if self.segments.len() > CROWD
            && let Some((root, last)) = self.roots.last_mut().zip(self.segments.last_mut())
            && matches!(root.holder, RootHolder::Other)
            && end.ns_since(root.end) < CLOSE_NS
        {
            (root.end, last.end) = (end, end);
            return;
        }
        self.segments.extend((free < end).then_some(Segment { start: free, ..span }));
        self.enclose(children, first, &span, RootHolder::Other);
    }

    /// Its stints are those of free spans only, until [`lay_stints`].
    fn into_lane(mut self) -> Lane {
        self.segments.sort_by_key(|segment| segment.start);
        self.segments.dedup_by(|next, last| {
            next.start = next.start.max(last.end);
            next.start >= next.end
        });
        Lane { segments: self.segments, stints: self.others, ..Lane::default() }
    }
}

/// Says who held the track when. Of two that overlap without nesting, the earlier did.
fn lay_stints(lane: &mut Lane, mut ids: Vec<JobId>, jobs: &mut [Job]) {
    ids.sort_by_key(|id| (jobs[id.index()].start, std::cmp::Reverse(jobs[id.index()].end)));
    let mut passed = 0;
    for &id in &ids {
        let job = &mut jobs[id.index()];
        passed += lane.segments[passed..].iter().take_while(|it| it.end <= job.start).count();
        job.first = passed as u32;
        if job.form == Form::Free {
            lane.stints.push(Stint { start: job.start, end: job.end, holder: Holder::Job(id) });
        }
    }

    let mut waiting = ids.iter().filter(|id| jobs[id.index()].form != Form::Free).peekable();
    let mut open: Vec<JobId> = Vec::new();
    for &Segment { start, end, name, frame, .. } in &lane.segments {
        open.extend(std::iter::from_fn(|| waiting.next_if(|id| jobs[id.index()].start <= start)));
        open.retain(|id| jobs[id.index()].end > start);
        let job = open.iter().rfind(|id| Some(jobs[id.index()].frame) == frame);
        let holder = job.map_or(Holder::Other(name), |&id| Holder::Job(id));
        match lane.stints.last_mut().filter(|last| (last.end, last.holder) == (start, holder)) {
            Some(last) => last.end = end,
            None => lane.stints.push(Stint { start, end, holder }),
        }
    }
    lane.stints.sort_by_key(|stint| stint.start);
    lane.stints.dedup_by(|next, last| {
        next.start = next.start.max(last.end);
        next.start >= next.end
    });
}
