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
//! drain.stop();
//! assert_eq!(recording.close()?.totals.committed, 0);
//! # Ok::<(), std::io::Error>(())
//! ```
#![cfg(unix)]
#![doc(hidden)]
#![allow(missing_docs)]

mod batch;
pub mod clock;
mod metronome;
pub mod os;
mod own_thread;
mod pool;
mod recording;
mod steps;

pub use metronome::Metronome;
pub use pool::{Commit, Lease, MAX_NAME_LEN, Pool, Priority, Tally};
pub use recording::{
    Closed, DrainThread, EVERY_VARIABLE, JOIN_VARIABLE, Leftovers, Recording, SampleStream,
    Settings, Sifter, Sifting, WATCHER_VARIABLE, is_finished, partial_path, snapshot,
};
pub use steps::Step;
