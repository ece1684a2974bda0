//! Finds who has the core that a thread is waiting for.
//!
//! Only root may read a core's switches. But anyone may read each process's CPU time, and which core
//! each thread is runnable on. The rival is such a thread, of the process that has lately run most.

use rustc_hash::FxHashMap;

use super::status::{Stat, ThreadId, ids_in, threads_of};

/// The threads of this many processes are looked at, and this many of each.
const MOST_PROCESSES: usize = 6;
const MOST_THREADS: usize = 256;
/// One look at the machine serves for this long.
const FRESH_NS: u64 = 3_000_000;

#[derive(Clone)]
pub(super) struct Rival {
    pub(super) pid: u32,
    pub(super) thread: ThreadId,
    pub(super) thread_name: String,
    core: u32,
}

pub(super) struct Rivals {
    cores: usize,
    cpu_ns: FxHashMap<u32, u64>,
    looked_ns: u64,
    /// The busiest process's first.
    runnable: Vec<Rival>,
}

fn cpu_ns(pid: u32) -> Option<u64> {
    // The kernel's number for a process's CPU clock, as `clock_getcpuclockid` makes it.
    let clock = (!(pid as libc::clockid_t)) << 3 | 2;
    // SAFETY: all zeros is a valid time, and the call writes only to it.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time) == 0)
            .then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}

impl Rivals {
    pub(super) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { cores, cpu_ns: FxHashMap::default(), looked_ns: 0, runnable: Vec::new() }
    }

    /// With how many threads of its process are runnable. Helpers that fit the machine's cores share
    /// one only because another process has taken one, wherever that is.
    pub(super) fn of(
        &mut self,
        pid: u32,
        thread: ThreadId,
        is_helper: bool,
        now_ns: u64,
    ) -> Option<(&Rival, u32)> {
        (now_ns >= self.looked_ns + FRESH_NS).then(|| self.look(now_ns));
        let core = Stat::read(pid, thread)?.core;
        let count = |pid| self.runnable.iter().filter(|it| it.pid == pid).count();
        let fits = is_helper && count(pid) <= self.cores;
        let outsider = self
            .runnable
            .iter()
            .filter(|it| fits && it.pid != pid)
            .min_by_key(|it| it.core != core);
        let rival = outsider
            .or_else(|| self.runnable.iter().find(|it| it.core == core && it.thread != thread))?;
        Some((rival, count(rival.pid) as u32))
    }

    fn look(&mut self, now_ns: u64) {
        let all = ids_in("/proc").filter(|&pid| pid != std::process::id());
        let before = std::mem::replace(
            &mut self.cpu_ns,
            all.filter_map(|pid| Some((pid, cpu_ns(pid)?))).collect(),
        );
        let grown = self
            .cpu_ns
            .iter()
            .map(|(&pid, ns)| (ns.saturating_sub(*before.get(&pid).unwrap_or(&0)), pid));
        let mut grown: Vec<_> = grown.filter(|it| it.0 > 0).collect();
        grown.sort_unstable_by(|a, b| b.cmp(a));
        let threads = grown
            .iter()
            .take(MOST_PROCESSES)
            .flat_map(|&(_, pid)| threads_of(pid).take(MOST_THREADS).map(move |it| (pid, it)));
        let runnable = threads.filter_map(|(pid, thread)| {
            let Stat { name, core, .. } = Stat::read(pid, thread).filter(|it| it.state == 'R')?;
            Some(Rival { pid, thread, thread_name: name, core })
        });
        (self.runnable, self.looked_ns) = (runnable.collect(), now_ns);
    }
}
