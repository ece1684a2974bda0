//! The counters that have names. Event numbers are those of `linux/perf_event.h`.

use crate::counter::Source;
use crate::system::Quantity;
use crate::{Counter, Kind, nvml, usage, zones};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Event {
    pub(crate) family: u32,
    pub(crate) config: u64,
}

pub(crate) const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
pub(crate) const CACHE: u32 = 3;
pub(crate) const RAW: u32 = 4;
/// With a cache's number, its reads that missed.
pub(crate) const MISSES: u64 = 1 << 16;

impl Event {
    pub(crate) fn is_hardware(self) -> bool {
        self.family != SOFTWARE
    }

    /// Context switches and migrations happen in the kernel alone.
    pub(crate) fn needs_kernel(self) -> bool {
        self.family == SOFTWARE && matches!(self.config, 3 | 4)
    }

    /// What a thread's own usage has in place of it, if anything.
    #[inline]
    pub(crate) fn in_usage(self) -> Option<usage::Quantity> {
        Some(match (self.family, self.config) {
            (SOFTWARE, 1) => usage::Quantity::CpuTime,
            (SOFTWARE, 2) => usage::Quantity::Faults,
            (SOFTWARE, 3) => usage::Quantity::Switches,
            (SOFTWARE, 5) => usage::Quantity::MinorFaults,
            (SOFTWARE, 6) => usage::Quantity::MajorFaults,
            _ => return None,
        })
    }
}

const EVENTS: [(&str, u32, u64, &str); 23] = [
    ("cycles", HARDWARE, 0, "Core cycles"),
    ("instructions", HARDWARE, 1, "Instructions retired"),
    ("cache-references", HARDWARE, 2, "Accesses, mostly of the last cache"),
    ("cache-misses", HARDWARE, 3, "Those that missed"),
    ("branches", HARDWARE, 4, "Branches retired"),
    ("branch-misses", HARDWARE, 5, "Those mispredicted"),
    ("stalled-cycles-frontend", HARDWARE, 7, "Cycles with nothing to issue"),
    ("stalled-cycles-backend", HARDWARE, 8, "Cycles waiting for data or a unit"),
    ("L1-dcache-loads", CACHE, 0, "Reads of the first data cache"),
    ("L1-dcache-load-misses", CACHE, MISSES, "Those that missed"),
    ("L1-icache-load-misses", CACHE, 1 | MISSES, "Fetches that missed the first cache"),
    ("LLC-loads", CACHE, 2, "Reads of the last cache"),
    ("LLC-load-misses", CACHE, 2 | MISSES, "Those that missed"),
    ("dTLB-load-misses", CACHE, 3 | MISSES, "Reads that missed the TLB"),
    ("iTLB-load-misses", CACHE, 4 | MISSES, "Fetches that missed the TLB"),
    ("task-clock", SOFTWARE, 1, "Time on a core"),
    ("page-faults", SOFTWARE, 2, "Page faults"),
    ("minor-faults", SOFTWARE, 5, "Those served from memory"),
    ("major-faults", SOFTWARE, 6, "Those that waited for storage"),
    ("context-switches", SOFTWARE, 3, "Times that a thread left its core"),
    ("cpu-migrations", SOFTWARE, 4, "Times that it changed core"),
    ("alignment-faults", SOFTWARE, 7, "Unaligned accesses that the kernel fixed"),
    ("emulation-faults", SOFTWARE, 8, "Instructions that the kernel emulated"),
];

const MEMORY: [(&str, usize, &str); 4] = [
    ("memory", 1, "The process's resident memory"),
    ("memory.shared", 2, "The part of that in files and shared mappings"),
    ("memory.data", 5, "Its data and stack, resident or not"),
    ("memory.virtual", 0, "Its address space"),
];

const SYSTEM: [(&str, Quantity, &str); 4] = [
    ("frequency", Quantity::Frequency, "The thread's core, or for a process the fastest core"),
    ("temperature", Quantity::Temperature, "The hottest thermal zone of the processors"),
    ("power", Quantity::Power, "What a Jetson module draws"),
    ("energy", Quantity::Energy, "All processor packages, or a Jetson module"),
];

const GPU: [(&str, nvml::Quantity, &str); 2] = [
    ("gpu-power", nvml::Quantity::Milliwatts, "What all NVIDIA GPUs draw"),
    ("gpu-energy", nvml::Quantity::Millijoules, "What they have used"),
];

pub(crate) fn find(name: &str) -> Option<Counter> {
    let name = &name.to_lowercase();
    let perf = |name: &str, family, config| {
        let (source, unit) = (Source::Perf(Event { family, config }), name == "task-clock");
        Counter::new(name, source, if unit { "ns" } else { "" }, 0, Kind::Running)
    };
    if let Some(&(name, family, config, _)) =
        EVENTS.iter().find(|event| event.0.eq_ignore_ascii_case(name))
    {
        return Some(perf(name, family, config));
    }
    if let Some(&(_, column, _)) = MEMORY.iter().find(|memory| memory.0 == name) {
        return Some(Counter::new(name, Source::Memory(column), "B", 0, Kind::Level));
    }
    if let Some(code) = name.strip_prefix("r0x").or(name.strip_prefix('r')) {
        let config = u64::from_str_radix(code, 16).ok()?;
        return Some(perf(&format!("r{config:x}"), RAW, config));
    }
    let (family, zone) = name.split_once('.').map_or((&**name, None), |it| (it.0, Some(it.1)));
    if let Some(&(_, quantity, _)) = GPU.iter().find(|gpu| gpu.0 == family) {
        let source = Source::Gpu(quantity, zone.map(str::parse).transpose().ok()?);
        return Some(match quantity {
            nvml::Quantity::Milliwatts => Counter::new(name, source, "W", -3, Kind::Level),
            nvml::Quantity::Millijoules => Counter::new(name, source, "J", -3, Kind::Running),
        });
    }
    let &(_, quantity, _) = SYSTEM.iter().find(|system| system.0 == family)?;
    let (unit, exponent, kind) = match quantity {
        Quantity::Frequency => ("Hz", 3, Kind::Level),
        Quantity::Temperature => ("°C", -3, Kind::Level),
        Quantity::Power => ("W", -3, Kind::Level),
        Quantity::Energy => ("J", -6, Kind::Running),
    };
    Some(Counter::new(name, Source::System(quantity, zone.map(Into::into)), unit, exponent, kind))
}

/// Every counter with a name, this machine's cores and zones included, and what each counts.
pub fn offered() -> Vec<(Counter, &'static str)> {
    let events = EVENTS.iter().map(|event| (event.0.to_owned(), event.3));
    let memory = MEMORY.iter().map(|memory| (memory.0.to_owned(), memory.2));
    let system = SYSTEM.iter().flat_map(|&(name, quantity, meaning)| {
        let one = if quantity == Quantity::Frequency { "That core" } else { "That zone" };
        let zones = zones::list(quantity).unwrap_or_default().into_iter().map(move |zone| {
            (format!("{name}.{}", zone.name), if zone.is_rail { "That rail" } else { one })
        });
        [(name.to_owned(), meaning)].into_iter().chain(zones)
    });
    let gpu = GPU.iter().map(|gpu| (gpu.0.to_owned(), gpu.2));
    let all = events.chain(memory).chain(system).chain(gpu);
    all.filter_map(|(name, meaning)| Some((find(&name)?, meaning))).collect()
}
