//! The software events that the kernel keeps for every thread, which a thread reads of itself with
//! no descriptor and no privilege.
//!
//! They differ from perf's in two ways. Page faults include those that the kernel takes for the
//! thread, as when `read` fills a new buffer. Time on a core leaves out what a hypervisor stole.

use crate::clock;

/// The C libraries of some targets have no name for it. A system that lacks it refuses the call.
const RUSAGE_THREAD: libc::c_int = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quantity {
    CpuTime,
    Faults,
    MinorFaults,
    MajorFaults,
    Switches,
}

/// What the calling thread has used since it started.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    cpu_ns: u64,
    minor_faults: u64,
    major_faults: u64,
    switches: u64,
}

/// Which of the two system calls a list of counters needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Calls {
    cpu_clock: bool,
    counts: bool,
}

impl Calls {
    pub(crate) fn add(&mut self, quantity: Quantity) {
        *if quantity == Quantity::CpuTime { &mut self.cpu_clock } else { &mut self.counts } = true;
    }
}

pub(crate) fn is_offered() -> bool {
    Usage::read(Calls { cpu_clock: false, counts: true }).is_some()
}

impl Usage {
    #[inline(always)]
    pub(crate) fn read(calls: Calls) -> Option<Self> {
        // SAFETY: all zeros is a valid `rusage`, and the call writes only to it.
        let used = unsafe {
            let mut used: libc::rusage = std::mem::zeroed();
            (!calls.counts || libc::getrusage(RUSAGE_THREAD, &mut used) == 0).then_some(used)?
        };
        Some(Self {
            cpu_ns: if calls.cpu_clock {
                clock::read_ns(libc::CLOCK_THREAD_CPUTIME_ID)?
            } else {
                0
            },
            minor_faults: used.ru_minflt as u64,
            major_faults: used.ru_majflt as u64,
            switches: used.ru_nvcsw as u64 + used.ru_nivcsw as u64,
        })
    }

    #[inline]
    pub(crate) fn get(&self, quantity: Quantity) -> u64 {
        match quantity {
            Quantity::CpuTime => self.cpu_ns,
            Quantity::Faults => self.minor_faults + self.major_faults,
            Quantity::MinorFaults => self.minor_faults,
            Quantity::MajorFaults => self.major_faults,
            Quantity::Switches => self.switches,
        }
    }
}
