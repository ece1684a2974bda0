//! How a profiler acts on its domain, be that this process or another processor.
//!
//! The profiler keeps the queue of events, cuts it into sets that the PMU holds, and applies its
//! default mode. A domain counts and records.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Client, Error};

/// The most events in one registration.
pub const MAX_EVENTS: usize = 32;

/// A processor with its own clock and counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DomainId {
    /// The audio DSP.
    Adsp = 0,
    /// The modem DSP.
    Mdsp = 1,
    /// The sensors' DSP.
    Sdsp = 2,
    /// The compute DSP.
    Cdsp = 3,
    /// The second compute DSP.
    Cdsp1 = 4,
    /// This process.
    Cpu = 256,
}

impl DomainId {
    #[doc(hidden)]
    pub const ALL: [Self; 6] =
        [Self::Adsp, Self::Mdsp, Self::Sdsp, Self::Cdsp, Self::Cdsp1, Self::Cpu];

    /// As a set-up file has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Adsp => "ADSP",
            Self::Mdsp => "MDSP",
            Self::Sdsp => "SDSP",
            Self::Cdsp => "CDSP",
            Self::Cdsp1 => "CDSP1",
            Self::Cpu => "CPU",
        }
    }
}

/// How an event's readings become the values in the outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Delta for a running counter, and else raw.
    #[default]
    Default = 0,
    /// As it was read.
    Raw = 1,
    /// Since the section's start, or on the timeline since the reading before.
    Delta = 2,
    /// Delta a second.
    Normalised = 3,
}

/// Whose work is counted: one of the constants, or a number that a domain assigned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stid(pub u32);

impl Stid {
    /// No filter. On the CPU a section counts its own thread, and the periodic reader the process.
    pub const DISABLED: Self = Self(0);
    /// The whole process.
    pub const PROCESS: Self = Self(0x8001);
    /// The calling thread.
    pub const THREAD: Self = Self(0x8002);
}

/// What an event's id stands for.
#[derive(Clone)]
pub(crate) enum Source {
    /// An opcode of the domain's own PMU.
    Opcode(u32),
    /// One of a DSP's PMU events by name, as its opcode.
    DspPmu(u32),
    /// A DSP's processor cycles.
    DspCycles,
    /// A counter of `lateframe::counters`, by its name there.
    Cpu(String),
    /// A running count from a function in this process.
    Custom(Arc<dyn Fn() -> u64 + Send + Sync>),
    Unknown,
}

/// Something to count.
#[derive(Clone)]
pub struct Event {
    pub(crate) id: u32,
    /// For the outputs.
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) mode: Mode,
    pub(crate) stid: Stid,
    pub(crate) client: Option<Client>,
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Event({:#x}, {:?}, {:?})", self.id, self.name, self.mode)
    }
}

/// What came of registering an event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is being counted.
    Registered,
    /// The domain has no such event.
    Invalid,
    /// It cannot be counted, for this reason.
    Failed(String),
}

/// How a profiler shares a PMU with its other users.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PmuPolicy {
    /// The fewest counters that will do. `None` takes them from whoever has them.
    pub min: Option<u32>,
    /// The most to take in one registration.
    pub max: u32,
    /// How long to wait for them. `None` is one attempt.
    pub timeout: Option<Duration>,
}

/// How far a [`Value`] can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Quality {
    /// The number means nothing.
    #[default]
    Unavailable = 0,
    /// It was counted all the time.
    Exact = 1,
    /// It had the PMU for part of the time only, and is scaled up.
    Scaled = 2,
}

/// One event's raw reading, laid out as `itrace_measured_event_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Value {
    /// Which event it is of.
    pub event_id: u32,
    /// Whether there is a value.
    pub quality: Quality,
    /// A count, or nanoseconds, bytes, hertz, thousandths of a degree or microjoules.
    pub value: i64,
}

/// One reading of the registered events, laid out as `itrace_measured_events_t`.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Measured {
    time_ns: u64,
    len: u32,
    reserved: u32,
    values: [Value; MAX_EVENTS],
}

impl Measured {
    pub(crate) fn fill(&mut self, time_ns: u64, values: impl IntoIterator<Item = Value>) {
        let placed = self.values.iter_mut().zip(values).map(|(place, value)| *place = value);
        (self.len, self.time_ns) = (placed.count() as u32, time_ns);
    }

    /// When it was read, on the domain's own clock.
    pub fn time_ns(&self) -> u64 {
        self.time_ns
    }

    /// In the order of the registered events.
    pub fn values(&self) -> &[Value] {
        &self.values[..self.len as usize]
    }
}

/// What one profiler has of a domain. Calls come from any thread, and several at once.
pub(crate) trait Domain: Send + Sync {
    /// Puts `events`, at most [`MAX_EVENTS`], in place of those that are registered, and gives each
    /// one's status. Their PMU events are within [`Domain::pmu_capacity`] and the policy.
    fn register(&self, events: &[Event]) -> Result<Vec<Status>, Error>;
    fn deregister(&self) -> Result<(), Error>;

    /// How many PMU events one registration can take.
    fn pmu_capacity(&self) -> usize;
    fn set_pmu_policy(&self, policy: PmuPolicy) -> Result<(), Error>;
    /// Filters the events that are registered, and later ones. Returns the STID now in force.
    fn set_stid(&self, stid: Stid) -> Result<Stid, Error>;

    /// These three also put the readings on the timeline. `measured` gets the registered events.
    fn start_section(&self, name: &str, measured: Option<&mut Measured>) -> Result<(), Error>;
    fn end_section(&self, measured: Option<&mut Measured>) -> Result<(), Error>;
    fn read_events(&self, measured: Option<&mut Measured>) -> Result<(), Error>;

    fn add_marker(&self, name: &str) -> Result<(), Error>;
    fn name_thread(&self, name: &str) -> Result<(), Error>;

    /// The profiler sees to it that starts and ends alternate. A priority of 0 is the default.
    fn start_reader(&self, period: Duration, priority: u32) -> Result<(), Error>;
    fn end_reader(&self) -> Result<(), Error>;
    /// Before the reader starts: several sets will share its time.
    fn take_turns(&self) {}

    /// Moves the log to the host, which makes room. It may be called every millisecond, so its cost
    /// depends only on what is new.
    fn flush(&self) -> Result<(), Error>;

    /// The major number in the high 16 bits, and the minor in the low.
    fn itrace_version(&self) -> Result<u32, Error>;
    /// Such as "v79".
    fn dsp_version(&self) -> Result<String, Error>;

    /// Ends the reader, deregisters and flushes.
    fn close(&self) -> Result<(), Error>;
}
