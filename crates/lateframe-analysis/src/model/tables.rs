//! The things that events refer to. They are complete before the first event is replayed.

use std::ops::Index;

use indexmap::IndexSet;

use super::Time;

macro_rules! ids {
    ($($id:ident => $table:ident: $item:ty,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $id(pub(crate) u32);

        impl $id {
            #[inline]
            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Tables {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }
    )*};
}

ids! {
    NameId => names: str,
    DomainId => domains: str,
    ProcessId => processes: Process,
    TrackId => tracks: Track,
    RunId => runs: Run,
}

#[derive(Default)]
pub(crate) struct Tables {
    names: IndexSet<Box<str>>,
    domains: IndexSet<Box<str>>,
    pub(crate) processes: Vec<Process>,
    pub(crate) tracks: Vec<Track>,
    pub(crate) runs: Vec<Run>,
}

pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) name: String,
}

pub(crate) struct Track {
    pub(crate) name: String,
    pub(crate) domain: DomainId,
    /// The process and the system's id for the thread. A device's queue has neither.
    pub(crate) thread: Option<(ProcessId, u64)>,
}

pub(crate) struct Run {
    pub(crate) name: String,
    /// Counts the runs of this name from 1, in the order in which they started.
    pub(crate) instance: u32,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) warmup: Warmup,
}

#[derive(Clone, Copy)]
pub(crate) enum Warmup {
    /// The frames whose begin was recorded before this.
    Until(Time),
    /// This many of the first frames.
    Frames(u64),
}

fn intern(set: &mut IndexSet<Box<str>>, text: &str) -> u32 {
    set.get_index_of(text).unwrap_or_else(|| set.insert_full(text.into()).0) as u32
}

impl Tables {
    pub(crate) fn name(&mut self, text: &str) -> NameId {
        NameId(intern(&mut self.names, text))
    }

    pub(crate) fn find_name(&self, text: &str) -> Option<NameId> {
        self.names.get_index_of(text).map(|index| NameId(index as u32))
    }

    pub(crate) fn name_count(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn domain(&mut self, text: &str) -> DomainId {
        DomainId(intern(&mut self.domains, text))
    }

    pub(crate) fn add_process(&mut self, process: Process) -> ProcessId {
        self.processes.push(process);
        ProcessId(self.processes.len() as u32 - 1)
    }

    pub(crate) fn add_track(&mut self, track: Track) -> TrackId {
        self.tracks.push(track);
        TrackId(self.tracks.len() as u32 - 1)
    }

    pub(crate) fn add_run(&mut self, name: &str, instance: u32, deadline_ns: Option<u64>) -> RunId {
        self.runs.push(Run { name: name.into(), instance, deadline_ns, warmup: Warmup::Frames(0) });
        RunId(self.runs.len() as u32 - 1)
    }
}
