//! Reads counters. Applications use `lateframe::counters`, which also records them.
//!
//! This is a crate of its own so that the command can sample a program without holding a recorder.
//!
//! ```
//! use lateframe_counters::{Counter, Mode};
//!
//! let counters = Counter::list("Instructions, memory:delta")?;
//! assert_eq!((counters[0].name(), counters[1].mode()), ("instructions", Mode::Delta));
//! # Ok::<(), lateframe_counters::Error>(())
//! ```
//!
//! What makes the numbers wrong, and what is done about it:
//!
//! - A PMU holds a few events. More form sets that the kernel rotates, and a value is then scaled up
//!   from the share of the time that its set was counting.
//! - Without privilege, perf counts no context switch and reads 0. Such a counter is unavailable.
//! - Perf counts hardware events and page faults in user mode only, so that they mean the same for
//!   any user. A thread's own usage, which takes no descriptor, has the kernel's faults for it too.
//! - Counters hold a small share of the process's descriptors. Events past that are unavailable.
//! - Energy is the whole package's, and its register moves about once a millisecond. On a Jetson it is
//!   worked out from readings of power, and misses what happens between them.
//! - Each kind of core has a PMU of its own. An event is opened on each, and the counts are added up.
//! - A Raspberry Pi's cpufreq shows the rate that was asked for, so its firmware is asked instead.
#![cfg(unix)]
// Elsewhere nothing reads what describes a perf event.
#![cfg_attr(not(any(target_os = "linux", target_os = "android")), allow(dead_code))]

mod catalogue;
mod clock;
mod counter;
mod descriptor;
mod memory;
mod nvml;
#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "no_perf.rs")]
mod perf;
mod pi_firmware;
mod pmus;
mod reader;
mod set;
#[doc(hidden)]
pub mod sysfs;
mod system;
mod usage;
mod zones;

#[doc(hidden)]
pub use catalogue::offered;
pub use counter::{Counter, Error, Kind, Mode};
#[doc(hidden)]
pub use descriptor::SHARE_IS_USED;
#[doc(hidden)]
pub use nvml::missing_gpu;
#[doc(hidden)]
pub use pi_firmware::PiFirmware;
#[doc(hidden)]
pub use reader::{OWN_THREAD_PREFIX, Reader, Scope};
pub use set::{Counts, MAX_COUNTERS, Reading};
#[doc(hidden)]
pub use set::{Description, Events, Latest, Measured, Set};
