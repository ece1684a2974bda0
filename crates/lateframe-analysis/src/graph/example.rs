//! Small pipelines for the unit tests of rules and replays.
//!
//! Frames are 1,000 ms apart, and their times are milliseconds from there. Threads have numbers.

use super::Graph;
use crate::Trace;
use crate::answer::Analysis;
use crate::model::{
    FrameEvent, FrameId, FrameStep, Kind, Process, ProcessId, Role, RunId, Shape, SourceId, Span,
    Tables, Time, Track, TrackId,
};
use crate::path::{Behind, Part, parts};
use crate::read::Listed;
use crate::window::{JobId, Purpose};

pub(crate) const MS: i64 = 1_000_000;
const THREADS: u32 = 32;
const DEVICE: TrackId = TrackId(THREADS);
const MAIN: RunId = RunId(0);
const INNER: RunId = RunId(1);

pub(crate) struct Example(Trace);

pub(crate) struct Frame<'a> {
    pub(crate) id: i64,
    tables: &'a mut Tables,
    listed: &'a mut Listed,
    begin: i64,
    end: Option<(i64, FrameStep)>,
    /// Its last stage, and the last end of any.
    stage: Option<Span<'static>>,
    last: i64,
}

impl Frame<'_> {
    fn time(&self, ms: i64) -> Time {
        Time((1000 * self.id + ms) * MS)
    }

    fn new_span(&mut self, name: &str, track: TrackId, start: i64, end: i64) -> Span<'static> {
        let (name, domain) = (self.tables.name(name), self.tables[track].domain);
        let stage = self.stage.map(|stage| stage.name);
        Span { end: self.time(end), stage, ..Span::new(track, domain, name, self.time(start)) }
    }

    fn new_stage(&mut self, name: &str, track: i64, start: i64, end: i64) -> Span<'static> {
        let span = self.new_span(name, TrackId(track as u32), start, end);
        Span { role: Role::Stage, stage: Some(span.name), ..span }
    }

    fn add(&mut self, span: Span<'static>) -> &mut Self {
        self.listed.spans.push((span, vec![FrameId { run: MAIN, id: self.id as u64 }]));
        self
    }

    fn add_ends(&mut self, frame: FrameId, begin: i64, (end, step): (i64, FrameStep)) {
        let (at, end) = (self.time(begin), self.time(end));
        let begin = FrameEvent { frame, time: at, step: FrameStep::Begin { at, track: None } };
        self.listed.events.extend([begin, FrameEvent { frame, time: end, step }]);
    }

    pub(crate) fn stage(&mut self, name: &str, track: i64, start: i64, end: i64) -> &mut Self {
        let stage = self.new_stage(name, track, start, end);
        (self.stage, self.last) = (Some(stage), self.last.max(end));
        self.add(stage)
    }

    /// A stage of this frame and the next.
    pub(crate) fn batch(&mut self, name: &str, track: i64, start: i64, end: i64) {
        self.stage(name, track, start, end);
        let next = FrameId { run: MAIN, id: self.id as u64 + 1 };
        self.listed.spans.last_mut().unwrap().1.push(next);
    }

    /// Inside the last stage.
    pub(crate) fn span(&mut self, name: &str, track: i64, start: i64, end: i64) -> &mut Self {
        let span = self.new_span(name, TrackId(track as u32), start, end);
        self.add(span)
    }

    /// On the device, launched from a thread at a time.
    pub(crate) fn kernel(
        &mut self,
        name: &str,
        (track, at): (i64, i64),
        start: i64,
        end: i64,
    ) -> &mut Self {
        let (launch, span) =
            (Some((TrackId(track as u32), self.time(at))), self.new_span(name, DEVICE, start, end));
        self.add(Span { shape: Shape::Free, launch, ..span })
    }

    /// A frame of another run that is all one stage.
    pub(crate) fn inner_frame(&mut self, name: &str, track: i64, start: i64, end: i64) {
        let (frame, stage) = (
            FrameId { run: INNER, id: self.listed.spans.len() as u64 },
            self.new_stage(name, track, start, end),
        );
        self.listed.spans.push((stage, vec![frame]));
        self.add_ends(frame, start, (end, FrameStep::Finish));
    }

    pub(crate) fn begins(&mut self, ms: i64) -> &mut Self {
        self.begin = ms;
        self
    }

    /// Otherwise it ends with its last stage.
    pub(crate) fn ends(&mut self, ms: i64) {
        self.end = Some((ms, FrameStep::Finish));
    }

    pub(crate) fn dropped(&mut self, ms: i64) {
        self.end = Some((ms, FrameStep::Drop { reason: None }));
    }
}

impl Example {
    pub(crate) fn of(frames: i64, fill: impl Fn(&mut Frame)) -> Self {
        Self::of_tasks(frames, &[], fill)
    }

    /// With any `holding`, the threads are tasks of one event loop, and those stages let no other run.
    pub(crate) fn of_tasks(frames: i64, holding: &[&str], fill: impl Fn(&mut Frame)) -> Self {
        let (mut tables, mut listed) = (Tables::default(), Listed::default());
        let source = tables.add_source("example".into());
        tables.add_process(Process { pid: 1, name: "example".into() });
        for id in 0..=THREADS {
            let (domain, thread) =
                if id < THREADS { ("CPU", Some((ProcessId(0), id.into()))) } else { ("NPU", None) };
            let domain = tables.domain(domain);
            let track = tables.add_track(Track { source, name: id.to_string(), domain, thread });
            tables
                .hosts
                .extend(thread.filter(|_| !holding.is_empty()).map(|_| (track, TrackId(0))));
        }
        ["main", "inner"].into_iter().for_each(|name| _ = tables.add_run(SourceId(0), name, None));
        for id in 0..frames {
            let mut frame = Frame {
                id,
                tables: &mut tables,
                listed: &mut listed,
                begin: 0,
                end: None,
                stage: None,
                last: 0,
            };
            fill(&mut frame);
            let end = frame.end.unwrap_or((frame.last, FrameStep::Finish));
            frame.add_ends(FrameId { run: MAIN, id: id as u64 }, frame.begin, end);
        }
        listed
            .spans
            .iter_mut()
            .for_each(|(span, _)| span.holds_thread = holding.contains(&&tables[span.name]));
        Self(listed.open(tables))
    }

    fn analyse<T>(&self, look: impl Fn(&Graph, &Analysis) -> T) -> T {
        let (pass, mut found) = (self.0.first_pass().unwrap(), None);
        let analysis = Analysis::new(&self.0, pass, (Purpose::Predict, true), |_, _| true).unwrap();
        let visit = |graph: &Graph| {
            found = Some(look(graph, &analysis));
            Ok(())
        };
        analysis.for_each_graph(Purpose::Predict, &[], visit).unwrap();
        found.unwrap()
    }

    pub(crate) fn with_graph<T>(&self, look: impl Fn(&Graph) -> T) -> T {
        self.analyse(|graph, _| look(graph))
    }

    /// Each part of the frame, as its name or kind and its milliseconds.
    pub(crate) fn path(&self, id: u64) -> Vec<String> {
        self.analyse(|graph, analysis| {
            let (frame, mut all) = (graph.frame_with_id(id), Vec::<(&str, u64)>::new());
            for Part { kind, name, ahead, ns, .. } in parts(graph, &analysis.baseline, frame) {
                let label = match ahead.map(|ahead| ahead.how) {
                    Some(Behind::Track) => "queue",
                    Some(Behind::Backpressure) => "blocked",
                    Some(Behind::Batch) => "batch",
                    None => name
                        .filter(|_| kind == Kind::Run)
                        .map_or("gap", |name| &self.0.tables[name]),
                };
                match all.last_mut().filter(|last| last.0 == label) {
                    Some(last) => last.1 += ns,
                    None => all.push((label, ns)),
                }
            }
            all.into_iter().map(|(label, ns)| format!("{label} {}", ns / MS as u64)).collect()
        })
    }

    /// The stages that this one waited for, the last first.
    pub(crate) fn followed(&self, id: u64, name: &str) -> Vec<String> {
        self.with_graph(|graph| {
            let edges = graph.edges_of(graph.activities_of(graph.job_named(id, name)).start);
            edges.iter().map(|edge| self.0.tables[graph.job_of(edge.from).name].into()).collect()
        })
    }

    pub(crate) fn wait_ms(&self, id: u64, name: &str) -> i64 {
        self.with_graph(|graph| {
            let job = graph.job_named(id, name);
            (graph.window[job].start - graph.arrivals[job].ready) / MS
        })
    }

    /// Of the stage's queue in the first frame. `usize::MAX` is no limit.
    pub(crate) fn workers(&self, name: &str) -> usize {
        self.with_graph(|graph| {
            let queue = &graph.queues[graph.queue_of(graph.job_named(0, name)).unwrap()];
            if queue.is_unlimited { usize::MAX } else { queue.workers.len() }
        })
    }

    pub(crate) fn queues_for(&self, id: u64, name: &str) -> bool {
        self.with_graph(|graph| graph.turn_of(graph.job_named(id, name)).is_some())
    }

    pub(crate) fn begins_after_the_last(&self, id: u64) -> bool {
        self.with_graph(|graph| {
            let begin = graph.window.jobs_of(graph.frame_with_id(id)).start;
            !graph.edges_of(graph.activities_of(begin).start).is_empty()
        })
    }
}

impl Graph<'_> {
    pub(crate) fn frame_with_id(&self, id: u64) -> usize {
        self.window.frames.iter().position(|it| it.frame.id == FrameId { run: MAIN, id }).unwrap()
    }

    pub(crate) fn job_named(&self, id: u64, name: &str) -> JobId {
        let mut jobs = self.window.spans_of(self.frame_with_id(id));
        jobs.find(|&job| &self.window.tables[self.window[job].name] == name).unwrap()
    }
}
