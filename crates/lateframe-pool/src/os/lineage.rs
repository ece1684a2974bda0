//! When this process began, and whose worker it is, as `/proc` tells on systems that have it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

/// `PF_FORKNOEXEC`: it was forked, and has run no other program since.
const ONLY_FORKED: u64 = 0x40;

struct Process {
    id: u64,
    parent: u64,
    group: u64,
    flags: u64,
    /// In clock ticks since the machine started.
    began: u64,
}

impl Process {
    fn of(id: impl std::fmt::Display) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let field = |at: usize| fields.get(at)?.parse().ok();
        let id = stat.split(' ').next()?.parse().ok()?;
        Some(Self { id, parent: field(1)?, group: field(2)?, flags: field(6)?, began: field(19)? })
    }

    /// The program that it runs, and the trace that it was started with.
    fn task(&self) -> Option<(std::path::PathBuf, Vec<u8>)> {
        let variables = fs::read(format!("/proc/{}/environ", self.id)).ok()?;
        let output = variables.split(|&it| it == 0).find(|it| it.starts_with(b"LATEFRAME_OUTPUT="));
        Some((fs::read_link(format!("/proc/{}/exe", self.id)).ok()?, output?.to_vec()))
    }

    /// Its parent, if it is a worker of that: a fork, or the same program started with the same trace.
    fn master(&self) -> Option<Self> {
        Self::of(self.parent).filter(|parent| {
            parent.group == self.group
                && (self.flags & ONLY_FORKED != 0
                    || self.task().is_some_and(|own| parent.task() == Some(own)))
        })
    }
}

/// A number that a server's master and all of its workers share, and no later run of it. 0 if unknown.
pub(crate) fn family() -> u64 {
    std::iter::successors(Process::of("self"), Process::master).last().map_or(0, |master| {
        let mut digest = DefaultHasher::new();
        (master.id, master.began, fs::read_link("/proc/self/ns/pid").ok()).hash(&mut digest);
        digest.finish()
    })
}

/// How long ago the process began, to a hundredth of a second. `exec` does not change it.
pub(crate) fn process_age_ns() -> Option<u64> {
    // SAFETY: the call touches no memory.
    let hertz = u64::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) }).ok()?;
    let began_ns = Process::of("self")?.began * (1_000_000_000 / hertz);
    crate::clock::system_ns(super::platform::SINCE_BOOT).checked_sub(began_ns)
}
