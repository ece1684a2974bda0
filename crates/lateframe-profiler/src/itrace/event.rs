//! Events' ids and names. The ids are those of the headers.

use std::ffi::c_void;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use lateframe::counters::{self, Counter};

use super::domain::Source;
use super::system::Lock;
use lateframe_core::format::remote::{
    CUSTOM, CYCLES as PCYCLES, FIRST_NAMED as FIRST_DSP_PMU, NAMED,
};

use super::{DomainId, Error, ErrorKind, Event, Mode, Stid, text_file};

const FIRST_CPU: u32 = 0x20000;
const FIRST_CORE_CLOCK: u32 = 0x21000;
const CORES: u32 = 4096;
/// Ids from here on are handed out as names are asked for.
const FIRST_OTHER: u32 = 0x30000;

const DSP_PMU_PREFIX: &str = "ITRACE_DSP_EVENT_PMU_";

/// Each has the id of its place here, so a new one goes at the end.
const CPU: [&str; 30] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "L1-dcache-loads",
    "L1-dcache-load-misses",
    "L1-icache-load-misses",
    "LLC-loads",
    "LLC-load-misses",
    "dTLB-load-misses",
    "iTLB-load-misses",
    "task-clock",
    "page-faults",
    "minor-faults",
    "major-faults",
    "context-switches",
    "cpu-migrations",
    "alignment-faults",
    "emulation-faults",
    "memory",
    "memory.virtual",
    "memory.shared",
    "memory.data",
    "frequency",
    "temperature",
    "energy",
];

#[derive(Clone)]
struct DspPmu {
    name: String,
    id: u32,
    opcode: u32,
}

static DSP_TABLE: Lock<Vec<DspPmu>> = Lock::new(Vec::new());
static OTHERS: Lock<Vec<String>> = Lock::new(Vec::new());
static CLIENTS: Lock<Vec<[usize; 2]>> = Lock::new(Vec::new());

/// A custom event's function in C, and the address that it is passed.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub method: extern "C" fn(*mut c_void) -> u64,
    pub handle: usize,
}

impl Event {
    fn new(id: u32, name: impl Into<String>, source: Source) -> Self {
        let (mode, stid) = (Mode::Default, Stid::DISABLED);
        Self { id, name: name.into(), source, mode, stid, client: None }
    }

    /// A PMU opcode, or an id from the headers. Any other is found invalid when it is registered.
    pub fn from_id(id: u32) -> Self {
        let unnamed = |source| Some(Self::new(id, format!("{id:#x}"), source));
        let known = match id {
            ..FIRST_DSP_PMU => unnamed(Source::Opcode(id)),
            FIRST_DSP_PMU..CUSTOM => find_dsp_pmu(|it| it.id == id),
            // It is nothing without its function.
            CUSTOM => None,
            PCYCLES => Some(Self::new(id, "PCYCLES", Source::DspCycles)),
            FIRST_CPU..FIRST_CORE_CLOCK => {
                CPU.get((id - FIRST_CPU) as usize).and_then(|name| Self::of_cpu(id, name))
            }
            FIRST_CORE_CLOCK.. if id - FIRST_CORE_CLOCK < CORES => {
                Self::of_cpu(id, &format!("frequency.{}", id - FIRST_CORE_CLOCK))
            }
            FIRST_OTHER.. => OTHERS
                .with(|all| all.get((id - FIRST_OTHER) as usize).cloned())
                .and_then(|text| Self::of_cpu(id, &text)),
            _ => None,
        };
        known.unwrap_or_else(|| Self::new(id, format!("{id:#x}"), Source::Unknown))
    }

    /// `text` is a counter's name, with its mode or without.
    fn of_cpu(id: u32, text: &str) -> Option<Self> {
        let counter: Counter = text.parse().ok()?;
        let mode = match counter.mode() {
            _ if !text.contains(':') => Mode::Default,
            counters::Mode::Raw => Mode::Raw,
            counters::Mode::Normalised => Mode::Normalised,
            _ => Mode::Delta,
        };
        Some(Self::new(id, counter.name(), Source::Cpu(counter.name().into())).with_mode(mode))
    }

    /// A running count that `read` gives, on any thread that reads the events.
    pub fn custom(name: &str, read: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        Self::new(CUSTOM, name, Source::Custom(Arc::new(read)))
    }

    /// C gives it no name, so each pair of function and handle gets a number.
    #[doc(hidden)]
    pub fn of_client(client: Client) -> Self {
        let Client { method, handle } = client;
        let number = CLIENTS.with(|all| place_in(all, [method as usize, handle]));
        let read = move || method(std::ptr::with_exposed_provenance_mut(handle));
        Self { client: Some(client), ..Self::custom(&format!("custom {number}"), read) }
    }

    /// In place of the profiler's.
    #[must_use]
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// In place of the profiler's.
    #[must_use]
    pub fn with_stid(self, stid: Stid) -> Self {
        Self { stid, ..self }
    }

    /// As in the headers.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// For messages, and for the outputs.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn settings(&self) -> (Mode, Stid, Option<Client>) {
        (self.mode, self.stid, self.client)
    }

    /// Whether it takes a place in the PMU of `domain`.
    pub(super) fn is_pmu_of(&self, domain: DomainId) -> bool {
        match (&self.source, domain == DomainId::Cpu) {
            (Source::Opcode(_), _) | (Source::DspPmu(_), false) => true,
            (Source::Cpu(name), true) => name.parse().is_ok_and(|it: Counter| it.is_hardware()),
            _ => false,
        }
    }

    /// Whether a DSP counts it, and not with its PMU.
    pub(super) fn is_beside_dsp_pmu(&self) -> bool {
        matches!(self.source, Source::DspCycles | Source::Custom(_))
    }

    pub(super) fn all_pmu_of(domain: DomainId) -> Vec<Self> {
        let ids: Vec<_> = match domain {
            DomainId::Cpu => (FIRST_CPU..).take(CPU.len()).collect(),
            _ => with_dsp_table(|table| table.iter().map(|it| it.id).collect()),
        };
        ids.into_iter().map(Self::from_id).filter(|event| event.is_pmu_of(domain)).collect()
    }
}

/// A number, a name from the headers, or a name that `lateframe counters` lists. Case is ignored.
impl FromStr for Event {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (text, upper) = (text.trim(), text.trim().to_uppercase());
        let pmu = upper.strip_prefix(DSP_PMU_PREFIX);
        let found = if let Some(id) = text_file::number(text) {
            Some(Self::from_id(id))
        } else if let Some(name) = upper.strip_prefix("ITRACE_CPU_EVENT_") {
            cpu_id(name).map(Self::from_id)
        } else if ["ITRACE_DSP_EVENT_PCYCLES", "PCYCLES"].contains(&&*upper) {
            Some(Self::from_id(PCYCLES))
        } else {
            find_dsp_pmu(|it| it.name == pmu.unwrap_or(&upper)).or_else(|| by_counter_name(text))
        };
        found.filter(|event| !matches!(event.source, Source::Unknown)).ok_or_else(|| {
            let remedy = match pmu {
                Some(_) => "give its opcode, or load a table of events",
                None => "the headers and `lateframe counters` list them",
            };
            let text = text_file::quoted(text);
            Error::new(ErrorKind::UnknownEvent, format!("no event is named {text}; {remedy}"))
        })
    }
}

fn cpu_id(name: &str) -> Option<u32> {
    if let Some(core) = name.strip_prefix("CORE_").and_then(|it| it.strip_suffix("_CLK_FREQ_HZ")) {
        return core.parse().ok().filter(|&core| core < CORES).map(|it: u32| FIRST_CORE_CLOCK + it);
    }
    let place = CPU.iter().position(|it| it.replace(['-', '.'], "_").eq_ignore_ascii_case(name))?;
    Some(FIRST_CPU + place as u32)
}

fn by_counter_name(text: &str) -> Option<Event> {
    let event = Event::of_cpu(0, text)?;
    let core = event.name.strip_prefix("frequency.").map(|it| format!("CORE_{it}_CLK_FREQ_HZ"));
    let in_header = cpu_id(&core.unwrap_or_else(|| event.name.replace(['-', '.'], "_")));
    let other = || FIRST_OTHER + OTHERS.with(|all| place_in(all, text.to_lowercase())) as u32;
    let id = in_header.filter(|_| event.mode == Mode::Default).unwrap_or_else(other);
    Some(Event { id, ..event })
}

fn place_in<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter().position(|known| *known == item).unwrap_or_else(|| {
        all.push(item);
        all.len() - 1
    })
}

fn with_dsp_table<R>(work: impl FnOnce(&mut Vec<DspPmu>) -> R) -> R {
    DSP_TABLE.with(|table| {
        if table.is_empty() {
            table.extend(NAMED.map(|(id, opcode, name)| DspPmu { name: name.into(), id, opcode }));
        }
        work(table)
    })
}

fn find_dsp_pmu(is_it: impl Fn(&DspPmu) -> bool) -> Option<Event> {
    let found = with_dsp_table(|table| table.iter().find(|it| is_it(it)).cloned())?;
    Some(Event::new(found.id, found.name, Source::DspPmu(found.opcode)))
}

/// Names DSP PMU events from a file with `NAME ID OPCODE` on each line. Each takes the place of any
/// with its name or its id.
pub fn load_event_table(path: impl AsRef<Path>) -> Result<(), Error> {
    let mut rows = Vec::new();
    text_file::for_each_line(path.as_ref(), |_, line| {
        let words = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
        let row = match words.collect::<Vec<_>>()[..] {
            [name, id, opcode] => Some(name.to_uppercase())
                .zip(text_file::number(id).filter(|id| (FIRST_DSP_PMU..CUSTOM).contains(id)))
                .zip(text_file::number(opcode).filter(|&opcode| opcode < FIRST_DSP_PMU)),
            _ => None,
        };
        let why = "expected a name, an id from 0x8000 to 0xffff and an opcode below 0x8000";
        let ((name, id), opcode) = row.ok_or(Error::new(ErrorKind::BadParameter, why))?;
        rows.push(DspPmu { name: name.trim_start_matches(DSP_PMU_PREFIX).into(), id, opcode });
        Ok(())
    })?;
    with_dsp_table(|table| {
        for row in rows {
            table.retain(|known| known.id != row.id && known.name != row.name);
            table.push(row);
        }
    });
    Ok(())
}
