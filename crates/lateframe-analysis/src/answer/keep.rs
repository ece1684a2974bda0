//! Chooses the frames whose detail a recording keeps, within a number of bytes.
//!
//! A frame is kept with a window of time: all frames and other work that touch the window are kept
//! too, so that it can be explained later. One whose window is too large is kept alone.

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use crate::baseline::mixed;
use crate::cause::{Finding, Verdict};
use crate::frames::{FrameSummary, FrameTable};
use crate::graph::Graph;
use crate::model::{
    Attribute, Class, Counter, FrameEvent, Marker, Periods, Role, Shape, Sink, Span, Time, Value,
};
use crate::{Error, Trace};

/// About what each takes in the file.
const SPAN_BYTES: u64 = 11;
const STAGE_BYTES: u64 = 44;
const LAYER_BYTES: u64 = 32;
const EVENT_BYTES: u64 = 18;

/// The newest frames are kept for now, since one that is yet to end may be late because of them.
const NEWEST: usize = 32;
/// So are those whose device work may not have been recorded yet.
const LAUNCHED_NS: i64 = 250_000_000;
const SAMPLES: usize = 100;
/// Of frames that a profiler sampled, this many of the newest are kept for their layers, and as many
/// of the slowest, which a budget may find late.
const SAMPLED: usize = 4;
/// The worst few of each cause come before the other late frames.
const EACH_CAUSE: usize = 3;
/// Overload is told from the pace of this many frames.
const PACE: usize = 17;
/// Work of no frame is taken or left in stretches of about this.
const STRETCH_NS: u64 = 1_000_000;
/// After this many in a row that do not fit, no more windows are tried.
const TRIES: usize = 64;

/// A place among all frames, as they began.
type FrameNo = usize;

/// A frame that was late, dropped or held up.
pub(crate) struct Missed {
    frame: FrameNo,
    verdict: Verdict,
    /// The begin of the frame in which its cause arose.
    arose: Time,
    is_overload: bool,
    class: Option<Class>,
}

impl Missed {
    pub(crate) fn new(graph: &Graph, &Finding { frame, verdict, cause, .. }: &Finding) -> Self {
        let (member, is_overload) =
            (&graph.window.frames[frame], cause.is_some_and(|it| it.load.is_some()));
        let arose = cause.map_or(Time::MAX, |it| it.begin).min(member.frame.begin);
        Self {
            frame: member.number as usize,
            verdict,
            arose,
            is_overload,
            class: cause.map(|it| it.class.group()),
        }
    }
}

pub(crate) struct Keep {
    /// By frame.
    pub(crate) frames: Vec<bool>,
    pub(crate) windows: Periods,
}

/// A frame, or a stretch of work of no frame.
#[derive(Clone, Copy)]
struct Item {
    begin: Time,
    end: Time,
    bytes: u64,
    frame: Option<FrameNo>,
    has_open_span: bool,
}

struct SizeCounter<'a> {
    frames: &'a [FrameSummary],
    table: &'a FrameTable,
    near: usize,
    /// The frames' come first, in their order.
    items: Vec<Item>,
}

impl SizeCounter<'_> {
    fn add(&mut self, frame: FrameNo, time: Time, bytes: u64) {
        let item = &mut self.items[frame];
        item.bytes += bytes;
        if self.frames[frame].is_unfinished() {
            item.end = item.end.max(time);
        }
    }

    fn add_other(&mut self, end: Time, bytes: u64) {
        let last = self.items.last_mut().filter(|last| last.frame.is_none());
        match last.filter(|last| last.begin <= end && end.ns_since(last.begin) < STRETCH_NS) {
            Some(last) => (last.end, last.bytes) = (end, last.bytes + bytes),
            None => {
                self.items.push(Item { begin: end, end, bytes, frame: None, has_open_span: false })
            }
        }
    }
}

impl Sink for SizeCounter<'_> {
    fn span(&mut self, span: &Span) {
        let bytes = if span.operator.is_some() {
            LAYER_BYTES
        } else if span.role == Role::Detail && span.shape != Shape::Free {
            SPAN_BYTES
        } else {
            STAGE_BYTES
        };
        match span.frames.first().and_then(|&id| self.table.find(id, span.start, &mut self.near)) {
            Some(frame) => {
                self.add(frame, span.end, bytes);
                self.items[frame].has_open_span |= span.shape == Shape::Unfinished;
            }
            None => self.add_other(span.end, bytes),
        }
    }

    fn marker(&mut self, marker: &Marker) {
        self.add_other(marker.time, SPAN_BYTES);
    }

    fn counter(&mut self, counter: &Counter) {
        self.add_other(counter.time, EVENT_BYTES);
    }

    fn attribute(&mut self, attribute: &Attribute) {
        if let Some(frame) = self.table.find(attribute.frame, attribute.time, &mut self.near) {
            let text_len =
                if let Value::Text(text) = &attribute.value { text.len() as u64 } else { 0 };
            self.add(frame, attribute.time, EVENT_BYTES + text_len);
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        if let Some(frame) = self.table.find(event.frame, event.time, &mut self.near) {
            self.add(frame, event.time, EVENT_BYTES);
        }
    }
}

pub(crate) struct Keeper<'a> {
    analysis: &'a Analysis<'a>,
    missed: Vec<Missed>,
    /// As they began.
    pub(crate) frames: Vec<FrameSummary>,
    pub(crate) table: FrameTable,
    /// As they began.
    items: Vec<Item>,
    /// For each item, the latest end of those up to it.
    reach: Vec<Time>,
    /// For each frame, its place among the items.
    places: Vec<usize>,
    has_launches: bool,
    /// The time of the last event.
    now: Time,
}

/// What has been chosen so far.
struct Chosen<'a> {
    keeper: &'a Keeper<'a>,
    /// For each item, itself if it is not taken, or else a later one to try.
    next: Vec<usize>,
    windows: Vec<(Time, Time)>,
    spent: u64,
}

impl<'a> Keeper<'a> {
    pub(crate) fn new(
        trace: &Trace,
        analysis: &'a Analysis,
        missed: Vec<Missed>,
        now: Time,
    ) -> Result<Self, Error> {
        let mut frames = Vec::new();
        analysis.pass.summaries.for_each(|frame| frames.push(frame))?;
        let table = FrameTable::new(frames.iter());
        let items = frames.iter().enumerate().map(|(no, it)| Item {
            begin: it.begin,
            // An unfinished frame reaches only to its last event, or every later window would hold it.
            end: if it.is_unfinished() { it.begin } else { it.end },
            has_open_span: false,
            bytes: 0,
            frame: Some(no),
        });
        let mut sizes =
            SizeCounter { frames: &frames, table: &table, near: 0, items: items.collect() };
        trace.replay(&mut sizes)?;
        let mut items = sizes.items;
        items.sort_by_key(|item| item.begin);
        let (mut places, mut latest) = (vec![0; frames.len()], Time::MIN);
        let framed = items.iter().enumerate().filter_map(|(at, item)| Some((at, item.frame?)));
        framed.for_each(|(at, frame)| places[frame] = at);
        let reach = items.iter().map(|item| {
            latest = latest.max(item.end);
            latest
        });
        let has_launches = trace.raw().is_some_and(|raw| raw.streams().any(|it| it.has_launches()));
        Ok(Self {
            analysis,
            missed,
            frames,
            table,
            reach: reach.collect(),
            items,
            places,
            has_launches,
            now,
        })
    }

    /// Shares of `bytes` go to frames in flight, the newest, a sample, the dropped, and those that a
    /// profiler sampled or held up. The late get all that is left, the worst first.
    pub(crate) fn choose(&self, bytes: u64, is_last: bool) -> Keep {
        let (analysis, frames) = (self.analysis, &self.frames);
        let order = || 0..frames.len();
        let mut chosen = Chosen {
            keeper: self,
            next: (0..=self.items.len()).collect(),
            windows: Vec::new(),
            spent: 0,
        };
        // A hang shows in the frames with an open span and in the oldest. The newest will end soonest.
        let mut working = order().filter(|&it| self.item(it).has_open_span);
        working.try_for_each(|frame| chosen.take_alone(frame, bytes / 4));
        let in_flight = order().rev().filter(|&it| frames[it].is_unfinished());
        in_flight.clone().rev().try_for_each(|frame| chosen.take_alone(frame, bytes / 8));
        in_flight.clone().try_for_each(|frame| chosen.take_alone(frame, bytes / 4));
        if !is_last {
            let limit = chosen.spent + bytes / 4;
            let oldest = in_flight.take(NEWEST).last().map_or(self.now, |it| frames[it].begin);
            let newest = order().rev().take(NEWEST).map(|it| frames[it].begin);
            let lead_in = self.begin_before(oldest, NEWEST);
            let launched = self.has_launches.then(|| Time(self.now.0 - LAUNCHED_NS).min(lead_in));
            let starts =
                launched.into_iter().chain([lead_in]).chain(newest.rev().step_by(NEWEST / 8));
            let mut starts = starts.filter(|&from| self.is_whole(from, self.now));
            starts.find_map(|from| chosen.take(from, Time::MAX, limit));
            chosen.windows.push((self.now.after(1), Time::MAX));
        }

        let is_fit = |frame: &FrameNo| {
            analysis.limits.is_on_time(&frames[*frame]) && frames[*frame].is_kept(analysis.tables)
        };
        let mut sample: Vec<_> = order().filter(is_fit).collect();
        sample.sort_by_cached_key(|&frame| mixed(frames[frame].id.id));
        let limit = chosen.spent + bytes / 8;
        sample
            .iter()
            .take(SAMPLES)
            .for_each(|&it| _ = chosen.take(frames[it].begin, frames[it].end, limit));

        let of = |verdict| self.missed.iter().filter(move |it| it.verdict == verdict);
        let (mut late, mut dropped): (Vec<_>, Vec<_>) =
            (of(Verdict::Late).collect(), of(Verdict::Dropped).collect());
        let lateness = |it: &Missed| {
            let frame = &frames[it.frame];
            let limit_ns = analysis.limits.of_frame(frame).map_or(frame.age_ns(), |limit| limit.ns);
            analysis.limits.over_ns(frame) as f64 / limit_ns.max(1) as f64
        };
        late.sort_by(|a, b| lateness(b).total_cmp(&lateness(a)));
        let mut counts = FxHashMap::<_, usize>::default();
        let (worst, rest): (Vec<_>, Vec<_>) = late.iter().partition(|it| {
            *counts.entry(it.class).and_modify(|count| *count += 1).or_default() < EACH_CAUSE
        });
        late = [worst, rest].concat();
        // Frames that only wait may be without number, and must not crowd out the other late ones.
        late.sort_by_key(|it| {
            frames[it.frame].is_unfinished() && !self.item(it.frame).has_open_span
        });
        dropped.sort_by_cached_key(|it| mixed(frames[it.frame].id.id));
        chosen.take_all(&dropped, chosen.spent + bytes / 8);
        let mut held_up: Vec<_> = of(Verdict::HeldUp).collect();
        held_up.sort_by(|a, b| lateness(b).total_cmp(&lateness(a)));
        let limit = chosen.spent + bytes / 8;
        let is_excused = |&it: &FrameNo| frames[it].is_sampled() && frames[it].is_apart();
        let mut sampled: Vec<_> = order().rev().filter(is_excused).collect();
        let newest: Vec<_> = sampled.iter().copied().take(SAMPLED).collect();
        sampled.sort_by_key(|&it| std::cmp::Reverse(frames[it].age_ns()));
        let slowest = sampled.into_iter().take(SAMPLED);
        slowest.chain(newest).for_each(|it| _ = chosen.take_alone(it, limit));
        chosen.take_all(&held_up, limit);
        let (holes, limit) = (analysis.pass.figures.holes.iter(), chosen.spent + bytes / 4);
        let holes = holes.filter_map(|hole| hole.context(analysis.tables));
        holes.for_each(|(from, to)| _ = chosen.take(from, to, limit));
        chosen.take_all(&late, bytes);
        chosen.take_all(&dropped, bytes);

        let windows: Periods = chosen.windows.into_iter().collect();
        let is_taken = |no: FrameNo| chosen.next[self.places[no]] != self.places[no];
        Keep { frames: order().map(is_taken).collect(), windows }
    }

    fn item(&self, frame: FrameNo) -> &Item {
        &self.items[self.places[frame]]
    }

    /// The begin of the frame that is `count` before `time`.
    fn begin_before(&self, time: Time, count: usize) -> Time {
        let at = self.frames.partition_point(|frame| frame.begin < time);
        self.frames.get(at.saturating_sub(count)).map_or(time, |frame| frame.begin.min(time))
    }

    /// Whether nothing from this time has been discarded yet.
    fn is_whole(&self, from: Time, to: Time) -> bool {
        let sources = &self.analysis.tables.sources;
        sources.iter().flat_map(|source| &source.kept).all(|kept| kept.covers(from, to))
    }
}

impl Chosen<'_> {
    /// The first item from `at` on that is not taken.
    fn untaken(&mut self, mut at: usize) -> usize {
        while self.next[at] != at {
            self.next[at] = self.next[self.next[at]];
            at = self.next[at];
        }
        at
    }

    /// Each takes nothing and returns `None` if more than `limit` would then be spent in all.
    fn take_items(&mut self, places: &[usize], limit: u64) -> Option<()> {
        let bytes: u64 = places.iter().map(|&at| self.keeper.items[at].bytes).sum();
        self.spent = Some(self.spent + bytes).filter(|&spent| spent <= limit)?;
        places.iter().for_each(|&at| self.next[at] = at + 1);
        Some(())
    }

    fn take_alone(&mut self, frame: FrameNo, limit: u64) -> Option<()> {
        let at = self.keeper.places[frame];
        if self.next[at] == at { self.take_items(&[at], limit) } else { Some(()) }
    }

    fn take(&mut self, from: Time, to: Time, limit: u64) -> Option<()> {
        let (mut places, mut bytes) = (Vec::new(), self.spent);
        let mut at = self.untaken(self.keeper.reach.partition_point(|&reach| reach < from));
        while let Some(item) =
            self.keeper.items.get(at).filter(|item| item.begin <= to && bytes <= limit)
        {
            if item.end >= from {
                places.push(at);
                bytes += item.bytes;
            }
            at = self.untaken(at + 1);
        }
        self.take_items(&places, limit).map(|()| self.windows.push((from, to)))
    }

    /// Each from the begin of the frame in which its cause arose, if that fits.
    fn take_all(&mut self, findings: &[&Missed], limit: u64) {
        let (keeper, mut failures, mut alone_bytes) = (self.keeper, 0, 0);
        for finding in findings {
            let Item { begin, end, .. } = *keeper.item(finding.frame);
            let Missed { arose, is_overload, .. } = **finding;
            let paced =
                if is_overload { keeper.begin_before(begin, PACE).min(arose) } else { arose };
            if failures < TRIES && keeper.is_whole(begin, end) {
                let mut starts =
                    [paced, arose, begin].into_iter().filter(|&from| keeper.is_whole(from, end));
                failures = if starts.any(|from| self.take(from, end, limit).is_some()) {
                    0
                } else {
                    failures + 1
                };
            }
            // Frames that are kept alone must not crowd out the context of all others.
            let before = self.spent;
            if alone_bytes < limit / 2 && self.take_alone(finding.frame, limit).is_some() {
                alone_bytes += self.spent - before;
            }
        }
    }
}
