//! itrace's set-up files, event files and event tables.
#![no_main]

use lateframe_profiler::itrace::parse_as_each_file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| lateframe_fuzz::with_file(bytes, parse_as_each_file));
