//! The events that are registered: how they get the PMU, and how they are read.

use core::ffi::c_void;

use super::list::List;
use super::log::{Log, Text, scale};
use super::{Agent, Port, Refusal};
use crate::format::Numeric;
use crate::format::remote::{BYPASS, EventStatus, MODE_SUFFIXES};

/// The most events that one registration attempts.
pub const MAX_EVENTS: usize = 32;
/// The most that are counted at once. Every open section holds a reading of each.
pub(super) const MAX_COUNTED: usize = 16;
const MAX_PMU_COUNTERS: u32 = 8;

const RAW: u32 = 1;
const NORMALISED: u32 = 3;
const STID_FILTERING: u32 = 0x10;
const DEFAULT_PERIOD_US: u32 = 1000;
/// A PMU's counters have 32 bits, which last about a second.
const LONGEST_PAUSE_US: u64 = 250_000;

/// `itrace_event_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Event {
    pub(super) id: u32,
    pub(super) mode: u32,
    pub(super) stid: u32,
    pub(super) method: Option<unsafe extern "C" fn(*mut c_void) -> u64>,
    pub(super) handle: *mut c_void,
    /// A C enumeration, which is a byte on some targets. The rest is then padding.
    pub(super) status: u32,
}

impl Event {
    pub fn new(id: u32) -> Self {
        Self { id, mode: 0, stid: 0, method: None, handle: core::ptr::null_mut(), status: 0 }
    }
}

/// `itrace_measured_events_t`.
#[derive(Default)]
#[repr(C)]
pub struct Measured {
    pub(super) time_ns: u64,
    pub(super) len: u32,
    reserved: u32,
    pub(super) values: [Value; MAX_EVENTS],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Value {
    pub(super) id: u32,
    is_exact: u32,
    pub(super) value: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Pmu { opcode: u32 },
    Cycles,
    Custom,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Counted {
    pub(super) event: Event,
    pub(super) source: Source,
    name: u32,
    /// Its counter in the PMU, and what that last read.
    counter: u32,
    low: u32,
    pub(super) value: u64,
    /// Its value and the time when it was last put on the timeline, or else registered.
    shown: (u64, u64),
}

impl Counted {
    fn read(&mut self, port: &impl Port) {
        self.value = match (self.source, self.event.method) {
            (Source::Pmu { .. }, _) => {
                let before = core::mem::replace(&mut self.low, port.read_pmu(self.counter));
                self.value.wrapping_add(self.low.wrapping_sub(before).into())
            }
            // SAFETY: whoever added the event vouched for its function.
            (Source::Custom, Some(method)) => unsafe { method(self.event.handle) },
            _ => port.cycles().unwrap_or(0),
        };
    }

    /// Records its value in its mode, since an earlier value and time. No time gives no rate.
    pub(super) fn record(&self, (value, ticks): (u64, u64), of: u32, log: &mut Log) {
        let delta = self.value.wrapping_sub(value);
        let shown = match self.event.mode & !STID_FILTERING {
            RAW => Some(self.value),
            NORMALISED => scale(delta, log.hertz(), log.ticks().wrapping_sub(ticks)),
            _ => Some(delta),
        };
        shown.into_iter().for_each(|shown| log.write(Numeric::reading(self.name, shown, of)));
    }
}

#[derive(Clone, Copy)]
struct Policy {
    least: u32,
    most: u32,
    timeout_us: u32,
}

pub(super) struct Counting {
    pub(super) events: List<Counted, MAX_COUNTED>,
    /// Changes with the events, so that a section knows whether its first readings are of them.
    pub(super) generation: u32,
    policy: Policy,
    /// The PMU's counters that are reserved.
    held: u32,
    stid: u32,
    /// The periodic reader's period, or 0, and when it is due, in ticks.
    period: u64,
    due: u64,
}

pub(super) fn is_mode(mode: u32) -> bool {
    mode & !STID_FILTERING <= NORMALISED
}

pub(super) fn with_default_mode(mode: u32, default: u32) -> u32 {
    if mode & !STID_FILTERING == 0 { mode | default } else { mode }
}

fn pmu_counters(port: &impl Port) -> u32 {
    port.pmu_counters().min(MAX_PMU_COUNTERS)
}

impl Counting {
    pub(super) const fn new() -> Self {
        let policy = Policy { least: 0, most: 0, timeout_us: 0 };
        Self { events: List::new(), generation: 0, policy, held: 0, stid: 0, period: 0, due: 0 }
    }

    pub(super) fn reset(&mut self) {
        self.policy = Policy { least: 1, most: MAX_PMU_COUNTERS, timeout_us: 0 };
        (self.stid, self.period) = (0, 0);
    }

    /// Returns its status.
    pub(super) fn add(
        &mut self,
        event: Event,
        source: Source,
        name: &[u8],
        port: &impl Port,
    ) -> u32 {
        let is_pmu = |it: &&Counted| matches!(it.source, Source::Pmu { .. });
        let counter = self.events.iter().filter(is_pmu).count() as u32;
        let stid = if event.stid == 0 { Some(self.stid) } else { port.assign_stid(event.stid) };
        let is_known = match (source, stid) {
            _ if self.events.room() == 0 => return EventStatus::FAILED,
            (Source::Pmu { .. }, _) if port.pmu_counters() == 0 => false,
            (Source::Pmu { opcode }, Some(stid)) if counter < self.held => {
                port.select_pmu(counter, opcode, stid)
            }
            (Source::Pmu { .. }, _) => return EventStatus::FAILED,
            (Source::Cycles, _) => port.cycles().is_some(),
            (Source::Custom, _) => event.method.is_some(),
            (Source::Unknown, _) => false,
        };
        let Some(mut log) = Log::now().ok().filter(|_| is_known) else {
            return EventStatus::INVALID;
        };
        let suffix = MODE_SUFFIXES.iter().find(|it| it.0 == event.mode & !STID_FILTERING);
        let name = log.name(Text::new(name).add(suffix.map_or(&[], |it| it.1.as_bytes())).bytes());
        let event = Event { status: EventStatus::REGISTERED, ..event };
        let mut counted = Counted { event, source, name, counter, low: 0, value: 0, shown: (0, 0) };
        counted.read(port);
        // A PMU event counts from its registration, whatever its counter held.
        if matches!(source, Source::Pmu { .. }) {
            counted.value = 0;
        }
        counted.shown = (counted.value, log.ticks());
        self.events.push(counted);
        self.generation = self.generation.wrapping_add(1);
        EventStatus::REGISTERED
    }

    /// Reads every event, and puts it on the timeline.
    pub(super) fn read(&mut self, port: &impl Port, log: &mut Log, out: Option<&mut Measured>) {
        self.events.iter_mut().for_each(|counted| counted.read(port));
        for counted in self.events.iter_mut() {
            counted.record(counted.shown, 0, log);
            counted.shown = (counted.value, log.ticks());
        }
        let Some(out) = out else { return };
        out.time_ns = scale(log.ticks(), 1_000_000_000, log.hertz().into()).unwrap_or(0);
        (out.len, out.reserved) = (self.events.len() as u32, 0);
        for (place, counted) in out.values.iter_mut().zip(self.events.iter()) {
            *place = Value { id: counted.event.id, is_exact: 1, value: counted.value };
        }
    }
}

impl<P: Port + 'static> Agent<P> {
    /// A `timeout_us` of all ones is one attempt.
    pub fn set_policy(&self, least: u32, most: u32, timeout_us: u32) -> Result<(), Refusal> {
        self.with(|profiler, _| {
            if most == 0 || least != BYPASS && least > most {
                return Err(Refusal::BadParameter);
            }
            let timeout_us = if timeout_us == u32::MAX { 0 } else { timeout_us };
            profiler.counting.policy = Policy { least, most, timeout_us };
            Ok(())
        })
    }

    /// How many PMU events a registration can count on: those free now, or that it would wait for.
    pub(super) fn pmu_capacity(&self) -> Result<u32, Refusal> {
        let (policy, held) = self.with(|it, _| Ok((it.counting.policy, it.counting.held)))?;
        let port = self.port()?;
        let free = port.reserve_pmu(0, pmu_counters(port), 0);
        port.reserve_pmu(0, held, 0);
        Ok(free.max(policy.least).min(pmu_counters(port)))
    }

    /// Gets counters for up to `wanted` PMU events, and deregisters all events. Returns how many it
    /// got. With fewer than the policy asks, nothing changes. The port may wait, so it is not locked.
    pub(super) fn reserve(&self, wanted: u32) -> Result<u32, Refusal> {
        let (policy, held) = self.with(|it, _| Ok((it.counting.policy, it.counting.held)))?;
        let port = self.port()?;
        let most = wanted.min(policy.most).min(pmu_counters(port));
        let least = policy.least.min(most);
        let asked = if policy.least == BYPASS && most > 0 { BYPASS } else { least };
        let got = port.reserve_pmu(asked, most, policy.timeout_us).min(most);
        if got < least {
            port.reserve_pmu(0, held, 0);
            return Err(Refusal::Failure);
        }
        self.with(|profiler, _| {
            let counting = &mut profiler.counting;
            counting.events.clear();
            (counting.held, counting.generation) = (got, counting.generation.wrapping_add(1));
            Ok(got)
        })
    }

    pub fn deregister_events(&self) -> Result<(), Refusal> {
        self.reserve(0).map(drop)
    }

    /// Gives each to `visit`, and returns their number.
    pub fn registered_events(&self, mut visit: impl FnMut(usize, Event)) -> Result<usize, Refusal> {
        self.with(|profiler, _| {
            let events = profiler.counting.events.iter().enumerate();
            Ok(events.map(|(at, counted)| visit(at, counted.event)).count())
        })
    }

    /// Filters the PMU events that have no STID of their own. Returns the one in force.
    pub fn set_stid(&self, stid: u32) -> Result<u32, Refusal> {
        self.with(|profiler, port| {
            let stid =
                if stid == 0 { 0 } else { port.assign_stid(stid).ok_or(Refusal::Unsupported)? };
            profiler.counting.stid = stid;
            for counted in profiler.counting.events.iter_mut().filter(|it| it.event.stid == 0) {
                if let Source::Pmu { opcode } = counted.source {
                    counted.read(port);
                    port.select_pmu(counted.counter, opcode, stid);
                    counted.low = port.read_pmu(counted.counter);
                }
            }
            Ok(stid)
        })
    }

    pub fn read_events(&self, measured: Option<&mut Measured>) -> Result<(), Refusal> {
        self.with(|it, port| Log::now().map(|mut log| it.counting.read(port, &mut log, measured)))
    }

    /// A period of 0 is the default one.
    pub fn start_reader(&self, period_us: u32) -> Result<(), Refusal> {
        self.with(|profiler, _| {
            let (counting, log) = (&mut profiler.counting, Log::now()?);
            if counting.period != 0 {
                return Err(Refusal::BadState);
            }
            let period_us = if period_us == 0 { DEFAULT_PERIOD_US } else { period_us };
            counting.period = scale(period_us.into(), log.hertz(), 1_000_000).unwrap_or(0).max(1);
            counting.due = log.ticks().wrapping_add(counting.period);
            Ok(())
        })
    }

    pub fn end_reader(&self) -> Result<(), Refusal> {
        self.with(|profiler, _| match core::mem::take(&mut profiler.counting.period) {
            0 => Err(Refusal::BadState),
            _ => Ok(()),
        })
    }

    /// Runs the periodic reader if it is due, and follows the clock and the PMU across their wraps.
    /// Returns the microseconds until the next call is due.
    pub fn tick(&self) -> u32 {
        let pause_us = self.with(|profiler, port| {
            let (counting, mut log) = (&mut profiler.counting, Log::now()?);
            let (now, mut pause) = (log.ticks(), u64::from(log.wrap() / 4));
            if counting.period != 0 && now >= counting.due {
                counting.read(port, &mut log, None);
                // Readings that were missed are not made up for.
                let next = counting.due.wrapping_add(counting.period);
                counting.due = if next > now { next } else { now.wrapping_add(counting.period) };
            } else {
                let is_pmu = |it: &&mut Counted| matches!(it.source, Source::Pmu { .. });
                counting.events.iter_mut().filter(is_pmu).for_each(|counted| counted.read(port));
            }
            if counting.period != 0 {
                pause = pause.min(counting.due.wrapping_sub(now));
            }
            Ok(scale(pause, 1_000_000, log.hertz().into()).unwrap_or(0).saturating_add(1))
        });
        pause_us.unwrap_or(LONGEST_PAUSE_US).min(LONGEST_PAUSE_US) as u32
    }
}
