//! This process as a domain.

mod plan;
mod sections;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use lateframe::counters::{Counters, Multiplexing, Sampler};
use plan::{Followed, Plan};

use super::domain::Domain;
use super::system::{self, Lineage, Lock};
use super::{Error, ErrorKind, Event, MAX_EVENTS, Measured, PmuPolicy, Status, Stid, VERSION};

pub(super) struct Cpu(Arc<Shared>);

struct Shared {
    /// Goes up with each change of plan, so that a section needs no lock to see that there was none.
    version: AtomicU64,
    state: Lock<State>,
}

struct State {
    lineage: Lineage,
    followed: Followed,
    plan: Option<Plan>,
    /// The periodic reader's period and priority. It has a thread only while there is a plan or a multiplexing.
    reader: Option<(Duration, u32)>,
    /// Only where sets of events take turns.
    multiplexing: Option<Arc<Multiplexing>>,
    sampler: Option<Sampler>,
}

const CLOSED: u64 = u64::MAX;

impl Cpu {
    pub(super) fn new() -> Self {
        let (lineage, followed) = (Lineage::current(), Followed::Reader);
        let state = State {
            lineage,
            followed,
            plan: None,
            reader: None,
            multiplexing: None,
            sampler: None,
        };
        Self(Arc::new(Shared { version: AtomicU64::new(0), state: Lock::new(state) }))
    }
}

impl Shared {
    #[inline]
    fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// A forked child has neither its parent's threads nor any use for its parent's counts.
    fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        self.state.with(|state| {
            if state.lineage.is_inherited() {
                (state.lineage, state.reader, state.sampler) = (Lineage::current(), None, None);
                state.followed = state.followed.in_child();
                state.plan = state.plan.take().map(|plan| plan.in_child());
            }
            work(state)
        })
    }

    /// The reader is stopped meanwhile, so it calls no custom event that has been deregistered.
    fn replan<R>(&self, work: impl FnOnce(&mut State) -> R) -> Result<R, Error> {
        self.with(|state| {
            state.sampler = None;
            let result = work(state);
            self.version.store(self.version().saturating_add(1), Release);
            state.start_sampler().map(|()| result)
        })
    }
}

impl State {
    fn start_sampler(&mut self) -> Result<(), Error> {
        let Some((period, priority)) = self.reader else { return Ok(()) };
        // A set with nothing to count still takes its turn from the others.
        let nothing = || {
            self.multiplexing
                .as_ref()
                .and_then(|_| Counters::of_process(Vec::new()).ok())
                .map(Arc::new)
        };
        if let Some(counters) = self.plan.as_ref().map(Plan::for_periodic_reader).or_else(nothing) {
            let started = system::at_priority(priority, || {
                counters.sample_in_turn(period, self.multiplexing.clone())
            });
            self.sampler = Some(started.map_err(Error::no_thread)?);
        }
        Ok(())
    }
}

impl Domain for Cpu {
    fn register(&self, events: &[Event]) -> Result<Vec<Status>, Error> {
        self.0.replan(|state| {
            // The old events give up the PMU before the new ones are tried.
            state.plan = None;
            let (plan, statuses) = Plan::new(events, state.followed);
            state.plan = plan;
            statuses
        })
    }

    fn deregister(&self) -> Result<(), Error> {
        self.0.replan(|state| state.plan = None)
    }

    /// The kernel rotates those that do not fit together.
    fn pmu_capacity(&self) -> usize {
        MAX_EVENTS
    }

    fn set_pmu_policy(&self, _: PmuPolicy) -> Result<(), Error> {
        Ok(())
    }

    fn set_stid(&self, stid: Stid) -> Result<Stid, Error> {
        let followed = Followed::of(stid)?;
        self.0.replan(|state| {
            state.followed = followed;
            state.plan = state.plan.take().map(|plan| plan.following(followed));
            followed.stid()
        })
    }

    fn start_section(&self, name: &str, measured: Option<&mut Measured>) -> Result<(), Error> {
        sections::start(&self.0, name, measured)
    }

    fn end_section(&self, measured: Option<&mut Measured>) -> Result<(), Error> {
        sections::end(&self.0, measured)
    }

    fn read_events(&self, measured: Option<&mut Measured>) -> Result<(), Error> {
        sections::read(&self.0, measured)
    }

    fn add_marker(&self, name: &str) -> Result<(), Error> {
        lateframe::marker(name);
        Ok(())
    }

    fn name_thread(&self, name: &str) -> Result<(), Error> {
        lateframe::set_thread_name(name);
        Ok(())
    }

    fn start_reader(&self, period: Duration, priority: u32) -> Result<(), Error> {
        self.0.with(|state| {
            state.reader = Some((period, priority));
            state.start_sampler().inspect_err(|_| state.reader = None)
        })
    }

    fn take_turns(&self) {
        self.0.with(|state| state.multiplexing = Some(Arc::default()));
    }

    fn end_reader(&self) -> Result<(), Error> {
        self.0.with(|state| (state.reader, state.sampler) = (None, None));
        Ok(())
    }

    /// The recording's drain empties the log all the time.
    fn flush(&self) -> Result<(), Error> {
        Ok(())
    }

    fn itrace_version(&self) -> Result<u32, Error> {
        Ok(VERSION)
    }

    fn dsp_version(&self) -> Result<String, Error> {
        Err(Error::new(ErrorKind::Unsupported, "the CPU's profiler has no DSP version"))
    }

    fn close(&self) -> Result<(), Error> {
        self.0.with(|state| {
            (state.reader, state.sampler, state.plan) = (None, None, None);
            self.0.version.store(CLOSED, Release);
        });
        sections::forget_closed();
        Ok(())
    }
}
