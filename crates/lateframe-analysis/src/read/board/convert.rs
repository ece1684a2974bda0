//! Turns one core's chunks into an ordinary trace, with a thread for each task.
//!
//! A board's chunks do not list their open spans, and mix the events of all tasks. Here the spans
//! are followed from chunk to chunk, and given up wherever events are missing.

use std::collections::{BTreeMap, BTreeSet};

use lateframe_core::format::{Block, FrameRef, Mode, NameId, Outcome, Record, RunKey, Totals};
use rustc_hash::{FxHashMap, FxHashSet};

use super::accounts::account;
use super::align::Alignment;
use super::lapses::Lapses;
use super::notes::Note;
use super::overlap::Overlap;
use super::recording::{Chunk, Recording, run_key};
use super::scheduler::Scheduler;
use super::thread::{OpenSpan, Thread};
use super::totals::{self, Kept};
use crate::model::schedule::{BoardName, Schedule, TaskState};
use crate::model::units::{printable, tally_warnings};
use crate::model::{SourceId, Time};
use crate::read::lft::{BoardAccounts, push_block as push};

/// Far more than a board has stack for. Deeper spans are skipped, so that a chunk's context fits it.
const DEPTH: usize = 512;
/// The name of what the board had no room for. A port gives it to the tasks that it has none for.
const SHARED: &str = "(too many names)";

pub(super) struct Converter<'a> {
    pub(super) recording: &'a Recording,
    pub(super) alignment: &'a Alignment,
    pub(super) names: FxHashMap<NameId, String>,
    runs: FxHashMap<u64, RunKey>,
    /// The names that readings have.
    pub(super) counters: BTreeSet<NameId>,
    pub(super) threads: BTreeMap<BoardName, Thread>,
    scheduler: Scheduler,
    /// Of the last record.
    now_ns: u64,
    busy_ns: u64,
    kept: Kept,
    overlap: Overlap,
    lapses: Lapses,
    /// The frames in flight that are left out, and how many of those take no tick.
    left_out: FxHashSet<FrameRef>,
    still_frames: u32,
    /// The spans that were open when a task left a track that it shares.
    mixed_spans: u64,
}

/// `names_core` puts the core's name before each warning.
pub(super) fn convert(
    recording: &Recording,
    alignment: &Alignment,
    source: SourceId,
    names_core: bool,
) -> (Vec<u8>, BoardAccounts) {
    let runs = recording.names().filter(|(_, name)| name.deadline_us.is_some());
    let (names, lapses) =
        (recording.names().map(|(id, name)| (id, name.text)), Lapses::of(recording));
    let mut converter = Converter {
        recording,
        alignment,
        names: names.chain([(NameId::OVERFLOW, SHARED.into())]).collect(),
        runs: runs.map(|(id, name)| (id.0.into(), run_key(&name.text))).collect(),
        counters: BTreeSet::new(),
        threads: BTreeMap::new(),
        scheduler: Scheduler::new(lapses.has_waits),
        now_ns: 0,
        busy_ns: 0,
        kept: Kept::default(),
        overlap: Overlap::of(recording),
        lapses,
        left_out: FxHashSet::default(),
        still_frames: 0,
        mixed_spans: 0,
    };
    let (mut read, mut still, mut previous) = (0, 0, None::<(&Chunk, usize)>);
    for chunk in recording.chunks.values() {
        let follows = previous.is_some_and(|(last, played)| {
            let (last, own) = (last.header, chunk.header);
            (last.events_before.wrapping_add(played as u32), last.dropped)
                == (own.events_before, own.dropped)
        });
        let played = recording.running_events(chunk);
        converter.play(chunk, follows && recording.header.mode() != Mode::WORST);
        (read, previous) = (read + played as u64, Some((chunk, played)));
        still += (chunk.timed(&recording.header).count() - played) as u64;
    }

    let mut accounts = account(recording, read, still);
    accounts.warnings.extend(alignment.warning.clone().into_iter().chain(converter.left_open()));
    (accounts.clock, accounts.busy_ns) = (alignment.clock.clone(), converter.busy_ns);
    converter.kept.has_tasks = converter.lapses.has_switches;
    accounts.warnings.extend(converter.lapses.warnings().chain(tally_warnings([(
        converter.mixed_spans,
        "span",
        "left out, being open at a switch from one of several tasks that share a track; make room for more names or tasks",
    )])));
    let left_out = converter.lapses.still.union(&converter.lapses.doubtful);
    accounts.left_out = left_out.map(|&(_, begin)| Time(converter.time(begin) as i64)).collect();
    accounts.schedule = converter.schedule();
    let first = recording
        .chunks
        .values()
        .next()
        .filter(|chunk| chunk.header.sequence > 1 && recording.header.mode() != Mode::WORST);
    accounts.whole_from =
        first.map(|chunk| Time(converter.time(recording.true_ticks(chunk.base())) as i64));
    let mut out = converter.write(source);
    if recording.header.mode() == Mode::WORST {
        totals::aggregate(recording, alignment, &converter.kept, &mut accounts, &mut out);
    }
    let offset = out.len() as u64;
    push(&mut out, Block::Summary { offset, closed: true, totals: Totals::default() });
    if names_core {
        accounts
            .warnings
            .iter_mut()
            .for_each(|warning| *warning = format!("{}: {warning}", recording.label()));
    }
    (out, accounts)
}

impl Converter<'_> {
    fn time(&self, ticks: u64) -> u64 {
        self.alignment.time(self.recording.ns(ticks))
    }

    fn now(&self) -> Time {
        Time(self.now_ns as i64)
    }

    fn name(&self, name: BoardName) -> &str {
        self.names.get(&NameId(name.into())).map_or("main", |text| text)
    }

    fn thread_of(&mut self, task: BoardName) -> &mut Thread {
        let name = (!self.threads.contains_key(&task)).then(|| self.name(task).into());
        let new = || Thread {
            id: u64::from(task) + 1,
            name: name.unwrap_or_default(),
            ..Thread::default()
        };
        self.threads.entry(task).or_insert_with(new)
    }

    fn thread(&mut self) -> &mut Thread {
        self.thread_of(self.scheduler.running())
    }

    fn put(&mut self, record: Record) {
        let ns = self.now_ns;
        self.thread().put(ns, record);
    }

    fn frame(&self, frame: FrameRef) -> FrameRef {
        FrameRef { run: self.runs.get(&frame.run.0).copied().unwrap_or(frame.run), ..frame }
    }

    /// After a crash or a reset, these are what was running.
    fn left_open(&self) -> impl Iterator<Item = String> {
        let describe = |thread: &Thread| {
            let innermost = &thread.open[thread.open.len().saturating_sub(8)..];
            let names: Vec<_> = innermost
                .iter()
                .map(|span| self.names.get(&span.name).map_or("?", |name| name))
                .collect();
            printable(&format!("open on {} at the last event: {}", thread.name, names.join(" > ")))
        };
        self.threads.values().filter(|thread| !thread.open.is_empty()).map(describe)
    }

    /// A remote domain's threads run side by side, so it has none.
    fn schedule(&mut self) -> Option<(Schedule, Vec<(BoardName, String)>)> {
        (self.lapses.has_switches && self.recording.remote_domain.is_none()).then_some(())?;
        let tasks: Vec<_> = self.threads.keys().copied().collect();
        tasks.into_iter().for_each(|task| self.note_open_spans(task));
        let mut schedule = std::mem::take(&mut self.scheduler.schedule);
        for (&id, task) in &mut schedule.tasks {
            // FreeRTOS has IDLE and IDLE0, and Zephyr "idle" and "idle 00".
            let stem = self.name(id).trim_end_matches(|it: char| it.is_ascii_digit() || it == ' ');
            task.is_idle = !task.is_handler && stem.eq_ignore_ascii_case("idle");
            task.is_shared = self.name(id) == SHARED;
        }
        let names = self.names.keys().map(|id| id.0 as BoardName).chain([0]);
        Some((schedule, names.map(|id| (id, self.name(id).into())).collect()))
    }

    /// Tells the schedule of the outermost span of a task, which will have no end.
    fn note_open_spans(&mut self, task: BoardName) {
        if let Some(&span) = self.thread_of(task).open.first() {
            self.note_span(task, &span);
        }
    }

    fn note_span(&mut self, task: BoardName, span: &OpenSpan) {
        if self.lapses.has_switches {
            let times = (span.name.0 as BoardName, Time(span.start_ns as i64), self.now());
            self.scheduler.track(task).spans.push(times);
        }
    }

    fn give_up_task(&mut self, task: BoardName) -> u64 {
        self.note_open_spans(task);
        let ns = self.now_ns;
        self.thread_of(task).give_up(ns) as u64
    }

    fn give_up(&mut self) {
        let tasks: Vec<_> = self.threads.keys().copied().collect();
        tasks.into_iter().for_each(|task| _ = self.give_up_task(task));
    }

    fn play(&mut self, chunk: &Chunk, follows: bool) {
        let recording = self.recording;
        let first_ns = self.time(recording.true_ticks(chunk.base()));
        if !follows {
            self.give_up();
            let now = Time(first_ns.max(self.now_ns) as i64);
            self.scheduler.start_again(chunk.header.task, self.now(), now);
            self.still_frames = 0;
        }
        let cut_at = totals::is_full(chunk, recording).then(|| chunk.events());
        for (number, (ticks, record)) in (1..).zip(recording.events(chunk)) {
            if cut_at == Some(number) && matches!(record, Record::FrameEnd { .. }) {
                let end = Time(self.time(ticks).max(self.now_ns) as i64);
                self.scheduler.start_again(self.scheduler.task.into(), self.now(), end);
            }
            let elapsed_ns = self.time(ticks).saturating_sub(self.now_ns);
            let running = self.threads.get(&self.scheduler.running());
            let is_busy = running.is_some_and(|thread| !thread.open.is_empty());
            (self.now_ns, self.busy_ns) =
                (self.now_ns + elapsed_ns, self.busy_ns + if is_busy { elapsed_ns } else { 0 });
            if let Some((frame, begin)) = self.overlap.missing_begins.remove(&chunk.header.sequence)
            {
                self.kept.begin_frame(frame, begin);
                let at_ns = self.time(begin).max(1);
                self.put(Record::FrameBegin { frame: self.frame(frame), at_ns });
            }
            match Note::of(&record, &recording.header) {
                Some(note) => self.follow(note),
                None if matches!(record, Record::Slept { .. }) => {}
                None => {
                    self.scheduler.work(self.now());
                    self.convert(record, ticks);
                }
            }
        }
        self.kept.end_chunk(chunk, recording, (first_ns, self.now_ns));
    }

    fn convert(&mut self, record: Record, ticks: u64) {
        match record {
            Record::FrameBegin { frame, .. } if self.lapses.still.contains(&(frame, ticks)) => {
                self.give_up();
                self.still_frames += u32::from(self.left_out.insert(frame));
            }
            Record::FrameBegin { frame, .. } if self.lapses.doubtful.contains(&(frame, ticks)) => {
                self.left_out.insert(frame);
            }
            Record::FrameEnd { frame, .. } if self.left_out.remove(&frame) => {
                let was_still = self.lapses.still.contains(&(frame, ticks));
                self.still_frames = self.still_frames.saturating_sub(was_still.into());
            }
            Record::Begin { .. } | Record::Stage { .. } | Record::End { .. }
                if self.still_frames > 0 => {}
            Record::Stage { name, frame } if self.left_out.contains(&frame) => {
                self.begin(name, FrameRef::NONE, ticks)
            }
            Record::Wait { frame, .. } if self.left_out.contains(&frame) => {}
            Record::FrameBegin { frame, .. }
            | Record::FrameEnd { frame, outcome: Outcome::FINISHED, .. }
                if self.overlap.strays.contains(&(frame, ticks)) => {}
            Record::Begin { name } => self.begin(name, FrameRef::NONE, ticks),
            Record::Stage { name, frame } => self.begin(name, self.frame(frame), ticks),
            Record::End { .. } => self.end(ticks),
            Record::FrameBegin { frame, .. } => {
                self.left_out.remove(&frame);
                self.kept.begin_frame(frame, ticks);
                self.put(Record::FrameBegin { frame: self.frame(frame), at_ns: 0 });
            }
            Record::FrameEnd { frame, outcome, reason } => {
                let dropped = outcome != Outcome::FINISHED;
                self.kept.end_frame(frame, ticks, dropped);
                let reason = if dropped { reason } else { NameId::NONE };
                self.put(Record::FrameEnd { frame: self.frame(frame), outcome, reason });
            }
            Record::Wait { frame, stage, resource } => {
                self.put(Record::Wait { frame: self.frame(frame), stage, resource })
            }
            Record::Reading { name, of, .. } => {
                self.counters.insert(name);
                if of == 0 || self.thread().too_deep == 0 && !self.thread().open.is_empty() {
                    self.put(record);
                }
            }
            Record::Marker { .. } | Record::Counter { .. } | Record::Unknown { .. } => {
                self.put(record)
            }
            _ => {}
        }
    }

    fn begin(&mut self, name: NameId, frame: FrameRef, start_ticks: u64) {
        if self.thread().open.len() == DEPTH {
            self.thread().too_deep += 1;
            return;
        }
        self.put(if frame == FrameRef::NONE {
            Record::Begin { name }
        } else {
            Record::Stage { name, frame }
        });
        let thread = self.thread();
        thread.open.push(OpenSpan {
            name,
            frame,
            start_ticks,
            start_ns: thread.last_ns,
            inner_ticks: 0,
            away: thread.away,
        });
    }

    /// An end with no begin is of a span from before the first event, or from before missing ones.
    fn end(&mut self, ticks: u64) {
        let (now_ns, thread) = (self.now_ns, self.thread());
        if thread.too_deep > 0 {
            thread.too_deep -= 1;
            return;
        }
        let Some(&span) = thread.open.last() else { return };
        let (is_stage, is_outermost) = (span.frame != FrameRef::NONE, thread.open.len() == 1);
        let usage = Record::Usage {
            under: 0,
            cpu_ns: now_ns
                .saturating_sub(span.start_ns)
                .saturating_sub(thread.away.ns - span.away.ns),
            blocks: thread.away.blocks.wrapping_sub(span.away.blocks),
            preemptions: thread.away.preemptions.wrapping_sub(span.away.preemptions),
            minor_faults: 0,
            major_faults: 0,
            switches: thread.away.switches.wrapping_sub(span.away.switches),
            kernel_us: 0,
        };
        if self.lapses.has_switches && is_stage {
            self.put(usage);
        }
        if is_stage || is_outermost {
            self.note_span(self.scheduler.running(), &span);
        }
        self.put(Record::End { under: 0 });
        let (open, length) = (&mut self.thread().open, ticks.saturating_sub(span.start_ticks));
        open.pop();
        open.last_mut()
            .into_iter()
            .for_each(|parent| parent.inner_ticks = parent.inner_ticks.saturating_add(length));
        self.kept.span(span.name, is_stage, length, length.saturating_sub(span.inner_ticks));
    }

    fn follow(&mut self, note: Note) {
        let (now_ns, left, task) = (self.now_ns, self.scheduler.running(), self.scheduler.task);
        if let Some(deleted) = self.scheduler.follow(note, self.now()) {
            self.give_up_task(deleted);
        }
        let is_switch = matches!(note, Note::Switch(_)) || task != self.scheduler.task;
        if is_switch && self.name(task) == SHARED {
            self.mixed_spans += self.give_up_task(task);
        } else if note == Note::Lapse {
            self.give_up();
        }
        if self.scheduler.running() == left {
            return;
        }
        let turns = self.scheduler.schedule.turns.last().map_or(1, |it| it.count.max(1));
        let (state, thread) = (*self.scheduler.state(left), self.thread_of(left));
        let count = match state {
            TaskState::Ready | TaskState::ReadyAbove(_) => &mut thread.away.preemptions,
            TaskState::Waiting(_) => &mut thread.away.blocks,
            TaskState::Unknown => &mut thread.away.switches,
        };
        (*count, thread.left_ns) = (count.wrapping_add(turns), Some(now_ns));
        let entered = self.thread();
        entered.away.ns += entered.left_ns.take().map_or(0, |left_ns| now_ns - left_ns);
    }
}
