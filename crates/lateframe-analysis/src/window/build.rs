//! Nests a window's spans into jobs.
//!
//! Spans come as they end, so each finds those that were inside it on top of its track's stack.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::contents::{Form, FrameNo, Job, Segment, ThreadHold, Window};
use super::item::{Item, SpanItem};
use super::others::Others;
use crate::frames::{Ending, FrameTable, Reached, last_values};
use crate::model::{FrameId, NameId, Role, Shape, Time, TrackId};

/// In a job with more segments than this, each run of short ones is summed up by name.
const SEGMENTS_A_JOB: usize = 256;
/// On a track with more spans of no frame than this, neighbours closer than `CLOSE_NS` are joined.
const CROWD: usize = 20_000;
const CLOSE_NS: i64 = 10_000;
/// A task's span that lets other tasks run for this long may have queued, so it is a job of its own.
const AWAITED_NS: u64 = 500_000;

/// A span that nothing has been found to enclose so far.
struct Root {
    start: Time,
    end: Time,
    first_segment: usize,
    /// The CPU time of the jobs that it is or holds.
    jobs_cpu_ns: u64,
    kind: RootKind,
    /// In a span of no frame, the time under each set of watched names.
    watched: Vec<(u32, i64)>,
}

#[derive(Clone, Copy)]
enum RootKind {
    /// Part of a job that has yet to end.
    Detail,
    /// With whether it stays a job inside another of its frame.
    Job(usize, bool),
    OtherWork(NameId),
    /// A span of no frame with stages inside, such as a worker's loop. It keeps nothing waiting.
    Container,
}

#[derive(Default)]
struct Track {
    roots: Vec<Root>,
    segments: Vec<Segment>,
    /// The innermost span that never ended, until the job around it comes.
    open_span: Option<NameId>,
}

/// A job that may yet turn out to be part of another.
struct Found {
    job: Job,
    segments: Vec<Segment>,
    frames: Vec<FrameNo>,
    batch_size: usize,
}

pub(super) struct Builder<'a, 'b> {
    window: Window<'a>,
    watched: &'b [NameId],
    table: Option<FrameTable>,
    near: usize,
    tracks: FxHashMap<TrackId, Track>,
    found: Vec<Option<Found>>,
    others: Vec<Job>,
    /// Those of the present span.
    frames: Vec<FrameNo>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub(super) fn new(window: Window<'a>, watched: &'b [NameId]) -> Self {
        let (table, near, tracks, found, others, frames) = Default::default();
        Self { window, watched, table, near, tracks, found, others, frames }
    }

    fn find(&mut self, id: FrameId, time: Time) -> Option<FrameNo> {
        let all = || FrameTable::new(self.window.frames.iter().map(|it| &it.frame));
        self.table.get_or_insert_with(all).find(id, time, &mut self.near)
    }

    pub(super) fn add(&mut self, item: Item) {
        match item {
            Item::Header { .. } => {}
            Item::Frame(member) => self.window.frames.push(member),
            Item::Span(span) => self.add_span(&span),
            Item::Plain(mut span, each) => {
                let origin = span.start;
                for (name, start, ns) in each {
                    (span.name, span.start, span.ns) = (name, origin.after(start), ns.into());
                    self.add_span(&span);
                }
            }
            Item::Others(id, track, time, Others { start, end, count, last: (frame, stage) }) => {
                // They matter only from when the frame after them could have been waiting.
                let begin = self.find(id, time).map_or(end, |next| self.window.frame(next).begin);
                if start.max(begin) < end {
                    self.window.others.insert((track, end), (frame, count as usize));
                    self.others.push(Job::new(Form::Others, stage, track, start.max(begin), end));
                }
            }
            Item::Ready(id, ready) => {
                self.find(id, ready.time)
                    .inspect(|&frame| self.window.readies.push((frame, ready)));
            }
            Item::Milestone(id, time, name, track) => {
                if let Some(frame) =
                    self.find(id, time).filter(|&it| time <= self.window.frame(it).end)
                {
                    self.window.milestones.entry(frame).or_default().push(Reached {
                        time,
                        name,
                        track,
                    });
                }
            }
            Item::Attribute(attribute) => {
                if let Some(frame) = self.find(attribute.frame, attribute.time) {
                    self.window
                        .attributes
                        .entry(self.window.frames[frame].number)
                        .or_default()
                        .push(attribute);
                }
            }
            Item::Sampled(id, time) => {
                self.find(id, time).inspect(|&frame| self.window.sampled.push((frame, time)));
            }
            Item::Sample(track, name, sample) if sample.2.is_finite() => {
                self.window.series.entry((track, name)).or_default().push(sample)
            }
            Item::Sample(..) => {}
            Item::Input(input) => self.window.inputs.push(input),
            Item::Collection(collection) => self.window.collections.push(collection),
        }
    }

    fn add_span(&mut self, span: &SpanItem) {
        let SpanItem { track, name, start, .. } = *span;
        let mut end = Time(start.0.saturating_add_unsigned(span.ns));
        self.frames.clear();
        for &id in &*span.frames {
            self.find(id, start).inspect(|&frame| self.frames.push(frame));
        }
        self.frames.sort_unstable();
        if span.holds_thread {
            let is_inner = |it: &mut ThreadHold| it.track == track && it.start >= start;
            while self.window.holds.pop_if(is_inner).is_some() {}
            self.window.holds.push(ThreadHold { start, end, track });
        }
        let is_watched =
            |it: NameId| it == name || Some(it) == span.stage || Some(it) == span.operator;
        let watched =
            self.watched.iter().rev().fold(0, |bits, &it| bits << 1 | u32::from(is_watched(it)));
        let Some(&frame) = self.frames.first() else {
            return match span.shape {
                _ if !span.frames.is_empty() => {}
                Shape::EndLost | Shape::Overlay => {}
                Shape::Free => {
                    let job = Job::new(Form::Free, name, track, start, end);
                    push_other_work(&mut self.window, job, &[(watched, end - start)]);
                }
                _ => self.add_other_work(span, end, watched),
            };
        };
        if span.is_open {
            // It holds its frame up to the last.
            let own = self.window.frame(frame);
            end = if own.ending == Ending::Open { end.max(own.end) } else { end };
            self.tracks.entry(track).or_default().open_span.get_or_insert(name);
        }
        if !span.measures.is_empty() {
            let readings = (span.stage.unwrap_or(name), name, span.domain, span.measures.to_vec());
            self.window.measures.entry(frame).or_default().push(readings);
        }
        let own = Segment {
            start,
            end,
            name,
            stage: span.stage.unwrap_or(name),
            calls: 1,
            watched,
            has_children: false,
            is_layer: span.operator.is_some(),
        };
        match span.shape {
            Shape::EndLost if start == end => {}
            Shape::Overlay => _ = self.add_job(span, &own, Form::Overlay, vec![own]),
            Shape::Free => _ = self.add_job(span, &own, Form::Free, vec![own]),
            _ => self.add_nested(span, own, frame),
        }
    }

    fn add_job(
        &mut self,
        span: &SpanItem,
        own: &Segment,
        form: Form,
        segments: Vec<Segment>,
    ) -> usize {
        let track = self.tracks.entry(span.track).or_default();
        let job = Job {
            stage: own.stage,
            launch: span.launch,
            usage: span.usage,
            open_span: track.open_span.take(),
            ..Job::new(form, own.name, span.track, own.start, own.end)
        };
        // What runs inside a batch is counted with the first of its frames.
        let batch_size = if span.role == Role::Detail { 1 } else { span.frames.len() };
        let frames = self.frames.iter().copied().take(batch_size).collect();
        self.found.push(Some(Found { job, segments, frames, batch_size }));
        self.found.len() - 1
    }

    fn add_nested(&mut self, span: &SpanItem, mut own: Segment, frame: FrameNo) {
        let is_task = self.window.tables.hosts.contains_key(&span.track);
        let awaits = is_task && !span.holds_thread && !own.is_layer && span.ns >= AWAITED_NS;
        let stays = span.role == Role::InnerStage || awaits && span.frames.len() == 1;
        let is_job = stays || span.role == Role::Stage || span.stage.is_none();

        let track = self.tracks.entry(span.track).or_default();
        let children = track.roots.len()
            - track.roots.iter().rev().take_while(|it| it.start >= own.start).count();
        let first_segment =
            track.roots.get(children).map_or(track.segments.len(), |it| it.first_segment);
        let (inner_end, mut free, mut jobs_cpu_ns) = (track.segments.len(), own.start, 0);
        let mut absorbed = Vec::new();
        own.has_children = children < track.roots.len();
        for child in track.roots.drain(children..) {
            let is_part = |it: &mut Found| it.frames == [frame];
            let inner = match child.kind {
                RootKind::Job(id, false) => self.found[id].take_if(is_part),
                _ => None,
            };
            if let Some(inner) = inner {
                absorbed.extend(inner.segments);
                track.open_span = inner.job.open_span.or(track.open_span);
            } else {
                jobs_cpu_ns += child.jobs_cpu_ns;
                if !matches!(child.kind, RootKind::Detail) {
                    continue;
                }
            }
            if free < child.start {
                track.segments.push(Segment { start: free, end: child.start, ..own });
                own.calls = 0;
            }
            free = free.max(child.end);
        }
        if free < own.end || own.calls > 0 {
            track.segments.push(Segment { start: free.min(own.end), ..own });
        }
        if own.watched != 0 {
            let inner = track.segments[first_segment..inner_end].iter_mut().chain(&mut absorbed);
            inner.for_each(|it| it.watched |= own.watched);
        }
        track.segments.append(&mut absorbed);

        let mut kind = RootKind::Detail;
        if is_job {
            let segments = fill(track.segments.split_off(first_segment), &own);
            // Each leg between two milestones needs the segments that it really had.
            let has_milestones = self.window.frame(frame).has_milestones;
            let segments = if has_milestones { segments } else { sum_up(segments, &own) };
            let form = if own.is_layer { Form::Layer } else { Form::Nested };
            let id = self.add_job(span, &own, form, segments);
            let usage = self.found[id].as_mut().and_then(|it| it.job.usage.as_mut());
            let cpu_ns = span.usage.map_or(span.ns, |it| it.cpu_ns.min(span.ns));
            usage.into_iter().for_each(|it| it.cpu_ns = it.cpu_ns.saturating_sub(jobs_cpu_ns));
            (kind, jobs_cpu_ns) = (RootKind::Job(id, stays), cpu_ns);
        }
        let root = Root {
            start: own.start,
            end: own.end,
            first_segment,
            jobs_cpu_ns,
            kind,
            watched: Vec::new(),
        };
        self.tracks.entry(span.track).or_default().roots.push(root);
    }

    fn add_other_work(&mut self, span: &SpanItem, end: Time, own_bits: u32) {
        let Track { roots, segments, .. } = self.tracks.entry(span.track).or_default();
        let children =
            roots.len() - roots.iter().rev().take_while(|it| it.start >= span.start).count();
        let awaits = !span.holds_thread && self.window.tables.hosts.contains_key(&span.track);
        let first_segment = roots.get(children).map_or(segments.len(), |it| it.first_segment);
        let mut kind = RootKind::OtherWork(span.name);
        if roots[children..].iter().any(|it| awaits || !matches!(it.kind, RootKind::OtherWork(_))) {
            push_roots(&mut self.window, &roots[children..], span.track);
            kind = RootKind::Container;
        }
        let mut watched = Vec::new();
        for (bits, ns) in roots.drain(children..).flat_map(|it| it.watched) {
            add_time(&mut watched, bits | own_bits, ns);
        }
        let rest_ns = (end - span.start) - watched.iter().map(|it| it.1).sum::<i64>();
        add_time(&mut watched, own_bits, rest_ns);
        let is_crowded = roots.len() > CROWD && matches!(kind, RootKind::OtherWork(_));
        let is_close =
            |it: &&mut Root| matches!(it.kind, RootKind::OtherWork(_)) && end - it.end < CLOSE_NS;
        match roots.last_mut().filter(|_| is_crowded).filter(is_close) {
            Some(last) => {
                last.end = end;
                watched.into_iter().for_each(|(bits, ns)| add_time(&mut last.watched, bits, ns));
            }
            None => roots.push(Root {
                start: span.start,
                end,
                first_segment,
                jobs_cpu_ns: 0,
                kind,
                watched,
            }),
        }
    }

    pub(super) fn finish(mut self) -> Window<'a> {
        let mut window = self.window;
        window.jobs.reserve(self.found.len() + self.others.len() + 2 * window.frames.len());
        let mut tracks: Vec<_> = self.tracks.into_iter().collect();
        tracks.sort_by_key(|it| it.0);
        tracks.iter().for_each(|(id, track)| push_roots(&mut window, &track.roots, *id));
        // Work of no frame among other windows' frames is counted with those.
        self.others.sort_by_key(|job| (job.track, job.start));
        window.jobs.retain(|job| {
            let earlier = &self.others
                [..self.others.partition_point(|it| (it.track, it.start) < (job.track, job.end))];
            earlier.last().is_none_or(|it| it.track != job.track || it.end <= job.start)
        });
        window.jobs.append(&mut self.others);
        for (id, Found { job, segments, mut frames, batch_size }) in
            self.found.into_iter().flatten().enumerate()
        {
            let place = window.segments.len()..window.segments.len() + segments.len();
            window.segments.extend(segments);
            frames.sort_unstable();
            frames.dedup();
            let batch = Some((id, batch_size as u32)).filter(|it| it.1 > 1);
            let of = |frame| Job {
                frame: Some(frame),
                segments: place.clone(),
                batch,
                is_copy: frame != frames[0],
                ..job
            };
            window.jobs.extend(frames.iter().copied().map(of));
        }
        window.milestones.values_mut().for_each(|all| all.sort_by_key(|it| it.time));
        for all in window.attributes.values_mut() {
            all.sort_by_key(|it| it.time);
            *all = last_values(all).to_vec();
        }
        window.readies.sort_by_key(|(frame, ready)| (*frame, ready.time));
        window.inputs.sort_by_key(|it| (it.track, it.time));
        window.collections.sort_by_key(|it| it.end);
        window.add_begins_and_ends();
        window
    }
}

fn add_time(watched: &mut Vec<(u32, i64)>, bits: u32, ns: i64) {
    match watched.iter_mut().find(|it| it.0 == bits) {
        Some((_, sum_ns)) => *sum_ns += ns,
        None => watched.extend((bits != 0).then_some((bits, ns))),
    }
}

fn push_roots(window: &mut Window, roots: &[Root], track: TrackId) {
    for root in roots {
        if let RootKind::OtherWork(name) = root.kind {
            let job = Job::new(Form::Nested, name, track, root.start, root.end);
            push_other_work(window, job, &root.watched);
        }
    }
}

/// It has segments only for the time that is watched.
fn push_other_work(window: &mut Window, job: Job, watched: &[(u32, i64)]) {
    let (first, mut start, name) = (window.segments.len(), job.start, job.name);
    for &(watched, ns) in watched.iter().filter(|it| it.0 != 0) {
        let (end, has_children, is_layer) = ((start + ns).clamp(start, job.end), false, false);
        window.segments.push(Segment {
            start,
            end,
            name,
            stage: name,
            calls: 1,
            watched,
            has_children,
            is_layer,
        });
        start = end;
    }
    window.jobs.push(Job { segments: first..window.segments.len(), ..job });
}

/// Puts a job's segments in order so that they fill it.
fn fill(mut all: Vec<Segment>, job: &Segment) -> Vec<Segment> {
    all.sort_by_key(|it| (it.start, it.end));
    // Spans that cross each other leave overlaps and holes.
    let mut free = job.start;
    for segment in &mut all {
        (segment.start, segment.end) = (free, segment.end.clamp(free, job.end));
        free = segment.end;
    }
    all.last_mut().into_iter().for_each(|last| last.end = job.end);
    all
}

/// Bounds the number of a job's segments. Each name keeps its time.
fn sum_up(all: Vec<Segment>, job: &Segment) -> Vec<Segment> {
    if all.len() <= SEGMENTS_A_JOB {
        return all;
    }
    let is_short =
        |it: &Segment| it.end - it.start <= (job.end - job.start) / SEGMENTS_A_JOB as i64;
    let mut fewer = Vec::new();
    for run in all.chunk_by(|a, b| is_short(a) && is_short(b)) {
        let mut sums = IndexMap::<_, (Segment, i64, u32), FxBuildHasher>::default();
        for it in run {
            let (_, ns, calls) = sums.entry((it.name, it.stage, it.watched)).or_insert((*it, 0, 0));
            (*ns, *calls) = (*ns + (it.end - it.start), calls.saturating_add(it.calls));
        }
        let mut end = run[0].start;
        for (first, ns, calls) in sums.into_values() {
            fewer.push(Segment { start: end, end: end + ns, calls, ..first });
            end = end + ns;
        }
    }
    fewer
}
