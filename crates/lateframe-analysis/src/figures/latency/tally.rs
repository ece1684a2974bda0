//! Adds up one set of frames, whether their detail is in the trace or a statistic stands in for it.

use std::collections::BTreeMap;

use super::drops::Drops;
use super::figures::{DeviceTime, DropReason, FrameTimes, Frames, FramesApart, HeldUp, Overhang};
use crate::figures::distribution::{Distribution, Durations};
use crate::frames::{Frame, Outcome};
use crate::model::{Count, NameId, Sampling, Statistic, Tables, Time};

/// A run is stuck if a frame is open and none finishes for this many deadlines, and for this long.
const STALL_DEADLINES: u64 = 10;
const STALL_NS: u64 = 1_000_000_000;

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// Those of finished frames.
    latencies: Durations,
    overhangs: Durations,
    device_times: Durations,
    /// Of those frames: the device's time before they finished, and their latency.
    device_sums: [u64; 2],
    warmup_latencies: Durations,
    warmup_dropped: u64,
    sampled_latencies: Durations,
    sampled_dropped: u64,
    held_up_latencies: Durations,
    /// Of the finished frames. `None` until there is a frame with a deadline.
    late: Option<u64>,
    /// How many of them had a deadline.
    with_deadline: u64,
    /// The frames, however they ended, whose deadline was not their run's.
    with_own_deadline: u64,
    dropped: BTreeMap<Option<NameId>, Drops>,
    cancelled: Drops,
    pub(super) unfinished: u64,
    /// The ages of the unfinished frames that are late. No statistic has them, since they still grow.
    late_unfinished: Vec<u64>,
    /// Of those that outlasted any passing stall: the run is stuck unless a frame finished after this.
    stalled_until: Option<Time>,
    /// The ages of the other open frames, but for sampled ones.
    open: Vec<u64>,
    end_unknown: u64,
    /// Those of `unfinished` that a statistic stands in for.
    unfollowed: u64,
    /// Frames whose begin was discarded, and that an open stage shows to be late.
    late_remnants: u64,
    unmeasured: u64,
    /// The first and last finish.
    pub(super) finishes: Option<(Time, Time)>,
}

impl Tally {
    pub(super) fn add(&mut self, frame: &Frame, tables: &Tables) {
        if frame.has_deadline {
            *self.late.get_or_insert(0) += u64::from(frame.is_finished() && frame.is_late());
        }
        self.with_own_deadline += u64::from(frame.deadline_ns != tables[frame.id.run].deadline_ns);
        let measured = frame.latency_ns().filter(|_| !frame.is_warmup);
        if let Some((latency, [all_ns, within_ns])) = measured.zip(frame.device_ns()) {
            self.device_times.add(all_ns);
            self.add_device_sums([within_ns.min(latency), latency]);
        }
        match (frame.outcome, frame.latency_ns()) {
            (_, Some(latency)) if frame.is_warmup => self.warmup_latencies.add(latency),
            (Outcome::Finished(end), Some(latency)) if frame.is_apart() => {
                match frame.sampling {
                    Some(Sampling::Sampled) => self.sampled_latencies.add(latency),
                    _ => self.held_up_latencies.add(latency),
                }
                self.note_finishes(end, end);
            }
            (Outcome::Finished(end), Some(latency)) => {
                self.latencies.add(latency);
                self.with_deadline += u64::from(frame.has_deadline);
                frame
                    .overhang_ns()
                    .filter(|&ns| ns > 0)
                    .into_iter()
                    .for_each(|ns| self.overhangs.add(ns));
                self.note_finishes(end, end);
            }
            (Outcome::Dropped(..), _) if frame.is_warmup => self.warmup_dropped += 1,
            (Outcome::Dropped(..), _) if frame.is_apart() => self.sampled_dropped += 1,
            (Outcome::Dropped(_, reason), _) => self.dropped.entry(reason).or_default().add(frame),
            (Outcome::Cancelled(_), _) if frame.is_apart() => {}
            (Outcome::Cancelled(_), _) => self.cancelled.add(frame),
            (Outcome::Unfinished, _) => self.add_unfinished(frame, tables),
            (Outcome::Finished(_), None) => self.unmeasured += 1,
        }
    }

    fn add_unfinished(&mut self, frame: &Frame, tables: &Tables) {
        // Where a ring has overwritten other tracks, the frame's end may have gone with them.
        let whole_from = tables.source_of(frame.id.run).whole_from;
        let is_whole = frame.begin.is_some_and(|begin| begin >= whole_from);
        match frame.age_ns() {
            Some(age_ns) if frame.is_late() => {
                self.late_unfinished.push(age_ns);
                let stall_ns =
                    frame.deadline_ns.unwrap_or(0).saturating_mul(STALL_DEADLINES).max(STALL_NS);
                let until = frame.open_until.filter(|_| age_ns > stall_ns);
                let until = until.map(|it| Time(it.0.saturating_sub_unsigned(stall_ns)));
                self.stalled_until = self.stalled_until.max(until);
            }
            Some(_) if frame.sampling == Some(Sampling::Sampled) && !frame.is_warmup => {}
            Some(age_ns) => self.open.push(age_ns),
            None => self.end_unknown += u64::from(is_whole),
        }
        match frame.is_remnant(tables) {
            true => self.late_remnants += u64::from(frame.is_late()),
            false if is_whole || frame.is_late() => self.unfinished += 1,
            false => self.unmeasured += 1,
        }
    }

    /// How many of the frames that were discarded in flight have since ended with no latency,
    /// and how many have since come to a stage that is open past their deadline.
    pub(super) fn counted_twice(&self) -> [u64; 2] {
        let untimed = self.dropped.values().chain([&self.cancelled]).map(Drops::untimed);
        let ended = self.unfollowed.min(untimed.fold(self.unmeasured, u64::saturating_add));
        [ended, self.late_remnants.min(self.unfollowed - ended)]
    }

    pub(super) fn count_once(&mut self, [ended, late]: [u64; 2]) {
        self.unfollowed = self.unfollowed.saturating_sub(ended + late);
        self.unfinished = self.unfinished.saturating_sub(ended + late);
    }

    fn add_device_sums(&mut self, more: [u64; 2]) {
        self.device_sums = [0, 1].map(|at| self.device_sums[at].wrapping_add(more[at]));
    }

    /// Those that throughput counts.
    pub(super) fn finished(&self) -> u64 {
        let all = [&self.latencies, &self.sampled_latencies, &self.held_up_latencies];
        all.into_iter().map(Durations::count).fold(0, u64::saturating_add)
    }

    pub(super) fn ends_stuck(&self) -> bool {
        self.stalled_until > self.finishes.map(|(_, last)| last)
    }

    fn note_finishes(&mut self, first: Time, last: Time) {
        let (from, to) = self.finishes.unwrap_or((first, last));
        self.finishes = Some((from.min(first), to.max(last)));
    }

    pub(super) fn absorb(&mut self, of: Count, statistic: &Statistic, deadline_ns: Option<u64>) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        match of {
            Count::Finished { deadline_ns: recorded } => {
                self.latencies.absorb(statistic);
                add(&mut self.with_own_deadline, statistic.sum(2));
                add(
                    &mut self.with_deadline,
                    deadline_ns.map_or(statistic.sum(1), |_| statistic.count),
                );
                if deadline_ns.is_none() && statistic.sum(1) > 0 {
                    add(self.late.get_or_insert(0), statistic.sum(0));
                } else if let Some(deadline_ns) = deadline_ns {
                    let above = statistic.buckets.iter().filter(|it| {
                        (*it.0).clamp(statistic.min.min(statistic.max), statistic.max) > deadline_ns
                    });
                    let estimate = || above.fold(0, |sum, (_, &count)| count.saturating_add(sum));
                    add(
                        self.late.get_or_insert(0),
                        if recorded == Some(deadline_ns) { statistic.sum(0) } else { estimate() },
                    );
                }
            }
            Count::Finishes => {
                self.note_finishes(Time(statistic.min as i64), Time(statistic.max as i64))
            }
            Count::Overhang => self.overhangs.absorb(statistic),
            Count::Device => {
                self.device_times.absorb(statistic);
                self.add_device_sums([statistic.sum(0), statistic.sum(1)]);
            }
            Count::Warmup => self.warmup_latencies.absorb(statistic),
            Count::WarmupDropped => add(&mut self.warmup_dropped, statistic.count),
            Count::Sampled => self.sampled_latencies.absorb(statistic),
            Count::SampledDropped => add(&mut self.sampled_dropped, statistic.count),
            Count::HeldUp => self.held_up_latencies.absorb(statistic),
            Count::Dropped { reason, deadline_ns: recorded } => {
                self.late = self.late.or(deadline_ns.map(|_| 0));
                self.dropped.entry(reason).or_default().absorb(statistic, recorded, deadline_ns)
            }
            Count::Cancelled { deadline_ns: recorded } => {
                self.cancelled.absorb(statistic, recorded, deadline_ns)
            }
            Count::Unfinished => {
                add(&mut self.unfinished, statistic.count);
                add(&mut self.unfollowed, statistic.count);
            }
            Count::Unmeasured => add(&mut self.unmeasured, statistic.count),
        }
    }

    pub(super) fn statistics(
        &self,
        deadline_ns: Option<u64>,
    ) -> impl Iterator<Item = (Count, Statistic)> {
        let finishes = self.finishes.map(|(first, last)| Statistic {
            min: first.0 as u64,
            max: last.0 as u64,
            ..Statistic::default()
        });
        let all = [
            (
                Count::Finished { deadline_ns },
                self.latencies.pooled().statistic([
                    self.late.unwrap_or(0),
                    self.with_deadline,
                    self.with_own_deadline,
                ]),
            ),
            (Count::Overhang, self.overhangs.pooled().statistic([])),
            (Count::Device, self.device_times.pooled().statistic(self.device_sums)),
            (Count::Warmup, self.warmup_latencies.pooled().statistic([])),
            (Count::WarmupDropped, Statistic::counting(self.warmup_dropped)),
            (Count::Sampled, self.sampled_latencies.pooled().statistic([])),
            (Count::SampledDropped, Statistic::counting(self.sampled_dropped)),
            (Count::HeldUp, self.held_up_latencies.pooled().statistic([])),
            (Count::Cancelled { deadline_ns }, self.cancelled.statistic()),
            (Count::Unfinished, Statistic::counting(self.unfinished)),
            (Count::Unmeasured, Statistic::counting(self.unmeasured)),
        ];
        let dropped = self.dropped.iter().map(move |(&reason, drops)| {
            (Count::Dropped { reason, deadline_ns }, drops.statistic())
        });
        all.into_iter().chain(finishes.map(|it| (Count::Finishes, it))).chain(dropped)
    }

    pub(super) fn finish(
        mut self,
        deadline_ns: Option<u64>,
        throughput_hz: Option<f64>,
        tables: &Tables,
    ) -> Frames {
        let (count, ends_stuck) = (self.latencies.count(), self.ends_stuck());
        let reasons = self.dropped.iter().map(|(reason, drops)| DropReason {
            reason: reason.map_or("", |reason| &tables[reason]).into(),
            count: drops.count,
        });
        let mut drop_reasons: Vec<_> = reasons.collect();
        drop_reasons.sort_by_key(|reason| std::cmp::Reverse(reason.count));
        let sum =
            |of: fn(&Drops) -> u64| self.dropped.values().map(of).fold(0, u64::saturating_add);
        let (late_dropped, late_unfinished) = (sum(Drops::late), self.late_unfinished.len() as u64);
        let (dropped, untimed_drops) = (sum(|it| it.count), sum(Drops::untimed));
        let (cancelled, late_cancelled) = (self.cancelled.count, self.cancelled.late());
        let late_otherwise =
            late_dropped.saturating_add(late_unfinished).saturating_add(late_cancelled);
        let mut ages = Distribution::default();
        self.open.iter().for_each(|&ns| ages.add(ns));
        self.late_unfinished.iter().for_each(|&ns| self.latencies.add(ns));
        for drops in self.dropped.into_values().chain([self.cancelled]) {
            drops.finish(&mut self.latencies, &mut ages);
        }
        ages.summarise();
        let mut latencies = self.latencies.into_distribution();
        let late = self.late.or((count == 0).then_some(0));
        Frames {
            count,
            late: late.map(|late| late.saturating_add(late_otherwise)),
            with_deadline: self.with_deadline.saturating_add(late_otherwise),
            with_own_deadline: self.with_own_deadline,
            late_dropped,
            late_cancelled,
            cancelled,
            late_unfinished,
            dropped,
            unfinished: self.unfinished.saturating_add(self.late_remnants),
            unmeasured: self.unmeasured,
            deadline_ns,
            throughput_hz,
            overhang: Overhang { count: self.overhangs.count(), time: self.overhangs.summary() },
            device: DeviceTime {
                count: self.device_times.count(),
                time: self.device_times.summary(),
                utilisation: (self.device_sums[1] > 0)
                    .then(|| self.device_sums[0] as f64 / self.device_sums[1] as f64),
            },
            latency: latencies.summarise(),
            interval: Default::default(),
            cadence: Default::default(),
            warmup: FramesApart {
                count: self.warmup_latencies.count(),
                dropped: self.warmup_dropped,
                latency: self.warmup_latencies.summary(),
            },
            sampled: FramesApart {
                count: self.sampled_latencies.count(),
                dropped: self.sampled_dropped,
                latency: self.sampled_latencies.summary(),
            },
            held_up: HeldUp {
                count: self.held_up_latencies.count(),
                latency: self.held_up_latencies.summary(),
            },
            drop_reasons,
            times: FrameTimes {
                latencies,
                ages,
                oldest_open_ns: self.open.iter().copied().max(),
                end_unknown: self.end_unknown,
                unfollowed: self.unfollowed,
                untimed_drops,
                ends_stuck,
            },
        }
    }
}
