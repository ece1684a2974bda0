//! A program to link and measure, and never to run.
//!
//! It has no start-up code, so that all that the recorder needs counts against the recorder. Its
//! panic handler calls a function that is nowhere, so it links only if nothing can panic.
#![no_std]
#![no_main]

mod everything;

use core::hint::black_box;
use core::mem::MaybeUninit;

use lateframe_core::firmware::{self, Clock, Config, Mode, Run};
use lateframe_core::{span, stage};

#[unsafe(link_section = ".noinit")]
static mut BUFFER: [MaybeUninit<u8>; 4096] = [MaybeUninit::uninit(); 4096];
static CAMERA: Run = Run::new("camera").with_deadline_us(33_000);

// SAFETY: no program that refers to it links.
unsafe extern "C" {
    safe fn this_program_can_panic() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    this_program_can_panic()
}

#[cfg_attr(target_arch = "arm", unsafe(export_name = "reset"))]
#[cfg_attr(not(target_arch = "arm"), unsafe(export_name = "_start"))]
extern "C" fn main() {
    if cfg!(feature = "panics") {
        assert!(black_box(true));
    } else if cfg!(feature = "everything") {
        everything::call();
    } else if cfg!(feature = "spans") {
        record();
    }
}

fn record() {
    let mode = match (cfg!(feature = "worst"), cfg!(feature = "stream")) {
        (true, _) => Mode::worst_frames(3),
        (_, true) => Mode::STREAM,
        _ => Mode::RING,
    };
    // SAFETY: it never runs.
    let (clock, buffer) = unsafe { (Clock::systick(48_000_000), &mut *black_box(&raw mut BUFFER)) };
    // Hidden, as it is from a recorder in a library that was compiled apart.
    _ = black_box(firmware::start(buffer, black_box(&Config::new(clock).mode(mode))));
    let frame = CAMERA.begin_frame();
    drop((stage!("inference", frame), span!("conv_1")));
    frame.finish();
    if cfg!(feature = "stream") {
        firmware::drain(&mut |bytes| _ = black_box(bytes));
        firmware::flush(&mut |bytes| _ = black_box(bytes));
    }
}
