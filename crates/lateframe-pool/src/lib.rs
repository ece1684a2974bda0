//! The shared memory between lateframe's host recorder and the drain that writes the trace.
//!
//! Applications link the `lateframe` crate instead: the items here serve the other lateframe crates
//! only, and may change in any release. `docs/architecture.md` explains the protocol.
//!
//! ```
//! use lateframe_pool::{DrainThread, Recording, Settings};
//!
//! let folder = tempfile::tempdir()?;
//! let recording = Recording::create(&folder.path().join("trace.lft"), &Settings::default())?;
//! let drain = DrainThread::spawn(&recording)?;
//! // Processes that join the recording write to pools of their own here.
//! assert_eq!(recording.close(drain.stop(), false)?.totals.committed, 0);
//! # Ok::<(), std::io::Error>(())
//! ```
#![cfg(unix)]
#![doc(hidden)]
#![allow(missing_docs)]

mod batch;
pub mod clock;
mod evidence;
pub mod isolated;
mod metronome;
pub mod os;
mod own_thread;
mod pool;
mod recording;
mod steps;
mod store;
pub mod timer_samples;

pub use evidence::EvidenceChunk;
pub use metronome::Metronome;
pub use pool::{Commit, Lease, MAX_NAME_LEN, Need, Pool, Priority, SMALL_CHUNK_LEN, Tail, Tally};
pub use recording::{
    Closed, Drain, DrainThread, EVERY_VARIABLE, JOIN_VARIABLE, Leftovers, LivePool, LiveStreams,
    News, OwnStream, Reached, Recording, SampleStream, Settings, Sifter, Sifting, Surroundings,
    TOO_MANY_POOLS, WATCHER_VARIABLE, create_draft, partial_path, put_in_place, resolve,
    trace_ends, traces_beside,
};
pub use steps::Step;
