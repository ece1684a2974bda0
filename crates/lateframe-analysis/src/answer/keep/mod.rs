//! Chooses the frames whose detail a recording keeps, within a number of bytes.
//!
//! A frame is kept with a window of time: all frames and other work that touch the window are kept
//! too, so that it can be explained later. One whose window is too large is kept alone.

mod chosen;
mod sizes;

use rustc_hash::FxHashMap;

use self::chosen::Chosen;
use self::sizes::{Item, SizeCounter};
use super::analysis::Analysis;
use crate::baseline::mixed;
use crate::cause::{Finding, Verdict};
use crate::frames::{Ending, FrameSummary, FrameTable};
use crate::graph::Graph;
use crate::model::{Class, Periods, Time};
use crate::{Error, Trace};

/// The newest frames are kept for now, since one that is yet to end may be late because of them.
const NEWEST: usize = 32;
/// So are those whose device work may not have been recorded yet.
const LAUNCHED_NS: i64 = 250_000_000;
/// While it goes on, a recording keeps every frame of up to this long, in what room the late ones leave.
const RECENT_NS: i64 = 300_000_000_000;
/// A live view keeps this many frames before those that it has yet to judge, to compare those with.
const LIVE_LEAD_IN: usize = 160;
/// And this many of each run, from which its period is learnt.
const LIVE_OF_RUN: usize = 80;
/// Of frames that a profiler sampled, this many of the newest are kept for their layers, and as many
/// of the slowest, which a budget may find late.
const SAMPLED: usize = 4;
/// The worst few of each cause come before the other late frames.
const EACH_CAUSE: usize = 3;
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

/// How much time to keep on each side of a late frame, and of the markers with these names.
#[derive(Default)]
pub(crate) struct Around<'a> {
    pub(crate) before_ns: u64,
    pub(crate) after_ns: u64,
    pub(crate) markers: Vec<&'a str>,
}

pub(crate) struct Keep {
    /// By frame.
    pub(crate) frames: Vec<bool>,
    pub(crate) windows: Periods,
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
    around: Around<'a>,
    /// The times of its markers, the newest first.
    markers: Vec<Time>,
    has_launches: bool,
    /// The time of the last event.
    now: Time,
}

impl<'a> Keeper<'a> {
    pub(crate) fn new(
        trace: &Trace,
        analysis: &'a Analysis,
        missed: Vec<Missed>,
        around: Around<'a>,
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
        let mut sizes = SizeCounter {
            frames: &frames,
            table: &table,
            near: 0,
            items: items.collect(),
            marker_names: around
                .markers
                .iter()
                .filter_map(|it| trace.tables.find_name(it))
                .collect(),
            markers: Vec::new(),
        };
        trace.replay(&mut sizes)?;
        let SizeCounter { mut items, mut markers, .. } = sizes;
        markers.sort_unstable_by(|a, b| b.cmp(a));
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
            around,
            markers,
            has_launches,
            now,
        })
    }

    /// Shares of `bytes` go to frames in flight, the newest, a sample, the dropped, and those that a
    /// profiler sampled or held up. The late get all that is left, the worst first, and share that with
    /// any surroundings that are asked for.
    pub(crate) fn choose(&self, bytes: u64, is_last: bool) -> Keep {
        let (analysis, frames) = (self.analysis, &self.frames);
        let order = || 0..frames.len();
        let mut chosen = Chosen::new(self);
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
            let before = self
                .halvings(self.around.before_ns.min(i64::MAX as u64) as i64)
                .take_while(|&it| it < lead_in);
            let starts = before.chain(launched).chain([lead_in]);
            chosen.take_newest(starts.chain(newest.rev().step_by(NEWEST / 8)), limit);
        }

        chosen.take_sample(chosen.spent + bytes / 8);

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
        if self.around.before_ns > 0 || self.around.after_ns > 0 {
            let half_left = |chosen: &Chosen| chosen.spent.midpoint(bytes);
            let markers: Vec<_> = self.markers.iter().map(|&time| (time, time)).collect();
            chosen.take_around(&markers, &self.around, half_left(&chosen));
            chosen.take_all(&late, half_left(&chosen));
            let periods: Vec<_> =
                late.iter().map(|it| self.item(it.frame)).map(|it| (it.begin, it.end)).collect();
            chosen.take_around(&periods, &self.around, bytes);
        }
        chosen.take_all(&late, bytes);
        chosen.take_all(&dropped, bytes);
        if !is_last {
            chosen.take_newest(self.halvings(RECENT_NS), bytes.min(chosen.spent + bytes / 4));
        }
        chosen.finish()
    }

    /// For a live view, which has yet to judge what ends after `horizon`. It takes all of that, the frames in
    /// flight that `is_followed` within `in_flight_bytes` (an eighth for any one), and within `bytes` each: what may explain those,
    /// `periods`, the last frames of each run, and a sample.
    pub(crate) fn choose_live(
        &self,
        horizon: Time,
        is_followed: impl Fn(&FrameSummary) -> bool,
        periods: &[(Time, Time)],
        [in_flight_bytes, bytes]: [u64; 2],
    ) -> Keep {
        let (frames, mut chosen) = (&self.frames, Chosen::new(self));
        let (mut in_flight, mut ended, most_bytes) = (Vec::new(), Vec::new(), in_flight_bytes / 8);
        for (at, frame) in frames.iter().enumerate() {
            let may_grow = frame.is_unfinished() || frame.ending == Ending::Unmeasured;
            if may_grow && self.item(at).bytes > most_bytes
                || frame.is_unfinished() && !is_followed(frame)
            {
                chosen.leave_out(at);
            } else if frame.is_unfinished() {
                in_flight.push(at);
            } else if frame.last > horizon {
                chosen.take_alone(at, u64::MAX);
                ended.push(at);
            }
        }
        // Frames that are never ended may be without number, so the newest come first.
        let (working, waiting): (Vec<FrameNo>, Vec<_>) =
            in_flight.iter().rev().partition(|&&it| self.item(it).has_open_span);
        let limit = chosen.spent + in_flight_bytes;
        for frame in working.into_iter().chain(waiting) {
            chosen.take_alone(frame, limit).unwrap_or_else(|| chosen.leave_out(frame));
        }
        let whole_from = self.whole_around(self.now, self.now).map_or(self.now, |it| it.0);
        chosen.take_newest([horizon.max(whole_from)], u64::MAX);

        let pending = in_flight.iter().chain(&ended).map(|&it| frames[it].begin);
        let oldest = pending.filter(|&begin| begin >= whole_from).fold(horizon, Time::min);
        let starts =
            self.halvings(self.now - oldest).take_while(|&it| it < horizon).chain([horizon]);
        let starts = starts.map(|it| self.begin_before(it, LIVE_LEAD_IN).max(whole_from));
        chosen.take_newest(starts, chosen.spent + bytes);
        chosen.take_all(
            &self.missed.iter().rev().take(NEWEST).collect::<Vec<_>>(),
            chosen.spent + bytes,
        );
        let limit = chosen.spent + bytes;
        periods.iter().for_each(|&(from, to)| _ = chosen.take(from, to, limit));
        let (limit, mut counts) = (chosen.spent + bytes, vec![0; self.analysis.tables.runs.len()]);
        for (at, frame) in frames.iter().enumerate().rev().filter(|it| it.1.last <= horizon) {
            let count = &mut counts[frame.id.run.index()];
            *count += 1;
            (*count <= LIVE_OF_RUN).then(|| chosen.take_alone(at, limit));
        }
        chosen.take_sample(chosen.spent + bytes);
        chosen.finish()
    }

    /// The time that is `ns` ago, and then half as long ago, and so on.
    fn halvings(&self, ns: i64) -> impl Iterator<Item = Time> + use<> {
        let now = self.now;
        std::iter::successors(Some(ns), |ns| Some(ns / 2))
            .take_while(|&ns| ns > 0)
            .map(move |ns| now + -ns)
    }

    /// The longest time around these two from which nothing has been discarded yet.
    fn whole_around(&self, from: Time, to: Time) -> Option<(Time, Time)> {
        let kept = self.analysis.tables.sources.iter().find_map(|source| source.kept.as_ref());
        kept.map_or(Some((Time::MIN, Time::MAX)), |kept| {
            kept.reaching(to).copied().filter(|it| it.0 <= from)
        })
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
        self.whole_around(from, to).is_some()
    }
}
