//! Chrome trace JSON, from each of its writers.
#![no_main]

use lateframe_analysis::Options;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| lateframe_fuzz::analyse(bytes, Options::new()));
