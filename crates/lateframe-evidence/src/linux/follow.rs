//! Reads the newest records of one pool, to know what each of its threads is in.

use lateframe_core::format::{ClockSource, FrameRef, NameId, Outcome, Record, Records};
use lateframe_pool::{Pool, Tail, clock};
use rustc_hash::FxHashMap;

use super::beat::Beat;
use super::frames::Frames;
use super::usual::Usual;

/// A chunk that is being claimed shows only a little later, so the chunks are listed at least this often.
const LIST_NS: u64 = 40_000_000;
/// A stream that has had no chunk for this long has ended.
const GONE_NS: u64 = 100_000_000;
const MOST_NAMES: usize = 4096;
/// A span this long may have kept another thread from its core for long enough to matter.
const LONG_SPAN_NS: u64 = 200_000;

/// Turns the recording's ticks into the reference clock's nanoseconds.
pub(super) struct Clock {
    source: ClockSource,
    first: (u64, u64),
    ticks: u64,
    pub(super) now_ns: u64,
    ns_a_tick: f64,
}

impl Clock {
    pub(super) fn new(source: ClockSource) -> Self {
        let (ticks, now_ns) = Self::read(source);
        Self { source, first: (ticks, now_ns), ticks, now_ns, ns_a_tick: 1.0 }
    }

    /// The closer of two tries, since either may be interrupted.
    fn read(source: ClockSource) -> (u64, u64) {
        let once = |()| {
            let (before, ns) = (clock::read(source).0, clock::now_ns());
            (clock::read(source).0.wrapping_sub(before), before, ns)
        };
        let [first, second] = [(); 2].map(once);
        let (_, ticks, ns) = first.min(second);
        (ticks, ns)
    }

    pub(super) fn update(&mut self) {
        (self.ticks, self.now_ns) = Self::read(self.source);
        self.ns_a_tick = (self.now_ns - self.first.1) as f64
            / self.ticks.wrapping_sub(self.first.0).max(1) as f64;
    }

    pub(super) fn ns(&self, ticks: u64) -> u64 {
        self.now_ns.saturating_add_signed(
            (ticks.wrapping_sub(self.ticks) as i64 as f64 * self.ns_a_tick) as i64,
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct OpenSpan {
    pub(super) name: NameId,
    pub(super) start: u64,
    is_stage: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Stage(NameId),
    GapAfter(NameId),
}

pub(super) struct Stream {
    tail: Tail,
    /// Those of its last record.
    pub(super) ticks: u64,
    pub(super) has_tasks: bool,
    listed_ns: u64,
    /// In its process's namespace.
    pub(super) thread: u64,
    pub(super) thread_name: String,
    /// Those of the task that ran last, outermost first.
    pub(super) open: Vec<OpenSpan>,
    /// It has begun a frame or run a stage.
    pub(super) has_frames: bool,
    /// The start of the last stage that ended past its usual time.
    pub(super) last_slow: u64,
    /// The frame that it began last, while that is open, and whether it finished the one before itself.
    own_frame: (Option<FrameRef>, bool),
    /// While that frame is in no stage: the stage that it last left, and when.
    gap: Option<(NameId, u64)>,
    pub(super) beat: Beat,
    /// The last long span that was inside no other, with its start and end in nanoseconds.
    pub(super) last_long_span: Option<(NameId, u64, u64)>,
}

#[derive(Default)]
pub(super) struct Follower {
    pub(super) streams: FxHashMap<u32, Stream>,
    pub(super) usual: FxHashMap<Step, Usual>,
    /// The pool's count of chunks at the last two listings, and the time of the last.
    listed: ([u64; 2], u64),
    records: Vec<u8>,
}

impl Follower {
    /// Says whether any thread has recorded anything.
    pub(super) fn read(&mut self, pool: &Pool, clock: &Clock, frames: &mut Frames) -> bool {
        let (tickets, now_ns, mut is_active) = (pool.tickets(), clock.now_ns, false);
        let (usual, records) = (&mut self.usual, &mut self.records);
        let mut read = |stream: &mut Stream, frames: &mut Frames| {
            let is_intact = pool.read_on(&mut stream.tail, records);
            is_active |= !records.is_empty();
            is_intact.then(|| stream.decode(records, (pool, clock), usual, frames)).is_some()
        };
        self.streams.values_mut().for_each(|stream| _ = read(stream, frames));
        if self.listed.0 == [tickets; 2] && now_ns < self.listed.1 + LIST_NS {
            return is_active;
        }
        self.listed = ([tickets, self.listed.0[0]], now_ns);
        for tail in pool.tails() {
            match self.streams.get_mut(&tail.stream()) {
                Some(stream) if stream.tail.sequence() == tail.sequence() => {
                    stream.listed_ns = now_ns
                }
                Some(stream) => {
                    let is_next = read(stream, frames)
                        && tail.sequence() == stream.tail.sequence().wrapping_add(1);
                    (!is_next && stream.has_frames).then(|| frames.forget());
                    (stream.tail, stream.ticks, stream.listed_ns) = (tail, 0, now_ns);
                    read(stream, frames);
                }
                None => {
                    _ = read(
                        self.streams.entry(tail.stream()).or_insert(Stream::new(tail, now_ns)),
                        frames,
                    )
                }
            }
        }
        self.streams.retain(|_, stream| now_ns < stream.listed_ns + GONE_NS);
        is_active
    }
}

impl Stream {
    fn new(tail: Tail, listed_ns: u64) -> Self {
        let (ticks, thread, thread_name, open, has_frames, last_slow, own_frame, gap) =
            Default::default();
        Self {
            tail,
            ticks,
            has_tasks: false,
            listed_ns,
            thread,
            thread_name,
            open,
            has_frames,
            last_slow,
            own_frame,
            gap,
            beat: Beat::default(),
            last_long_span: None,
        }
    }

    /// Outermost first.
    pub(super) fn stages(&self) -> impl DoubleEndedIterator<Item = &OpenSpan> {
        self.open.iter().filter(|span| span.is_stage)
    }

    /// What it is in that has a usual time, with the start of each. Between its stages, a thread that
    /// serves its frames from begin to end is in a gap.
    pub(super) fn steps(&self) -> impl Iterator<Item = (Step, u64)> {
        let gap = self.gap.filter(|_| self.own_frame.1).map(|it| (Step::GapAfter(it.0), it.1));
        self.stages().map(|it| (Step::Stage(it.name), it.start)).chain(gap)
    }

    fn decode(
        &mut self,
        bytes: &[u8],
        (pool, clock): (&Pool, &Clock),
        usual: &mut FxHashMap<Step, Usual>,
        frames: &mut Frames,
    ) {
        for (delta, record) in Records::new(bytes).flatten() {
            self.ticks = self.ticks.wrapping_add(delta);
            let start = self.ticks;
            if let Record::Stage { .. } | Record::FrameEnd { .. } | Record::Task { .. } = record {
                let gap = self
                    .gap
                    .take()
                    .map(|it| (it.0, clock.ns(start).saturating_sub(clock.ns(it.1))));
                gap.inspect(|&(name, ns)| usual.entry(Step::GapAfter(name)).or_default().add(ns));
            }
            match record {
                Record::Begin { name } => self.open.push(OpenSpan { name, start, is_stage: false }),
                Record::Stage { name, .. } => {
                    self.open.push(OpenSpan { name, start, is_stage: true })
                }
                Record::End { under } => {
                    let Some(place) = self.open.len().checked_sub(under as usize + 1) else {
                        continue;
                    };
                    let span = self.open.remove(place);
                    if self.open.is_empty() {
                        let [from_ns, to_ns] = [span.start, start].map(|it| clock.ns(it));
                        let long = (to_ns.saturating_sub(from_ns) >= LONG_SPAN_NS)
                            .then_some((span.name, from_ns, to_ns));
                        self.last_long_span = long.or(self.last_long_span);
                    }
                    if span.is_stage {
                        self.beat.end_stage(clock.ns(start));
                        self.has_frames = true;
                        (usual.len() >= MOST_NAMES).then(|| usual.clear());
                        let (own, ns) = (
                            usual.entry(Step::Stage(span.name)).or_default(),
                            clock.ns(start).saturating_sub(clock.ns(span.start)),
                        );
                        own.overdue_ns(ns).inspect(|_| self.last_slow = span.start);
                        own.add(ns);
                        let is_in_gap =
                            self.own_frame.0.is_some() && self.stages().next().is_none();
                        self.gap = is_in_gap.then_some((span.name, start));
                    }
                }
                Record::Start { thread, thread_name, .. } => {
                    self.thread = thread;
                    thread_name.clone_into(&mut self.thread_name);
                    self.open.clear();
                }
                Record::Task { .. } => {
                    (self.open, self.own_frame) = Default::default();
                    self.has_tasks = true;
                }
                Record::Open { name, age_ticks, frame } => {
                    self.open.push(OpenSpan {
                        name,
                        start: start.wrapping_sub(age_ticks),
                        is_stage: frame != FrameRef::NONE,
                    });
                }
                Record::Run { key, deadline_ns, .. } => frames.define(key, deadline_ns),
                Record::FrameBegin { frame, .. } => {
                    self.has_frames = true;
                    let is_in_gap = self.stages().next().is_none();
                    self.own_frame = (Some(frame), self.own_frame == (None, true));
                    self.gap = is_in_gap.then_some((NameId::NONE, start));
                    self.beat.begin_frame(clock.ns(start));
                    frames.begin(frame, clock.ns(start), pool);
                }
                Record::FrameEnd { frame, .. }
                | Record::FinishedAt { frame, .. }
                | Record::Abandoned { frame } => {
                    let is_finished =
                        matches!(record, Record::FrameEnd { outcome: Outcome::FINISHED, .. });
                    (self.own_frame.0 == Some(frame))
                        .then(|| (self.own_frame, self.gap) = ((None, is_finished), None));
                    frames.end(frame, clock.ns(start));
                }
                _ => {}
            }
        }
    }
}
