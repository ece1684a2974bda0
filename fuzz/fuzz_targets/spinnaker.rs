//! SpiNNaker's two-word region.
#![no_main]

use lateframe_analysis::{Options, SpinnakerOptions};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let how = if bytes.len() % 8 < 4 {
        SpinnakerOptions::new()
    } else {
        SpinnakerOptions::new().unfinalised()
    };
    lateframe_fuzz::analyse(bytes, Options::new().spinnaker(how))
});
