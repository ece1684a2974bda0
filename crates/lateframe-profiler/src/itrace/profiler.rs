//! A profiler: a queue of events, and the domain that counts them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use lateframe_pool::Metronome;

use super::domain::Domain;
use super::numbered::section_name;
use super::queue::Queue;
use super::system::{Lineage, Lock};
use super::{
    DomainId, Error, ErrorKind, Event, Measured, Mode, PmuPolicy, Status, Stid, text_file,
};

const DEFAULT_READER_PERIOD: Duration = Duration::from_millis(1);

/// Counts events on one domain, for sections and over time. A clone is the same profiler.
///
/// It stays open until [`Profiler::close`], or until its logger closes.
#[derive(Clone)]
pub struct Profiler(Arc<Shared>);

struct Shared {
    id: DomainId,
    domain: Box<dyn Domain>,
    opened_in: Lineage,
    is_closed: AtomicBool,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    queue: Queue,
    registered: Vec<Event>,
    mode: Mode,
    max_pmu_events: Option<usize>,
    is_reading: bool,
}

/// What came of [`Profiler::register_events`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Registration {
    /// Each event that was attempted.
    pub attempted: Vec<(Event, Status)>,
    /// The set has more events than can be counted together. The rest come next.
    pub overflowed: bool,
}

impl Registration {
    /// A sentence for each event that was attempted and is not counted.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.attempted.iter().filter_map(|(event, status)| match status {
            Status::Registered => None,
            Status::Invalid => Some(format!("{} is no event of this domain", event.name)),
            Status::Failed(why) => Some(format!("{} is unavailable: {why}", event.name)),
        })
    }
}

impl Profiler {
    pub(super) fn new(id: DomainId, domain: Box<dyn Domain>) -> Self {
        let (opened_in, is_closed) = (Lineage::current(), AtomicBool::new(false));
        Self(Arc::new(Shared {
            id,
            domain,
            opened_in,
            is_closed,
            state: Lock::new(State::default()),
        }))
    }

    /// Where it counts.
    pub fn domain(&self) -> DomainId {
        self.0.id
    }

    /// Queues events for registration.
    pub fn add_events(&self, events: impl IntoIterator<Item = Event>) -> Result<(), Error> {
        let events: Vec<_> = events.into_iter().collect();
        self.change(|state, _| {
            events.into_iter().for_each(|event| state.queue.push(event));
            Ok(())
        })
    }

    /// Queues the event on each line of a file. A file with a mistake adds nothing.
    pub fn add_events_from_file(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let mut events = Vec::new();
        text_file::for_each_line(path.as_ref(), |_, line| line.parse().map(|it| events.push(it)))?;
        self.add_events(events)
    }

    /// Queues every PMU event of the domain that has a name.
    pub fn add_all_pmu_events(&self) -> Result<(), Error> {
        self.add_events(Event::all_pmu_of(self.domain()))
    }

    /// What is added next starts a new set. A marker shows its name, if any, at its registration.
    pub fn add_event_set(&self, name: &str) -> Result<(), Error> {
        self.set(|state| state.queue.start_set(name))
    }

    /// Empties the queue. What is registered stays so.
    pub fn remove_all_events(&self) -> Result<(), Error> {
        self.replace_queue(Queue::default())
    }

    pub(super) fn replace_queue(&self, queue: Queue) -> Result<(), Error> {
        self.set(|state| state.queue = queue)
    }

    /// How many are queued.
    pub fn events_left(&self) -> Result<usize, Error> {
        self.change(|state, _| Ok(state.queue.len()))
    }

    /// Puts the next set in place of the registered one. With an empty queue it changes nothing.
    pub fn register_events(&self) -> Result<Registration, Error> {
        self.change(|state, domain| {
            let room = domain.pmu_capacity().min(state.max_pmu_events.unwrap_or(usize::MAX));
            // With no room at all, the domain still gets each event, to say that it has none.
            let Some(mut batch) = state.queue.peek(self.domain(), room.max(1))? else {
                return Ok(Registration::default());
            };
            let without_mode = batch.events.iter_mut().filter(|it| it.mode == Mode::Default);
            without_mode.for_each(|event| event.mode = state.mode);
            let statuses = domain.register(&batch.events)?;
            state.queue.remove(&batch);
            let attempted: Vec<_> = batch.events.into_iter().zip(statuses).collect();
            let counted = attempted.iter().filter(|(_, status)| *status == Status::Registered);
            state.registered = counted.map(|(event, _)| event.clone()).collect();
            if !batch.set_name.is_empty() {
                domain.add_marker(&format!("event set {}", batch.set_name))?;
            }
            Ok(Registration { attempted, overflowed: batch.overflows })
        })
    }

    /// Stops counting. The queue stays as it is.
    pub fn deregister_events(&self) -> Result<(), Error> {
        self.change(|state, domain| domain.deregister().map(|()| state.registered.clear()))
    }

    /// Those that are being counted.
    pub fn registered_events(&self) -> Result<Vec<Event>, Error> {
        self.change(|state, _| Ok(state.registered.clone()))
    }

    /// For the events with [`Mode::Default`] that are registered from now on.
    pub fn set_mode(&self, mode: Mode) -> Result<(), Error> {
        self.set(|state| state.mode = mode)
    }

    /// Chooses whose work is counted, and returns the STID that is now in force.
    pub fn set_stid(&self, stid: Stid) -> Result<Stid, Error> {
        self.change(|_, domain| domain.set_stid(stid))
    }

    /// For later registrations. The CPU heeds only the maximum.
    pub fn set_pmu_policy(&self, policy: PmuPolicy) -> Result<(), Error> {
        let min = policy.min.filter(|_| self.domain() != DomainId::Cpu).unwrap_or(0);
        self.change(|state, domain| {
            if policy.max < min.max(1) {
                let why = "the most PMU events must be at least 1, and at least the fewest";
                return Err(Error::new(ErrorKind::BadParameter, why));
            }
            domain.set_pmu_policy(policy).map(|()| state.max_pmu_events = Some(policy.max as usize))
        })
    }

    /// Starts a section on this thread. `measured` gets the raw values.
    #[inline]
    pub fn start_section(&self, name: &str, measured: Option<&mut Measured>) -> Result<(), Error> {
        self.open()?.start_section(name, measured)
    }

    /// As [`Profiler::start_section`], with the name `section ID`.
    pub fn start_section_with_id(
        &self,
        id: u32,
        measured: Option<&mut Measured>,
    ) -> Result<(), Error> {
        self.start_section(&section_name(id), measured)
    }

    /// Ends the innermost section that this thread started with this profiler.
    #[inline]
    pub fn end_section(&self, measured: Option<&mut Measured>) -> Result<(), Error> {
        self.open()?.end_section(measured)
    }

    /// Puts a reading on the timeline.
    pub fn read_events(&self, measured: Option<&mut Measured>) -> Result<(), Error> {
        self.open()?.read_events(measured)
    }

    /// Records a named instant.
    pub fn add_marker(&self, name: &str) -> Result<(), Error> {
        self.open()?.add_marker(name)
    }

    /// Names the calling thread in the outputs.
    pub fn name_thread(&self, name: &str) -> Result<(), Error> {
        self.open()?.name_thread(name)
    }

    /// Reads whatever is registered, each period. A period of 0 is 1 ms. On the CPU a priority other
    /// than 0 is one of `SCHED_FIFO`.
    pub fn start_periodic_reader(&self, period: Duration, priority: u32) -> Result<(), Error> {
        let period = if period.is_zero() { DEFAULT_READER_PERIOD } else { period };
        self.change(|state, domain| {
            if state.is_reading {
                return Err(Error::new(ErrorKind::BadState, "the periodic reader is running"));
            }
            check_period(period)?;
            domain.start_reader(period, priority).map(|()| state.is_reading = true)
        })
    }

    /// It reads once more as it ends.
    pub fn end_periodic_reader(&self) -> Result<(), Error> {
        self.change(|state, domain| match std::mem::take(&mut state.is_reading) {
            true => domain.end_reader(),
            false => Err(Error::new(ErrorKind::BadState, "no periodic reader is running")),
        })
    }

    /// Of the library on its domain: the major number in the high 16 bits, and the minor in the low.
    pub fn itrace_version(&self) -> Result<u32, Error> {
        self.open()?.itrace_version()
    }

    /// Such as `v79`. The CPU has none.
    pub fn dsp_version(&self) -> Result<String, Error> {
        self.open()?.dsp_version()
    }

    /// Stops counting. What it recorded stays with its logger.
    pub fn close(&self) -> Result<(), Error> {
        self.0.state.with(|state| {
            if self.0.is_closed.swap(true, AcqRel) {
                return Err(closed());
            }
            *state = State::default();
            if self.is_parents() {
                // Whatever its domain does when it is dropped is for the parent to do.
                std::mem::forget(self.clone());
                return Ok(());
            }
            self.0.domain.close()
        })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.is_closed.load(Acquire)
    }

    /// Fetches what is new in its log.
    pub(super) fn collect(&self) -> Result<(), Error> {
        if self.is_closed() { Ok(()) } else { self.open()?.flush() }
    }

    pub(super) fn take_turns(&self) {
        self.0.domain.take_turns();
    }

    /// A connection to a DSP cannot be shared with a forked child.
    #[inline]
    fn is_parents(&self) -> bool {
        self.0.id != DomainId::Cpu && self.0.opened_in.is_inherited()
    }

    #[inline]
    fn open(&self) -> Result<&dyn Domain, Error> {
        if self.is_closed() {
            return Err(closed());
        }
        if self.is_parents() {
            let why = "a DSP's profiler belongs to the process that opened it, not to its children";
            return Err(Error::new(ErrorKind::BadState, why));
        }
        Ok(&*self.0.domain)
    }

    fn change<R>(
        &self,
        work: impl FnOnce(&mut State, &dyn Domain) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.0.state.with(|state| work(state, self.open()?))
    }

    fn set(&self, work: impl FnOnce(&mut State)) -> Result<(), Error> {
        self.0.state.with(|state| self.open().map(|_| work(state)))
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the profiler is closed")
}

pub(super) fn check_period(period: Duration) -> Result<(), Error> {
    Metronome::check(period).map_err(|why| Error::new(ErrorKind::BadParameter, why.to_string()))
}

impl fmt::Debug for Profiler {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Profiler").field(&self.0.id).finish()
    }
}
