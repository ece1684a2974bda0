//! The TOML file of limits, with its durations.
#![no_main]

use lateframe_analysis::Budget;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| lateframe_fuzz::with_file(bytes, |path| drop(
    Budget::open(path)
)));
