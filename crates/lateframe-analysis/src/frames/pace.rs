//! The one rule for whether frames keep a period, and for what a long interval between two of them lost.
//! `docs/cadence.md` gives it in words.

use arrayvec::ArrayVec;
use serde::Serialize;

use super::summary::FrameSummary;
use crate::model::{Time, TrackId};

/// A pace is learnt from at most the second number of intervals, and at least the first.
pub(super) const LEAST_INTERVALS: usize = 12;
pub(super) const MOST_INTERVALS: usize = 16;
/// An interval is on the beat if it is within this part of a period of one, two or three periods.
const BEAT_PART: u64 = 8;
const MOST_BEATS: u64 = 3;
/// At most this part of the intervals may be off the beat.
const OFF_BEAT_PART: usize = 4;
/// Frames that leave less than this part of the period free, or less than this time, are paced by each
/// other and by no clock.
const FREE_PART: u64 = 20;
const FREE_NS: u64 = 20_000;
/// A deadline of more periods than this is that of requests, which happen to come evenly.
const DEADLINE_PERIODS: u64 = 8;
/// A period counts as lost once all but this part of it has passed.
const SLACK_PART: u64 = 4;
/// A freeze lasts the second number of periods, or the first number and `FREEZE_NS` more than one.
const FREEZE_PERIODS: [u64; 2] = [3, 10];
const FREEZE_NS: u64 = 150_000_000;

/// What cadence needs to know of a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Arrival {
    pub(crate) id: u64,
    pub(crate) begin: Time,
    /// When its thread recorded the begin. That is later for a frame that is given a sensor's or a due time.
    pub(crate) woke: Time,
    pub(crate) end: Time,
    pub(crate) track: Option<TrackId>,
}

impl Arrival {
    pub(crate) fn of(frame: &FrameSummary) -> Self {
        let FrameSummary { id, begin, end, track, lag_ns, .. } = *frame;
        Self { id: id.id, begin, woke: Time(begin.0.saturating_add_unsigned(lag_ns)), end, track }
    }

    fn lag_ns(&self) -> u64 {
        self.woke.ns_since(self.begin)
    }

    fn length_ns(&self) -> u64 {
        self.end.ns_since(self.woke)
    }
}

/// Two frames of one run that began one after the other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub(crate) last: Arrival,
    pub(crate) next: Arrival,
    /// The trace may lack frames that began between them.
    pub(crate) may_hide_frames: bool,
    /// The caller chose the second frame. Other intervals only show the pace.
    pub(crate) is_chosen: bool,
}

impl Interval {
    pub(crate) fn ns(&self) -> u64 {
        self.next.begin.ns_since(self.last.begin)
    }

    fn between_wakes_ns(&self) -> u64 {
        self.next.woke.ns_since(self.last.woke)
    }

    /// A frame that is given its due time begins on the beat however late its thread wakes.
    pub(super) fn gap_ns(&self) -> u64 {
        self.ns().max(self.between_wakes_ns())
    }

    pub(super) fn skips_ids(&self) -> bool {
        self.next.id.saturating_sub(self.last.id) > 1
    }
}

/// How a run's frames come while it keeps a period.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    pub(crate) period_ns: u64,
    /// How long a frame usually lasts, from when its thread woke.
    length_ns: u64,
    /// Most ids are one more than the last.
    pub(super) has_sequence: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HoleKind {
    /// The thread had no frame to serve, and began the next one late.
    LateWakeUp,
    /// The frame before took the time.
    Overrun,
    /// The source's own ids or times show that it left frames out.
    Source,
}

/// An interval in which a periodic run should have begun a frame, and did not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hole {
    pub(crate) interval: Interval,
    pub(crate) pace: Pace,
    /// The last of the frames that came in a hurry after it, and how many intervals lead up to that one.
    until: Arrival,
    intervals: u64,
}

fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut all: ArrayVec<_, MOST_INTERVALS> = values.take(MOST_INTERVALS).collect();
    let middle = (all.len() - 1) / 2;
    *all.select_nth_unstable(middle).1
}

/// Whether so long a time without a frame is a freeze, at that period.
pub(crate) fn is_freeze(ns: u64, period_ns: u64) -> bool {
    let [least, most] = FREEZE_PERIODS.map(|it| period_ns.saturating_mul(it));
    ns >= period_ns.saturating_add(FREEZE_NS).clamp(least, most)
}

impl Pace {
    /// `None` unless one thread began these frames by a clock.
    pub(crate) fn of(intervals: &[Interval], deadline_ns: Option<u64>) -> Option<Self> {
        (intervals.len() >= LEAST_INTERVALS).then_some(())?;
        let period_ns = Some(median(intervals.iter().map(Interval::ns))).filter(|&ns| ns > 0)?;
        let is_on_beat = |it: &&Interval| {
            let off_ns = |beats: u64| it.ns().abs_diff(period_ns.saturating_mul(beats));
            it.last.track == it.next.track
                && (1..=MOST_BEATS).any(|beats| off_ns(beats) <= period_ns / BEAT_PART)
        };
        let off_beat = intervals.len() - intervals.iter().filter(is_on_beat).count();
        let is_tight = deadline_ns.is_none_or(|ns| ns / DEADLINE_PERIODS <= period_ns);
        (is_tight && off_beat <= intervals.len() / OFF_BEAT_PART).then_some(())?;

        let follows_on = |it: &&Interval| {
            it.next.begin >= it.last.end
                && it.next.begin.ns_since(it.last.end) < FREE_NS.max(period_ns / FREE_PART)
        };
        let is_most = |count: usize| 2 * count > intervals.len();
        let by_one = intervals.iter().filter(|it| it.next.id.wrapping_sub(it.last.id) == 1);
        (!is_most(intervals.iter().filter(follows_on).count())).then(|| Self {
            period_ns,
            length_ns: median(intervals.iter().map(|it| it.last.length_ns())),
            has_sequence: is_most(by_one.count()),
        })
    }

    /// Whether most of these intervals are long because frames of this pace are being lost.
    pub(super) fn is_losing(&self, intervals: &[Interval]) -> bool {
        let holes = || intervals.iter().filter_map(|&it| self.hole(it));
        2 * holes().count() >= intervals.len()
            && holes().filter(|it| !it.is_loss()).count() <= intervals.len() / OFF_BEAT_PART
    }

    fn periods_in(&self, ns: u64) -> u64 {
        ns.saturating_add(self.period_ns / SLACK_PART) / self.period_ns
    }

    /// Whether a frame should have begun within so long a time after another.
    #[inline]
    pub(crate) fn is_long(&self, ns: u64) -> bool {
        ns.saturating_add(self.period_ns / SLACK_PART) / 2 >= self.period_ns
    }

    /// `None` for an interval of about a period, and for one after which the ids begin again.
    #[inline]
    pub(crate) fn hole(&self, interval: Interval) -> Option<Hole> {
        let is_restart = self.has_sequence && interval.next.id < interval.last.id;
        let hole = || Hole { interval, pace: *self, until: interval.next, intervals: 1 };
        (self.is_long(interval.gap_ns()) && !is_restart).then(hole)
    }
}

impl Hole {
    pub(crate) fn ns(&self) -> u64 {
        self.interval.gap_ns()
    }

    /// When the thread should have begun the next frame.
    pub(crate) fn due(&self) -> Time {
        Time(self.interval.last.woke.0.saturating_add_unsigned(self.pace.period_ns))
    }

    /// How much longer than usual the frame before it lasted.
    pub(crate) fn overrun_ns(&self) -> u64 {
        self.interval.last.length_ns().saturating_sub(self.pace.length_ns)
    }

    /// The times whose frames show it: enough before it to learn the pace, and those that catch up.
    pub(crate) fn context(&self) -> (Time, Time) {
        let lead_ns = self.pace.period_ns.saturating_mul(MOST_INTERVALS as u64 + 1);
        (Time(self.interval.last.begin.0.saturating_sub_unsigned(lead_ns)), self.until.woke)
    }

    pub(crate) fn is_freeze(&self) -> bool {
        is_freeze(self.ns(), self.pace.period_ns)
    }

    /// A loop that keeps to a clock sleeps out the rest of a period that it overran.
    fn missed_beat(&self) -> bool {
        let Interval { last, next, .. } = self.interval;
        last.end > self.due() && next.woke.ns_since(last.end) <= self.pace.period_ns
    }

    /// Whether its ids or an overrun show that the period was still in force, so that it is no change of rate.
    pub(super) fn is_loss(&self) -> bool {
        let skipped = self.skipped_periods();
        self.missing_ids().is_some_and(|ids| ids > 0 && ids >= skipped - skipped / BEAT_PART)
            || self.missed_beat() && self.kind() == HoleKind::Overrun
    }

    /// Whether its ids or the length of the frame before it leave room for a loss.
    pub(super) fn may_be_loss(&self) -> bool {
        self.missing_ids() != Some(0) || self.kind() == HoleKind::Overrun
    }

    /// Those that the frames after it did not make up for.
    pub(crate) fn skipped_periods(&self) -> u64 {
        let ns = self.until.begin.ns_since(self.interval.last.begin);
        self.pace.periods_in(ns).saturating_sub(self.intervals)
    }

    /// `None` where the ids are no sequence, or jump further than the time accounts for.
    pub(crate) fn missing_ids(&self) -> Option<u64> {
        let step = self.until.id.saturating_sub(self.interval.last.id);
        let (missing, skipped) = (step.saturating_sub(self.intervals), self.skipped_periods());
        let most = skipped.saturating_add(skipped.div_ceil(BEAT_PART));
        (self.pace.has_sequence && missing <= most).then_some(missing)
    }

    pub(crate) fn kind(&self) -> HoleKind {
        let (Interval { last, next, .. }, Pace { period_ns, length_ns, .. }) =
            (self.interval, self.pace);
        let is_serial = length_ns < period_ns && last.end <= next.woke;
        let more_lag_ns = next.lag_ns().saturating_sub(last.lag_ns());
        let is_late = match next.lag_ns() {
            0 => !self.interval.skips_ids() || self.missing_ids().is_none_or(|ids| ids == 0),
            _ => self.pace.periods_in(more_lag_ns) > 0,
        };
        if is_serial && (self.missed_beat() || self.overrun_ns() >= (self.ns() - period_ns) / 2) {
            HoleKind::Overrun
        } else if is_late {
            HoleKind::LateWakeUp
        } else {
            HoleKind::Source
        }
    }

    /// Takes in the next interval if the run is still getting back to its beat in that, and says so.
    pub(super) fn extend(&mut self, interval: &Interval) -> bool {
        let (Pace { period_ns, .. }, wakes_ns) = (self.pace, interval.between_wakes_ns());
        let behind_ns = interval.last.woke.ns_since(self.interval.last.woke);
        let is_behind = behind_ns.saturating_sub(period_ns.saturating_mul(self.intervals))
            > period_ns / BEAT_PART;
        let is_hurried = is_behind && wakes_ns < period_ns - period_ns / BEAT_PART;
        // After a late frame that has its due time, the periods are skipped before the next one.
        let is_skip = self.pace.is_long(interval.ns()) && !self.pace.is_long(wakes_ns);
        let goes_on = interval.last == self.until && !interval.may_hide_frames;
        let is_part = goes_on && (is_hurried || is_skip);
        if is_part {
            (self.until, self.intervals) = (interval.next, self.intervals + 1);
        }
        is_part
    }
}
