//! A set of counters with its perf events open on a thread, a process or a command.

use std::fs;

use crate::set::Target;
use crate::{Counter, Counts, Error, Events, Set};

/// Starts the name of each thread that lateframe adds to a process.
pub const OWN_THREAD_PREFIX: &str = "lateframe-";
pub(crate) const EXITED: &str = "the thread has exited";

/// Whose perf events to count.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// The one that makes the reader.
    ThisThread,
    /// The one that opens them, which alone may read them. The commonest software events then take
    /// no descriptor.
    OwnThread,
    /// The one with this id.
    Thread(u32),
    /// All of its threads but lateframe's own, and the threads and processes that they start.
    Process,
    /// The next program that this thread starts, with all that that starts.
    NextCommand,
}

/// Any thread may read it, unless its scope is [`Scope::OwnThread`].
#[derive(Debug)]
pub struct Reader {
    /// What it reads.
    pub set: Set,
    threads: Vec<Events>,
}

impl Reader {
    /// An error only for too many counters.
    pub fn new(counters: Vec<Counter>, scope: Scope) -> Result<Self, Error> {
        let mut set = Set::new(counters, scope)?;
        let mut threads = match scope {
            Scope::ThisThread | Scope::OwnThread => vec![set.open(Target::Thread(0))],
            Scope::Thread(id) => vec![set.open(Target::Thread(id))],
            Scope::NextCommand => vec![set.open(Target::NextCommand)],
            Scope::Process => {
                let opened = thread_ids().into_iter().map(|id| set.open(Target::Family(id)));
                opened.filter(|events| events.failure() != Some(EXITED)).collect()
            }
        };
        if let Some(problem) = threads.iter().find_map(Events::failure) {
            set.fail(problem);
            threads = vec![set.open_on_this_thread()];
        }
        Ok(Self { set, threads })
    }

    /// Never allocates.
    #[inline(always)]
    pub fn read(&self) -> Counts {
        self.set.read(&self.threads)
    }
}

/// The calling thread alone, where there is no list.
fn thread_ids() -> Vec<u32> {
    let is_ours = |id: &u32| {
        let name = fs::read_to_string(format!("/proc/self/task/{id}/comm")).unwrap_or_default();
        matches!(name.strip_prefix(OWN_THREAD_PREFIX), Some("drain\n" | "count\n"))
    };
    let Ok(entries) = fs::read_dir("/proc/self/task") else { return vec![0] };
    let ids = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|id| !is_ours(id)).collect()
}
