//! Triton's traces, OTLP, trtexec's exports, and Zstandard around them.
#![no_main]

use lateframe_analysis::Options;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let frame = ["step*", "a b=1"].get(bytes.len() % 7).copied();
    lateframe_fuzz::analyse(bytes, frame.into_iter().fold(Options::new(), Options::frame_span))
});
