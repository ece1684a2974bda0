//! What `embassy-size` and `rtic-size` record, which is what `footprint` does in a ring.
//!
//! Each includes this file, since the crate beside it would bring the boards' start-up code.

use core::hint::black_box;
use core::mem::MaybeUninit;

// For its critical section.
use cortex_m as _;
use lateframe_core::firmware::{self, Clock, Config, Run};
use lateframe_core::{span, stage};

#[unsafe(link_section = ".noinit")]
static mut BUFFER: [MaybeUninit<u8>; 4096] = [MaybeUninit::uninit(); 4096];
static CAMERA: Run = Run::new("camera").with_deadline_us(33_000);

/// It keeps the name of each file that can panic in the program, where the test looks for them.
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    loop {
        black_box(panic.location());
    }
}

pub(crate) fn start() {
    if cfg!(feature = "recorder") {
        // SAFETY: it never runs.
        let (clock, buffer) =
            unsafe { (Clock::systick(48_000_000), &mut *black_box(&raw mut BUFFER)) };
        _ = black_box(firmware::start(buffer, black_box(&Config::new(clock))));
    }
}

pub(crate) fn frame() {
    if cfg!(feature = "recorder") {
        let frame = CAMERA.begin_frame();
        drop((stage!("inference", frame), span!("conv_1")));
        frame.finish();
    }
}
