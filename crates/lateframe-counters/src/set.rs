//! A list of counters with their sources open, and what lies between two readings of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::catalogue::Event;
use crate::clock::now_ns;
use crate::counter::Source;
use crate::perf::{self, Groups};
use crate::system::{self, Sensors};
use crate::usage::{self, Usage};
use crate::{Counter, Error, Kind, Mode, Scope, memory, nvml};

/// How many counters can be read together.
pub const MAX_COUNTERS: usize = 32;
pub(crate) const MAX_GROUPS: usize = 8;
/// No processor has more kinds of core.
pub(crate) const MAX_PMUS: usize = 4;
/// Each PMU's times are read at a moment of its own, so together they may fall this far short of the
/// time enabled though one of them was always counting.
const PMU_SKEW_NS: u64 = 20_000;
const CLOSED: &str = "it could not be read any more, as when the program closes its descriptor; \
                      `lateframe record --counters` samples from outside";

/// Whose events are counted. Thread 0 is the calling one.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Thread(u32),
    /// With the threads and processes that it starts from now on.
    Family(u32),
    /// The next program that this thread starts, with all that that starts.
    NextCommand,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// For each perf event, its group or why it has none.
    pub(crate) places: [Option<Result<usize, &'static str>>; MAX_COUNTERS],
    /// How many groups have hardware events.
    pub(crate) sets: usize,
    /// Each event that has a group, once for each PMU that is to count it, by its counter's place.
    pub(crate) members: Vec<Member>,
    /// The hardware events are on several PMUs.
    pub(crate) is_hybrid: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    /// Its counter's place.
    pub(crate) at: usize,
    pub(crate) event: Event,
    pub(crate) pmu: usize,
    pub(crate) group: usize,
}

/// The events of a [`Set`], open on one thread.
#[derive(Debug)]
pub struct Events {
    groups: Groups,
    /// The thread's usage as they were opened, since events count from then.
    start: Option<Usage>,
}

impl Events {
    /// Why a perf event did not open.
    pub(crate) fn failure(&self) -> Option<&'static str> {
        self.groups.failure
    }
}

/// All counters of a list at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    time_ns: u64,
    /// A bit for each counter that was read.
    found: u32,
    /// Why a perf event did not open on the thread that was read.
    failure: Option<&'static str>,
    /// For each group, how long it was enabled and how long it was counting.
    pub(crate) times: [[u64; 2]; MAX_GROUPS],
    pub(crate) values: [u64; MAX_COUNTERS],
}

impl Counts {
    /// On `CLOCK_MONOTONIC`.
    pub fn time_ns(&self) -> u64 {
        self.time_ns
    }
}

/// One more than each counter's last value, or 0 before the first.
#[derive(Debug, Default)]
pub struct Latest([AtomicU64; MAX_COUNTERS]);

/// One counter's value, in its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reading {
    /// It was counting all of the time.
    Exact(f64),
    /// An estimate, since it took turns with other events.
    #[non_exhaustive]
    Scaled {
        /// The count, divided by the coverage.
        value: f64,
        /// The share of the time for which it was counting.
        coverage: f64,
    },
    /// This machine lacks it, or its turn did not come.
    Unavailable,
}

/// A value as a trace has it.
#[derive(Clone, Copy)]
pub struct Measured {
    /// In steps of the description's power of ten.
    pub value: i64,
    /// The share of the time for which it was not counting, in millionths.
    pub missed_ppm: u32,
}

impl Measured {
    /// No value.
    pub const NONE: Self = Self { value: 0, missed_ppm: 1_000_000 };

    /// Whether it has a value.
    pub fn is_available(self) -> bool {
        self.missed_ppm < Self::NONE.missed_ppm
    }
}

/// What a trace says of a counter.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Description {
    pub name: String,
    pub unit: String,
    pub exponent: i32,
    pub mode: Mode,
    /// Its share of the time of one reading.
    pub read_ps: u64,
    /// Why it is unavailable, and the remedy.
    pub problem: Option<String>,
}

/// What all threads that read a list share.
pub struct Set {
    counters: Vec<Counter>,
    descriptions: Vec<Description>,
    sensors: Vec<Option<Sensors>>,
    plan: Plan,
    /// A bit for each perf event that has a group, and for each other counter that works.
    in_groups: u32,
    others: u32,
    /// The places of the events that come from the reading thread's usage.
    from_usage: Vec<(usize, usage::Quantity)>,
    usage_calls: usage::Calls,
    /// Frequency is that of the reading thread's core.
    is_local: bool,
    /// The process whose memory is read, or 0 for this one.
    pid: u32,
}

impl Set {
    /// This takes time and allocates. Reading does neither.
    pub fn new(counters: Vec<Counter>, scope: Scope) -> Result<Self, Error> {
        Error::check_count(counters.len())?;
        let has_usage = matches!(scope, Scope::OwnThread) && usage::is_offered();
        let in_usage = |event: Event| event.in_usage().filter(|_| has_usage);
        let plan = perf::plan(events(&counters).filter(|(_, event)| in_usage(*event).is_none()));
        let from_usage: Vec<_> =
            events(&counters).filter_map(|(at, event)| Some((at, in_usage(event)?))).collect();
        let mut usage_calls = usage::Calls::default();
        from_usage.iter().for_each(|&(_, quantity)| usage_calls.add(quantity));
        let (mut descriptions, mut sensors) = (Vec::new(), Vec::new());
        let (mut in_groups, mut others) = (0, 0);
        for (at, counter) in counters.iter().enumerate() {
            let opened = match &counter.source {
                Source::Perf(_) => plan.places[at].transpose().map(|_| None).map_err(Into::into),
                Source::Memory(column) => memory::read(0, *column)
                    .map(|_| None)
                    .ok_or("it needs Linux with /proc mounted".to_owned()),
                Source::System(quantity, zone) => {
                    Sensors::open(*quantity, zone.as_deref()).map(Some)
                }
                Source::Gpu(quantity, index) => {
                    nvml::probe(*quantity, *index).map(|()| None).map_err(system::or_rails)
                }
                Source::Custom(_) => Ok(None),
            };
            match counter.source {
                Source::Perf(_) => {
                    in_groups |= u32::from(matches!(plan.places[at], Some(Ok(_)))) << at
                }
                _ => others |= u32::from(opened.is_ok()) << at,
            }
            let rate = if counter.mode() == Mode::Normalised { "/s" } else { "" };
            descriptions.push(Description {
                name: counter.to_string(),
                unit: format!("{}{rate}", counter.unit),
                exponent: counter.exponent,
                mode: counter.mode(),
                read_ps: 0,
                problem: opened.as_ref().err().cloned(),
            });
            sensors.push(opened.ok().flatten());
        }
        let mut set = Self {
            counters,
            descriptions,
            sensors,
            plan,
            in_groups,
            others,
            from_usage,
            usage_calls,
            is_local: matches!(scope, Scope::ThisThread | Scope::OwnThread),
            pid: 0,
        };
        set.time_a_reading();
        Ok(set)
    }

    /// The user's functions are left out, since a call may have an effect.
    fn time_a_reading(&mut self) {
        let is_custom = |at: &usize| matches!(self.counters[*at].source, Source::Custom(_));
        let custom = bits(self.others).filter(is_custom).fold(0, |all, at| all | 1 << at);
        self.others &= !custom;
        let events = [self.open_on_this_thread()];
        let timed =
            self.from_usage.iter().fold(self.in_groups | self.others, |all, (at, _)| all | 1 << at);
        let once = |_| {
            let start_ns = self.read(&events).time_ns;
            now_ns() - start_ns
        };
        let each_ps =
            (0..3).map(once).min().unwrap_or(0) * 1000 / u64::from(timed.count_ones().max(1));
        bits(timed).for_each(|at| self.descriptions[at].read_ps = each_ps);
        self.others |= custom;
    }

    /// As they were given.
    pub fn counters(&self) -> &[Counter] {
        &self.counters
    }

    /// One for each counter.
    #[inline]
    pub fn descriptions(&self) -> &[Description] {
        &self.descriptions
    }

    /// How many sets the hardware events form.
    pub fn sets(&self) -> usize {
        self.plan.sets
    }

    /// Reads the memory of the process `pid` from now on, which had none at `first`.
    pub fn follow_memory(&mut self, pid: u32, first: &mut Counts) {
        self.pid = pid;
        let is_memory = |at: &usize| matches!(self.counters[*at].source, Source::Memory(_));
        bits(self.others).filter(is_memory).for_each(|at| first.values[at] = 0);
    }

    /// Never allocates.
    pub fn open_on_this_thread(&self) -> Events {
        self.open(Target::Thread(0))
    }

    pub(crate) fn open(&self, target: Target) -> Events {
        let wanted = self.plan.members.iter().filter(|it| self.in_groups >> it.at & 1 == 1);
        let groups = Groups::open(wanted, target);
        Events { groups, start: Usage::read(self.usage_calls) }
    }

    /// Gives up the perf events, which did not open where they were wanted.
    pub(crate) fn fail(&mut self, problem: &str) {
        bits(std::mem::take(&mut self.in_groups))
            .for_each(|at| self.descriptions[at].problem = Some(problem.into()));
    }

    /// The perf events are added up over `threads`.
    ///
    /// Each return after a system call is mispredicted, so all of this is inlined in its caller.
    #[inline(always)]
    pub fn read(&self, threads: &[Events]) -> Counts {
        let mut counts = Counts { time_ns: now_ns(), ..Counts::default() };
        counts.found = self.in_groups;
        for events in threads {
            counts.found &= events.groups.add_to(&mut counts);
            counts.failure = events.failure();
        }
        if !self.from_usage.is_empty()
            && let [Events { start: Some(start), .. }] = threads
            && let Some(now) = Usage::read(self.usage_calls)
        {
            for &(at, quantity) in &self.from_usage {
                counts.found |= 1 << at;
                counts.values[at] = now.get(quantity).wrapping_sub(start.get(quantity));
            }
        }
        if self.others != 0 {
            self.read_others(&mut counts);
        }
        counts
    }

    fn read_others(&self, counts: &mut Counts) {
        for at in bits(self.others) {
            let core = || self.is_local.then(perf::this_core).flatten();
            let value = match (&self.counters[at].source, &self.sensors[at]) {
                (Source::Memory(column), _) => memory::read(self.pid, *column),
                (Source::Gpu(quantity, index), _) => nvml::read(*quantity, *index),
                (Source::Custom(read), _) => Some(read()),
                (_, sensors) => sensors.as_ref().and_then(|it| Some(it.read(core)? as u64)),
            };
            counts.found |= u32::from(value.is_some()) << at;
            counts.values[at] = value.unwrap_or(0);
        }
    }

    /// Why that perf event, which this machine has, could not be read at `now`.
    #[inline]
    pub fn failure(&self, at: usize, now: &Counts) -> Option<&'static str> {
        let is_missing = (self.in_groups & !now.found) >> at & 1 == 1 && now.time_ns > 0;
        is_missing.then(|| now.failure.unwrap_or(CLOSED))
    }

    /// `before`, but where a change is not one thread's own, the last reading by any thread.
    #[inline]
    pub fn without_overlap(&self, before: &mut Counts, after: &Counts, latest: &Latest) {
        let shared = if self.is_local { self.others } else { self.others | self.in_groups };
        for at in bits(shared & after.found) {
            let is_own = matches!(self.counters[at].source, Source::Custom(_));
            if self.descriptions[at].mode == Mode::Delta && !is_own {
                let (latest, own) = (&latest.0[at], after.values[at].wrapping_add(1));
                // A thread that was preempted since its reading finds a newer one here.
                let last = match self.counters[at].kind {
                    Kind::Running => latest.fetch_max(own, Relaxed).min(own),
                    Kind::Level => latest.swap(own, Relaxed),
                };
                before.values[at] = last.checked_sub(1).unwrap_or(before.values[at]);
            }
        }
    }

    /// The counter at `at` in its mode.
    #[inline]
    pub fn measure(&self, at: usize, before: &Counts, after: &Counts) -> Measured {
        self.measure_as(self.descriptions[at].mode, at, before, after)
    }

    #[inline]
    fn measure_as(&self, mode: Mode, at: usize, before: &Counts, after: &Counts) -> Measured {
        static START: Counts = Counts {
            time_ns: 0,
            found: u32::MAX,
            failure: None,
            times: [[0; 2]; _],
            values: [0; _],
        };
        let before = if mode == Mode::Raw { &START } else { before };
        let mut value = after.values[at].wrapping_sub(before.values[at]) as i64;
        let [enabled, running] = match self.plan.places[at] {
            Some(Ok(group)) => {
                [0, 1].map(|it| after.times[group][it].saturating_sub(before.times[group][it]))
            }
            _ => [0; 2],
        };
        if (before.found & after.found) >> at & 1 == 0 || running == 0 && enabled > 0 {
            return Measured::NONE;
        }
        let scaled = |value: i64, by: u64, over: u64| {
            (i128::from(value) * i128::from(by) / i128::from(over)).try_into().unwrap_or(i64::MAX)
        };
        let mut missed_ppm = 0;
        let skew_ns = if self.plan.is_hybrid && self.plan.sets == 1 { PMU_SKEW_NS } else { 0 };
        if running.saturating_add(skew_ns) < enabled {
            value = scaled(value, enabled, running);
            missed_ppm = 1_000_000 - scaled(1_000_000, running, enabled).max(1) as u32;
        }
        match (mode, after.time_ns.saturating_sub(before.time_ns)) {
            (Mode::Normalised, 0) => Measured::NONE,
            (Mode::Normalised, ns) => {
                Measured { value: scaled(value, 1_000_000_000, ns), missed_ppm }
            }
            _ => Measured { value, missed_ppm },
        }
    }

    /// Each counter in its mode.
    pub fn between(&self, before: &Counts, after: &Counts) -> impl Iterator<Item = Reading> {
        (0..self.counters.len()).map(|at| self.reading(at, self.measure(at, before, after)))
    }

    /// Each counter as [`Mode::Raw`].
    pub fn totals(&self, now: &Counts) -> impl Iterator<Item = Reading> {
        (0..self.counters.len())
            .map(|at| self.reading(at, self.measure_as(Mode::Raw, at, now, now)))
    }

    /// As [`Set::totals`], with no rounding. Steps that are larger than the unit are multiplied out.
    pub fn whole_totals(&self, now: &Counts) -> impl Iterator<Item = Measured> {
        self.descriptions.iter().enumerate().map(|(at, description)| {
            let total = self.measure_as(Mode::Raw, at, now, now);
            let step = 10i64.pow(description.exponent.max(0) as u32);
            Measured { value: total.value.saturating_mul(step), ..total }
        })
    }

    fn reading(&self, at: usize, measured: Measured) -> Reading {
        let value = match self.descriptions[at].exponent {
            exponent @ ..0 => measured.value as f64 / 10f64.powi(-exponent),
            exponent => measured.value as f64 * 10f64.powi(exponent),
        };
        match measured.missed_ppm {
            0 => Reading::Exact(value),
            _ if !measured.is_available() => Reading::Unavailable,
            missed => Reading::Scaled { value, coverage: 1.0 - f64::from(missed) / 1e6 },
        }
    }
}

impl std::fmt::Debug for Set {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.counters.fmt(out)
    }
}

fn events(counters: &[Counter]) -> impl Iterator<Item = (usize, Event)> + Clone {
    counters.iter().enumerate().filter_map(|(at, counter)| match counter.source {
        Source::Perf(event) => Some((at, event)),
        _ => None,
    })
}

#[inline]
fn bits(mut rest: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (rest != 0).then(|| rest.trailing_zeros() as usize);
        rest &= rest.wrapping_sub(1);
        at
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(name: &str, before: (u64, [u64; 2]), after: (u64, [u64; 2])) -> Reading {
        let mut set = Set::new(Counter::list(name).unwrap(), Scope::ThisThread).unwrap();
        set.plan.places[0] = Some(Ok(0));
        let counts = |(value, times): (u64, [u64; 2])| Counts {
            time_ns: times[0],
            found: 1,
            failure: None,
            times: [times; _],
            values: [value; _],
        };
        set.between(&counts(before), &counts(after)).next().unwrap()
    }

    #[test]
    fn a_stale_reading_of_a_shared_counter_adds_nothing() {
        let mut set = Set::new(Counter::list("page-faults").unwrap(), Scope::Process).unwrap();
        set.in_groups = 1;
        let latest = Latest::default();
        let changes = [10, 30, 20, 35].map(|value| {
            let mut before = Counts { found: 1, ..Counts::default() };
            let after = Counts { values: [value; _], ..before };
            set.without_overlap(&mut before, &after, &latest);
            set.measure(0, &before, &after).value
        });
        assert_eq!(changes, [10, 20, 0, 5]);
    }

    #[test]
    fn times_that_were_read_from_several_pmus_in_turn_do_not_scale_a_whole_count() {
        let mut set = Set::new(Counter::list("cycles").unwrap(), Scope::ThisThread).unwrap();
        (set.plan.places[0], set.plan.sets, set.plan.is_hybrid) = (Some(Ok(0)), 1, true);
        let after = |running| {
            let times = [[1_000_000, running]; _];
            let counts = Counts { found: 1, times, values: [300; _], ..Counts::default() };
            set.totals(&counts).next().unwrap()
        };
        assert_eq!([998_000, 1_002_000].map(after), [Reading::Exact(300.0); 2]);
        assert_eq!(after(500_000), Reading::Scaled { value: 600.0, coverage: 0.5 });
    }

    #[test]
    fn a_rotated_event_is_scaled_by_its_share_of_the_time() {
        let before = (100, [1000, 500]);
        assert_eq!(reading("cycles", before, (400, [2000, 1500])), Reading::Exact(300.0));
        let quarter = (400, [2000, 750]);
        let scaled = |value, coverage| Reading::Scaled { value, coverage };
        assert_eq!(reading("cycles", before, quarter), scaled(1200.0, 0.25));
        assert_eq!(reading("cycles:raw", before, quarter), scaled(1066.0, 0.375));
        assert_eq!(reading("cycles:normalised", before, quarter), scaled(1.2e9, 0.25));
        assert_eq!(reading("cycles", before, (100, [2000, 500])), Reading::Unavailable);
    }
}
