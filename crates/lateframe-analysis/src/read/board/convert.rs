//! Turns one core's chunks into an ordinary trace, with a thread for each task.
//!
//! A board's chunks do not list their open spans, and mix the events of all tasks. Here the spans
//! are followed from chunk to chunk, and given up wherever events are missing.

use std::collections::{BTreeMap, BTreeSet};

use lateframe_core::format::{
    Block, ClockSource, FrameRef, MAX_RECORD_LEN, Mode, NameId, Outcome, Record, RecorderId,
    RunKey, Totals, VERSION, file_header,
};
use rustc_hash::FxHashMap;

use super::accounts::account;
use super::align::Alignment;
use super::overlap::Overlap;
use super::readings;
use super::recording::{Chunk, Recording, run_key};
use super::totals::{self, Kept};
use crate::model::units::printable;
use crate::model::{SourceId, Time};
use crate::read::lft::{BoardAccounts, push_block as push};

const RECORDER: RecorderId = RecorderId(1);
/// Past every name that a board can have.
const LINKS: NameId = NameId(1 << 13);
const CHUNK_LEN: usize = 32 << 10;
/// Far more than a board has stack for. Deeper spans are skipped, so that a chunk's context fits it.
const DEPTH: usize = 512;

struct OpenSpan {
    name: NameId,
    frame: FrameRef,
    start_ticks: u64,
    start_ns: u64,
    inner_ticks: u64,
    /// Its task's `away` at its begin.
    away: Away,
}

/// How long a task has been switched out, and how often by an interrupt and by the scheduler.
#[derive(Clone, Copy, Default)]
struct Away {
    ns: u64,
    interrupts: u32,
    switches: u32,
}

#[derive(Default)]
struct Task {
    name: String,
    chunks: Vec<Vec<u8>>,
    last_ns: u64,
    open: Vec<OpenSpan>,
    too_deep: usize,
    away: Away,
    left_ns: Option<u64>,
}

impl Task {
    fn append(&mut self, ns: u64, record: Record) {
        let mut bytes = [0; MAX_RECORD_LEN];
        let len = record.encode(ns.saturating_sub(self.last_ns), &mut bytes).unwrap_or(0);
        self.chunks.last_mut().into_iter().for_each(|chunk| chunk.extend_from_slice(&bytes[..len]));
        self.last_ns = self.last_ns.max(ns);
    }

    fn start_chunk(&mut self, thread: u64, ns: u64) {
        let (ns, thread_name) = (ns.max(std::mem::take(&mut self.last_ns)), &self.name.clone());
        self.chunks.push(Vec::new());
        let thread_name = lateframe_core::format::truncate(thread_name, 200);
        self.append(ns, Record::Start { thread, dropped: 0, thread_name, name_is_chosen: true });
        for at in 0..self.open.len() {
            let OpenSpan { name, frame, start_ns, .. } = self.open[at];
            self.append(ns, Record::Open { name, age_ticks: ns - start_ns, frame });
        }
    }
}

struct Converter<'a> {
    recording: &'a Recording,
    alignment: &'a Alignment,
    names: FxHashMap<NameId, String>,
    runs: FxHashMap<u64, RunKey>,
    /// The names that readings have.
    counters: BTreeSet<NameId>,
    tasks: BTreeMap<u32, Task>,
    running: u32,
    has_switches: bool,
    /// Of the last record.
    now_ns: u64,
    busy_ns: u64,
    kept: Kept,
    overlap: Overlap,
}

/// `names_core` puts the core's name before each warning.
pub(super) fn convert(
    recording: &Recording,
    alignment: &Alignment,
    source: SourceId,
    names_core: bool,
) -> (Vec<u8>, BoardAccounts) {
    let runs = recording.names().filter(|(_, name)| name.deadline_us.is_some());
    let mut converter = Converter {
        recording,
        alignment,
        names: recording.names().map(|(id, name)| (id, name.text)).collect(),
        runs: runs.map(|(id, name)| (id.0.into(), run_key(&name.text))).collect(),
        counters: BTreeSet::new(),
        tasks: BTreeMap::new(),
        running: 0,
        has_switches: false,
        now_ns: 0,
        busy_ns: 0,
        kept: Kept::default(),
        overlap: Overlap::of(recording),
    };
    let (mut read, mut still, mut previous) = (0, 0, None::<(&Chunk, usize)>);
    for chunk in recording.chunks.values() {
        let follows = previous.is_some_and(|(last, played)| {
            let (last, own) = (last.header, chunk.header);
            (last.events_before.wrapping_add(played as u32), last.dropped)
                == (own.events_before, own.dropped)
        });
        let played = recording.running_events(chunk);
        converter.play(chunk, played, follows && recording.header.mode() != Mode::WORST);
        (read, previous) = (read + played as u64, Some((chunk, played)));
        still += (chunk.timed().count() - played) as u64;
    }

    let mut accounts = account(recording, read, still);
    accounts.warnings.extend(alignment.warning.clone().into_iter().chain(converter.left_open()));
    (accounts.clock, accounts.busy_ns) = (alignment.clock.clone(), converter.busy_ns);
    converter.kept.has_tasks = converter.has_switches;
    let first = recording
        .chunks
        .values()
        .next()
        .filter(|chunk| chunk.header.sequence > 1 && recording.header.mode() != Mode::WORST);
    accounts.whole_from = first.map(|chunk| Time(converter.time(chunk.base()) as i64));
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

    fn task(&mut self) -> &mut Task {
        let name = || self.names.get(&NameId(self.running)).map_or("main", |name| name).into();
        self.tasks.entry(self.running).or_insert_with(|| Task { name: name(), ..Task::default() })
    }

    fn put(&mut self, record: Record) {
        let (thread, ns) = (u64::from(self.running) + 1, self.now_ns);
        let task = self.task();
        if task.chunks.last().is_none_or(|chunk| chunk.len() > CHUNK_LEN) {
            task.start_chunk(thread, ns);
        }
        task.append(ns, record);
    }

    fn frame(&self, frame: FrameRef) -> FrameRef {
        FrameRef { run: self.runs.get(&frame.run.0).copied().unwrap_or(frame.run), ..frame }
    }

    /// After a crash or a reset, these are what was running.
    fn left_open(&self) -> impl Iterator<Item = String> {
        let describe = |task: &Task| {
            let innermost = &task.open[task.open.len().saturating_sub(8)..];
            let names: Vec<_> = innermost
                .iter()
                .map(|span| self.names.get(&span.name).map_or("?", |name| name))
                .collect();
            printable(&format!("open on {} at the last event: {}", task.name, names.join(" > ")))
        };
        self.tasks.values().filter(|task| !task.open.is_empty()).map(describe)
    }

    /// Ends every open span where it was last known to be open.
    fn give_up(&mut self) {
        for (&id, task) in &mut self.tasks {
            (task.too_deep, task.left_ns) = (0, None);
            if task.open.drain(..).count() > 0 {
                // With no chunk before it, a reader takes the time up to here as unknown.
                task.chunks.push(Vec::new());
                task.start_chunk(u64::from(id) + 1, self.now_ns);
            }
        }
    }

    fn play(&mut self, chunk: &Chunk, events: usize, follows: bool) {
        if !follows {
            self.give_up();
        }
        self.running = chunk.header.task;
        self.has_switches |= self.running != 0;
        let first_ns = self.time(chunk.base());
        for (ticks, record) in chunk.timed().take(events) {
            let elapsed_ns = self.time(ticks).saturating_sub(self.now_ns);
            let is_busy = self.tasks.get(&self.running).is_some_and(|task| !task.open.is_empty());
            (self.now_ns, self.busy_ns) =
                (self.now_ns + elapsed_ns, self.busy_ns + if is_busy { elapsed_ns } else { 0 });
            if let Some((frame, begin)) = self.overlap.missing_begins.remove(&chunk.header.sequence)
            {
                self.kept.begin_frame(frame, begin);
                let at_ns = self.time(begin).max(1);
                self.put(Record::FrameBegin { frame: self.frame(frame), at_ns });
            }
            match record {
                Record::FrameBegin { frame, .. }
                | Record::FrameEnd { frame, outcome: Outcome::FINISHED, .. }
                    if self.overlap.strays.contains(&(frame, ticks)) => {}
                Record::Begin { name } => self.begin(name, FrameRef::NONE, ticks),
                Record::Stage { name, frame } => self.begin(name, self.frame(frame), ticks),
                Record::End { .. } => self.end(ticks),
                Record::Switch { task, is_interrupt } => self.switch(task, is_interrupt),
                Record::FrameBegin { frame, .. } => {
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
                    if of == 0 || self.task().too_deep == 0 && !self.task().open.is_empty() {
                        self.put(record);
                    }
                }
                Record::Marker { .. } | Record::Counter { .. } | Record::Unknown { .. } => {
                    self.put(record)
                }
                _ => {}
            }
        }
        self.kept.end_chunk(chunk, self.recording, (first_ns, self.now_ns));
    }

    fn begin(&mut self, name: NameId, frame: FrameRef, start_ticks: u64) {
        if self.task().open.len() == DEPTH {
            self.task().too_deep += 1;
            return;
        }
        self.put(if frame == FrameRef::NONE {
            Record::Begin { name }
        } else {
            Record::Stage { name, frame }
        });
        let task = self.task();
        task.open.push(OpenSpan {
            name,
            frame,
            start_ticks,
            start_ns: task.last_ns,
            inner_ticks: 0,
            away: task.away,
        });
    }

    /// An end with no begin is of a span from before the first event, or from before missing ones.
    fn end(&mut self, ticks: u64) {
        let (now_ns, has_switches, task) = (self.now_ns, self.has_switches, self.task());
        if task.too_deep > 0 {
            task.too_deep -= 1;
            return;
        }
        let Some(&OpenSpan { name, frame, start_ticks, start_ns, inner_ticks, away }) =
            task.open.last()
        else {
            return;
        };
        let usage = Record::Usage {
            under: 0,
            cpu_ns: now_ns.saturating_sub(start_ns).saturating_sub(task.away.ns - away.ns),
            blocks: 0,
            preemptions: task.away.interrupts.wrapping_sub(away.interrupts),
            minor_faults: 0,
            major_faults: 0,
            switches: task.away.switches.wrapping_sub(away.switches),
            kernel_us: 0,
        };
        if has_switches && frame != FrameRef::NONE {
            self.put(usage);
        }
        self.put(Record::End { under: 0 });
        let (open, length) = (&mut self.task().open, ticks.saturating_sub(start_ticks));
        open.pop();
        open.last_mut()
            .into_iter()
            .for_each(|parent| parent.inner_ticks = parent.inner_ticks.saturating_add(length));
        self.kept.span(name, frame != FrameRef::NONE, length, length.saturating_sub(inner_ticks));
    }

    fn switch(&mut self, to: NameId, is_interrupt: bool) {
        let now_ns = self.now_ns;
        if to.0 == self.running {
            return;
        }
        let left = self.task();
        let count = if is_interrupt { &mut left.away.interrupts } else { &mut left.away.switches };
        (*count, left.left_ns) = (count.wrapping_add(1), Some(now_ns));
        (self.running, self.has_switches) = (to.0, true);
        let entered = self.task();
        entered.away.ns += entered.left_ns.take().map_or(0, |left_ns| now_ns - left_ns);
    }

    /// All but the summary.
    fn write(&mut self, source: SourceId) -> Vec<u8> {
        let (recording, mut out) = (self.recording, file_header(VERSION).to_vec());
        let mut messages = self.alignment.messages.clone();
        messages.sort_by_key(|message| message.2);
        let mut links = Task { name: "links".into(), ..Task::default() };
        for (name, sent_ns, received_ns) in messages {
            if links.chunks.last().is_none_or(|chunk| chunk.len() > CHUNK_LEN) {
                links.start_chunk(LINKS.0.into(), received_ns);
            }
            let (none, start_ns) = (NameId::NONE, sent_ns.min(received_ns));
            let (track, duration_ns, frame) =
                (LINKS, (received_ns - start_ns) as i64, FrameRef::NONE);
            links.append(
                received_ns,
                Record::Kernel {
                    track,
                    name,
                    start_ns,
                    duration_ns,
                    frame,
                    bytes: 0,
                    request: 0,
                    input: 0,
                    output: 0,
                    phase: none,
                    stage: none,
                    in_segment: none,
                    out_segment: none,
                },
            );
        }

        let (domain, boot_id) =
            (&recording.domain(), &format!("board {}", self.alignment.reference));
        let (recorder, monotonic) = (RECORDER, ClockSource::MONOTONIC);
        push(
            &mut out,
            Block::Recording {
                id: source.0.into(),
                started_unix_ns: 0,
                mode: Mode::STREAM,
                pools: &[],
                cores: 0,
            },
        );
        push(
            &mut out,
            Block::Clock {
                id: 0,
                source: monotonic,
                hertz: 1_000_000_000,
                shift: 0,
                reference: monotonic,
                boot_id,
            },
        );
        push(
            &mut out,
            Block::Recorder {
                id: recorder,
                clock: 0,
                pid: recording.header.core + 1,
                image: 0,
                setup_ns: 0,
                span_event_ps: 0,
                other_event_ps: 0,
                domain,
                process_name: domain,
                usage_ps: 0,
            },
        );
        push(
            &mut out,
            Block::Track { recorder, id: LINKS, domain: "ipc", name: &format!("to {domain}") },
        );
        for (id, name) in recording.names().filter(|(id, _)| *id < LINKS) {
            let mut text = &*name.text;
            if self.counters.contains(&id) {
                let others = self.counters.iter().filter(|&&other| other != id);
                let others = others.filter_map(|other| Some(&**self.names.get(other)?));
                text = readings::describe(domain, text, others, &mut out);
            }
            push(&mut out, Block::Name { recorder, id, text });
            if let Some(us) = name.deadline_us {
                push(
                    &mut out,
                    Block::Run {
                        key: run_key(&name.text),
                        started_ns: 0,
                        deadline_ns: u64::from(us) * 1000,
                        joins: false,
                        name: &name.text,
                        milestones: "",
                        pid: 0,
                    },
                );
            }
        }
        for (stream, task) in (0..).zip(self.tasks.values().chain([&links])) {
            for (sequence, records) in (0..).zip(&task.chunks) {
                push(&mut out, Block::Events { recorder, stream, sequence, offset: 0, records });
            }
        }
        out
    }
}
