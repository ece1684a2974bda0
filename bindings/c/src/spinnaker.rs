//! `spinnaker/profiler.h`. Its writers are in the header, since C uses the state itself.

use core::ptr::null_mut;

#[repr(C)]
struct State {
    count: *mut u32,
    samples_remaining: u32,
    output: *mut u32,
}

#[unsafe(export_name = "profiler_state")]
static mut STATE: State = State { count: null_mut(), samples_remaining: 0, output: null_mut() };

#[unsafe(no_mangle)]
unsafe extern "C" fn profiler_init(region: *mut u32) {
    // SAFETY: a region starts with its room, and no writer runs meanwhile.
    unsafe {
        let samples_remaining = region.as_ref().copied().unwrap_or(0);
        STATE = State { count: region, samples_remaining, output: region.wrapping_add(1) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn profiler_finalise() {
    // SAFETY: the count is null or a region's first word, and the output is after it.
    unsafe {
        if let Some(count) = STATE.count.as_mut() {
            *count = ((STATE.output.addr() - STATE.count.addr()) / 4 - 1) as u32;
        }
    }
}
