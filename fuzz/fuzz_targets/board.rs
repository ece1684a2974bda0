//! A board's dumps, streams and hex lines.
#![no_main]

use lateframe_analysis::Options;
use lateframe_fuzz::{analyse, with_good_checksums};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| analyse(&with_good_checksums(bytes), Options::new()));
