//! Turns a recorder's ticks into nanoseconds on the reference clock.
//!
//! The line runs straight from each pair to the next, which follows NTP's slewing and a suspend.
//! Outside the pairs it keeps the mean rate. A tick always maps to one time, in any order of asking.

use lateframe_core::format::{ClockSource, Ticks};

use crate::model::{self, Time};

/// Rates are nanoseconds a tick, with this many bits after the point.
const FRACTION_BITS: u32 = 40;
/// Times are kept below this, so that no sum or difference of two overflows.
const LATEST_NS: u64 = 1 << 62;

pub(super) fn reference_time(ns: u64) -> Time {
    Time(ns.min(LATEST_NS) as i64)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pair {
    pub(super) ns: u64,
    /// The middle of the bracket.
    pub(super) ticks: u64,
    pub(super) width_ticks: u64,
}

/// All that a file says of one clock.
#[derive(Default)]
pub(super) struct Evidence {
    pub(super) source: ClockSource,
    pub(super) is_reference: bool,
    pub(super) hertz: u64,
    pub(super) shift: u32,
    pub(super) pairs: Vec<Pair>,
}

/// A stretch of ticks with one rate, short enough for 64-bit arithmetic.
#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    first: u64,
    len: u64,
    start: Time,
    /// The part of a nanosecond by which the stretch begins after `start`.
    fraction: u64,
    rate: u64,
}

impl Segment {
    /// `None` outside the stretch.
    #[inline(always)]
    fn time(&self, ticks: Ticks) -> Option<Time> {
        let offset = ticks.0.wrapping_sub(self.first);
        let ns = || (self.fraction + offset * self.rate) >> FRACTION_BITS;
        (offset < self.len).then(|| Time(self.start.0 + ns() as i64))
    }

    /// Starts at `ticks`, and runs to the end of the stretch or to `until`. Also gives its zero.
    pub(super) fn stopwatch(&self, ticks: Ticks, until: Time) -> Option<(Stopwatch, Time)> {
        let offset = Some(ticks.0.wrapping_sub(self.first)).filter(|&offset| offset < self.len)?;
        let allowed_ns = until.ns_since(Time(self.start.0 - 1)).min(1 << (63 - FRACTION_BITS));
        let limit = (self.fraction + self.len * self.rate).min(allowed_ns << FRACTION_BITS);
        Some((
            Stopwatch { reading: self.fraction + offset * self.rate, limit, rate: self.rate },
            self.start,
        ))
    }

    pub(super) fn ticks(&self, watch: Stopwatch) -> Ticks {
        Ticks(self.first + (watch.reading - self.fraction) / self.rate)
    }
}

/// Gives the times that a [`Segment`] does, from its start, for a multiplication and an addition.
#[derive(Clone, Copy)]
pub(super) struct Stopwatch {
    reading: u64,
    limit: u64,
    rate: u64,
}

impl Stopwatch {
    #[inline(always)]
    pub(super) fn now(self) -> u32 {
        (self.reading >> FRACTION_BITS) as u32
    }

    /// `None` at or past the limit.
    #[inline(always)]
    pub(super) fn after(self, delta: u64) -> Option<Self> {
        let reading = self.reading + (delta as i64).checked_mul(self.rate as i64)? as u64;
        (reading < self.limit).then_some(Self { reading, ..self })
    }
}

fn scale(ticks: u64, rate: u64) -> u128 {
    (u128::from(ticks) * u128::from(rate)) >> FRACTION_BITS
}

fn rate(ns: u64, ticks: u64) -> u64 {
    ((u128::from(ns) << FRACTION_BITS) / u128::from(ticks.max(1))).clamp(1, u64::MAX.into()) as u64
}

pub(super) struct Clock {
    source: ClockSource,
    /// Strictly rising in both ticks and nanoseconds, and never empty.
    pairs: Vec<Pair>,
    mean_rate: u64,
    pub(super) error_ns: Option<u64>,
    /// A pair showed the counter going back, as some do across a suspend.
    pub(super) was_reset: bool,
}

impl Clock {
    /// `None` if nothing gives the rate.
    pub(super) fn fit(evidence: Evidence) -> Option<Self> {
        let Evidence { source, is_reference, hertz, shift, mut pairs } = evidence;
        let nominal = (hertz > 0).then(|| rate(1_000_000_000 << shift.min(32), hertz));
        pairs.sort_unstable();
        let was_reset = pairs.windows(2).any(|two| two[1].ticks < two[0].ticks);
        pairs.dedup_by(|next, last| next.ticks <= last.ticks || next.ns <= last.ns);
        let aligned = is_reference || !pairs.is_empty();
        if is_reference || pairs.is_empty() {
            pairs = vec![Pair { ns: 0, ticks: 0, width_ticks: 0 }];
        }
        let mean_rate = match pairs[..] {
            [first, .., last] => rate(last.ns - first.ns, last.ticks - first.ticks),
            _ => nominal?,
        };
        let error_ns = aligned.then(|| error_bound(&pairs, mean_rate));
        Some(Self { source, pairs, mean_rate, error_ns, was_reset })
    }

    /// `near` is the caller's memory of where the last tick was.
    #[inline(always)]
    pub(super) fn time(&self, ticks: Ticks, near: &mut Segment) -> Time {
        near.time(ticks).unwrap_or_else(|| self.look_up(ticks.0, near))
    }

    pub(super) fn time_of(&self, ticks: Ticks) -> Time {
        self.look_up(ticks.0, &mut Segment::default())
    }

    #[cold]
    fn look_up(&self, ticks: u64, near: &mut Segment) -> Time {
        let after = self.pairs.partition_point(|pair| pair.ticks <= ticks);
        let Some(from) = self.pairs[..after].last() else {
            let first = self.pairs[0];
            let before_ns = scale(first.ticks - ticks, self.mean_rate).min(LATEST_NS.into());
            return Time(reference_time(first.ns).0 - before_ns as i64);
        };
        let (len, rate) = match self.pairs.get(after) {
            Some(to) => (to.ticks - from.ticks, rate(to.ns - from.ns, to.ticks - from.ticks)),
            None => (u64::MAX - from.ticks, self.mean_rate),
        };
        let offset = ticks - from.ticks;
        let ns = (u128::from(from.ns) + scale(offset, rate)).min(LATEST_NS.into());
        let fraction = offset.wrapping_mul(rate) & ((1 << FRACTION_BITS) - 1);
        let len = (len - offset).min((1 << 62) / rate);
        *near = Segment { first: ticks, len, start: Time(ns as i64), fraction, rate };
        near.start
    }

    /// The reference times of the pairs that decide what `ticks` maps to, and of the first and last.
    pub(super) fn pairs_around(&self, ticks: Ticks) -> [u64; 4] {
        let (after, last) =
            (self.pairs.partition_point(|pair| pair.ticks <= ticks.0), self.pairs.len() - 1);
        [0, after.saturating_sub(1), after.min(last), last].map(|at| self.pairs[at].ns)
    }

    pub(super) fn describe(&self) -> model::Clock {
        let source = match self.source {
            ClockSource::MONOTONIC => "monotonic",
            ClockSource::TSC => "tsc",
            ClockSource::CNTVCT => "cntvct",
            _ => "unknown",
        };
        let hertz = (1e9 * (1u64 << FRACTION_BITS) as f64 / self.mean_rate as f64).round() as u64;
        let (domain, reference) = ("cpu".into(), "CLOCK_MONOTONIC".into());
        model::Clock { source, hertz, error_ns: self.error_ns, domain, reference, drift_ppm: None }
    }
}

/// Half the widest bracket, plus the most that the rate was seen to bend: how far any pair lies from
/// the line through its two neighbours.
fn error_bound(pairs: &[Pair], mean_rate: u64) -> u64 {
    let widest = pairs.iter().map(|pair| scale(pair.width_ticks, mean_rate).div_ceil(2)).max();
    let bend = pairs.windows(3).map(|three| {
        let line = rate(three[2].ns - three[0].ns, three[2].ticks - three[0].ticks);
        scale(three[1].ticks - three[0].ticks, line).abs_diff((three[1].ns - three[0].ns).into())
    });
    (widest.unwrap_or(0) + bend.max().unwrap_or(0)).try_into().unwrap_or(u64::MAX)
}
