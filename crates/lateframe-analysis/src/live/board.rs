//! One update of a live view of a board: read the newest part of its capture, count and explain.
//!
//! A board's clock says nothing of the host's, and starts again with the board. So the view has a time
//! of its own, which moves on with the board's events and runs on through its restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::count::{Counter, Key, Said, reference_ns};
use super::found::{Found, SAMPLE_FRAMES};
use super::freezes::Freezes;
use super::{LateFrame, Totals, Update};
use crate::Error;
use crate::frames::FrameSummary;
use crate::model::Time;
use crate::model::units::{count, duration};
use crate::read::{CoreTail, Tail, Timeline};

/// A frame waits for the events of another core, unless that has sent nothing for this long.
const PATIENCE: Duration = Duration::from_secs(3);
/// The view's time begins here, which leaves room for a core that is first heard of later.
const BEGIN: Time = Time(1 << 50);

/// Finds what is new in a board's stream or log, in bounded memory.
pub struct BoardMonitor {
    tail: Tail,
    view: View,
}

struct View {
    most_detailed: usize,
    now: Time,
    start: Start,
    restarts: u64,
    gaps: u64,
    /// By core, when it last sent something.
    heard: BTreeMap<u32, SystemTime>,
    /// Some frames are waiting for a core that is behind.
    is_waiting: bool,
}

/// What is known since the board last started.
#[derive(Default)]
struct Start {
    said: FxHashMap<Key, Said>,
    /// By the reference core of each timeline.
    timelines: BTreeMap<u32, Progress>,
    /// In the view's time: when it began, and when each core's first event was.
    began: Time,
    firsts: BTreeMap<u32, Time>,
}

struct Progress {
    /// What to add to get the view's time.
    shift_ns: i64,
    horizon: Time,
    freezes: Freezes,
}

impl BoardMonitor {
    /// `most_detailed` is as for [`Monitor::new`](super::Monitor::new).
    pub fn new(most_detailed: usize) -> Self {
        let (start, heard) = Default::default();
        let view = View {
            most_detailed,
            now: BEGIN,
            start,
            restarts: 0,
            gaps: 0,
            heard,
            is_waiting: false,
        };
        Self { tail: Tail::default(), view }
    }

    /// Takes the bytes that the capture has gained, the last of them at the time `written`. It gives
    /// an update for each start of the board that they are of.
    pub fn update(&mut self, bytes: &[u8], written: SystemTime, now: SystemTime) -> Vec<Update> {
        let (view, mut updates) = (&mut self.view, Vec::new());
        self.tail.add(bytes, |timelines| {
            updates.push(view.update(timelines, written, None));
            (view.start, view.restarts) = (Start::default(), view.restarts + 1);
        });
        if self.tail.has_news() || view.is_waiting {
            updates.push(view.update(self.tail.read(), written, Some(now)));
        }
        updates.iter_mut().for_each(|it| it.losses.dropped_events = self.tail.dropped_events());
        updates
    }

    /// Whether the bytes so far are a board's.
    pub fn has_had_block(&self) -> bool {
        self.tail.has_had_block()
    }

    /// What the figures do not show.
    pub fn remark(&self, now: SystemTime) -> Option<String> {
        let Some(&heard) = self.view.heard.values().max() else {
            return Some(match self.has_had_block() {
                true => "waiting for the board's names and events".into(),
                false => "nothing from a board yet".into(),
            });
        };
        let silence = now.duration_since(heard).ok().filter(|&it| it >= PATIENCE);
        let remarks = [
            (self.view.restarts > 0).then(|| count(self.view.restarts, "restart")),
            silence.map(|it| {
                format!("silent for {}", duration(it.as_secs().saturating_mul(1_000_000_000)))
            }),
        ];
        remarks.into_iter().flatten().reduce(|all, more| format!("{all}, {more}"))
    }
}

impl View {
    /// With no `now`, the board has started again, so that nothing more will come of these timelines.
    fn update(
        &mut self,
        timelines: Vec<Timeline>,
        written: SystemTime,
        now: Option<SystemTime>,
    ) -> Update {
        for core in timelines.iter().flat_map(|it| &it.cores) {
            self.heard.extend(core.has_news.then_some((core.number, written)));
            self.gaps += core.new_gaps;
        }
        let horizons: Vec<_> = timelines.iter().map(|it| self.horizon(&it.cores, now)).collect();
        self.is_waiting = timelines.iter().zip(&horizons).any(|(it, &at)| at < last(&it.cores));
        // Nothing says how unaligned cores lie in time, so their newest events are taken to be of now.
        if self.start.timelines.is_empty() {
            let firsts = timelines.iter().map(|it| it.cores.iter().map(|core| core.first).min());
            let lengths = firsts.zip(&horizons).filter_map(|(first, to)| Some(to.ns_since(first?)));
            self.start.began = self.now;
            self.now = self.now.wrapping_add(lengths.max().unwrap_or(0) as i64);
        }
        let (mut update, mut said) = (Update::default(), FxHashMap::default());
        for (timeline, horizon) in timelines.into_iter().zip(horizons) {
            let own = self.start.timelines.entry(timeline.reference).or_insert_with(|| Progress {
                shift_ns: self.now - horizon,
                horizon,
                freezes: Freezes::default(),
            });
            own.horizon = own.horizon.max(horizon);
            self.now = self.now.max(own.horizon.wrapping_add(own.shift_ns));
            let analyse = || self.analyse(timeline, now.is_none(), &mut said);
            match catch_unwind(AssertUnwindSafe(analyse)) {
                Ok(Ok(found)) => update.add(found),
                // Its frames may have been counted, and must not be counted again.
                _ => {
                    said.extend(self.start.said.iter().map(|(&key, &it)| (key, it)));
                    self.gaps += 1;
                }
            }
        }
        self.start.said = said;
        update.losses.gaps = self.gaps;
        Update { whole_from_ns: reference_ns(BEGIN), to_ns: reference_ns(self.now), ..update }
    }

    /// Up to when the cores that are still sending have all been heard.
    fn horizon(&self, cores: &[CoreTail], now: Option<SystemTime>) -> Time {
        let is_sending = |core: &&CoreTail| {
            let heard = self.heard.get(&core.number).zip(now);
            heard.is_some_and(|(&heard, now)| {
                now.duration_since(heard).unwrap_or_default() < PATIENCE
            })
        };
        let reached =
            cores.iter().filter(is_sending).map(|it| it.last).min().unwrap_or(last(cores));
        cores.iter().map(|it| it.kept_from).fold(reached, Time::max)
    }

    fn analyse(
        &mut self,
        Timeline { reference, cores, trace }: Timeline,
        is_over: bool,
        said: &mut FxHashMap<Key, Said>,
    ) -> Result<Update, Error> {
        let (mut trace, start) = (trace?, &mut self.start);
        trace.options.sample_frames = Some(SAMPLE_FRAMES);
        let Some(own) = start.timelines.get_mut(&reference) else { return Ok(Update::default()) };
        let tables = &trace.tables;
        let source = |frame: &FrameSummary| frame.track.map_or(0, |it| tables[it].source.index());
        let own_begin = |frame: &FrameSummary| {
            let core = &cores[source(frame)];
            Time((core.own_begin_ns(frame.begin) ^ u64::from(core.number).reverse_bits()) as i64)
        };
        let horizon = if is_over { Time::MAX } else { own.horizon };
        let counter = Counter::new(tables, &start.said, (Time::MIN, horizon)).of_board(&own_begin);
        let times = (Time::MIN, Some(own.horizon));
        let mut found = Found::new(&trace, counter, &mut own.freezes, times, self.most_detailed)?;

        let mut beginners = BTreeSet::new();
        found.analysis.pass.summaries.for_each(|frame| {
            let Some((key, mut own)) = found.counter.said(&frame) else { return };
            beginners.insert((frame.id.run, source(&frame)));
            // The next update will not have its begin.
            if !own.is_final && frame.begin <= cores[source(&frame)].kept_from {
                own.is_final = true;
                found.counter.count_end(&frame);
                found.late.extend(frame.is_late.then(|| LateFrame::new(&frame, None, tables)));
            }
            said.insert(key, own);
        })?;
        let totals = Vec::from_iter(found.analysis.pass.figures.runs.iter().map(|run| {
            let (frames, latency) = (&run.frames, &run.frames.latency);
            let totals = Totals {
                frames: frames.decided(),
                late: frames.late.unwrap_or(0),
                dropped: frames.dropped,
                per_second: frames.throughput_hz,
                latency_ns: [latency.p50_ns, latency.p99_ns, latency.max_ns],
            };
            (run.id, totals)
        }));

        let (mut update, shift_ns) = (found.into_update(), own.shift_ns);
        update.shift(shift_ns);
        let in_view = |time: Time| reference_ns(time.wrapping_add(shift_ns));
        for core in &cores {
            start.firsts.entry(core.number).or_insert(core.first.wrapping_add(shift_ns));
        }
        for (id, source) in beginners {
            let (core, Some(run)) = (&cores[source], update.runs.get_mut(&tables[id].name)) else {
                continue;
            };
            if core.keeps_worst {
                run.totals = totals.iter().find(|it| it.0 == id).map(|it| it.1);
                // They are the slowest, and would mislead.
                (run.ended, run.stages) = Default::default();
            }
            run.missed.push((reference_ns(start.began), reference_ns(start.firsts[&core.number])));
            run.missed.extend(core.gaps.iter().map(|&(from, to)| (in_view(from), in_view(to))));
            run.until_ns = Some(in_view(own.horizon));
        }
        Ok(update)
    }
}

fn last(cores: &[CoreTail]) -> Time {
    cores.iter().map(|core| core.last).max().unwrap_or(Time::MIN)
}

impl Update {
    fn shift(&mut self, by_ns: i64) {
        let ends = self.runs.values_mut().flat_map(|run| &mut run.ended).map(|it| &mut it.at_ns);
        let begins = self.late.iter_mut().chain(&mut self.freezes).map(|it| &mut it.begin_ns);
        ends.chain(begins).for_each(|ns| *ns = ns.saturating_add_signed(by_ns));
    }

    /// Takes in that of another timeline. A board has no milestones.
    fn add(&mut self, other: Self) {
        self.late.extend(other.late);
        self.freezes.extend(other.freezes);
        self.stuck.extend(other.stuck);
        for (name, run) in other.runs {
            let sum = self.runs.entry(name).or_default();
            sum.deadline_ns = sum.deadline_ns.or(run.deadline_ns);
            sum.has_deadline |= run.has_deadline;
            sum.ended.extend(run.ended);
            sum.drops.extend(run.drops);
            for (name, (ns, workers)) in run.stages {
                let stage = sum.stages.entry(name).or_default();
                *stage = (stage.0 + ns, stage.1 + workers);
            }
            (sum.in_flight, sum.stuck) = (sum.in_flight + run.in_flight, sum.stuck + run.stuck);
            sum.missed.extend(run.missed);
            (sum.until_ns, sum.totals) =
                (sum.until_ns.max(run.until_ns), sum.totals.or(run.totals));
        }
    }
}
