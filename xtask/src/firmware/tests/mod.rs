//! The firmware tests, a file for each. One reads like this:
//!
//! ```ignore
//! pub(super) fn test(rig: &Rig) -> Result<()> {
//!     let image = rig.build("inference", Board::An386, &[])?;
//!     let run = image.run()?;
//!     image.expect(&run.lateframe(&["report", "ram.bin"])?.stdout)
//! }
//! ```

mod aarch64;
mod c_library;
mod clocks;
mod cost;
mod footprint;
mod network;
mod reading;
mod storm;
mod tasks;
mod two_cores;
mod watchdog;
mod worst_frames;

use anyhow::Result;

use super::rig::Rig;

type Test = fn(&Rig) -> Result<()>;

/// A line for each, such as `("inference", inference::test),`.
#[rustfmt::skip]
pub(super) const TESTS: &[(&str, Test)] = &[
    ("aarch64-counters", aarch64::counters),
    ("aarch64-recorder", aarch64::recorder),
    ("network", network::test),
    ("worst-frames", worst_frames::keeps_the_slow_frame),
    ("worst-frames-statistics", worst_frames::counts_exactly),
    ("two-cores", two_cores::test),
    ("tasks", tasks::test),
    ("clocks", clocks::test),
    ("cost", cost::test),
    ("footprint", footprint::fits),
    ("no-panic", footprint::cannot_panic),
    ("risc-v", footprint::builds_for_risc_v),
    ("storm", storm::loses_nothing),
    ("storm-unmasked", storm::fails_without_masking),
    ("watchdog", watchdog::test),
    ("c-freertos", c_library::freertos::test),
    ("c-headers", c_library::host::headers),
    ("c-host-cmake", c_library::host::cmake),
    ("c-host-pkg-config", c_library::host::pkg_config),
    ("c-native-header", c_library::native::compiles_strictly),
    ("c-native-libraries", c_library::libraries::test),
    ("c-native-records", c_library::native::records),
    ("c-native-valgrind", c_library::native::is_clean_under_valgrind),
    ("c-native-preload", c_library::preload::test),
    ("cpp", c_library::cpp::test),
    ("cpp-headers", c_library::cpp::compiles_strictly),
    ("c-itrace", c_library::itrace::works),
    ("c-itrace-valgrind", c_library::itrace::is_clean_under_valgrind),
    ("c-recorder", c_library::recorder::every_function),
    ("c-remote", c_library::remote::test),
    ("c-risc-v", c_library::linking::risc_v),
    ("c-size", c_library::linking::size),
    ("c-spinnaker", c_library::spinnaker::test),
    ("c-syn-prof", c_library::syn_prof::test),
];
