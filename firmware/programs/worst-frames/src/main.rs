//! 10,000 frames of 20 spans in a buffer of 4 KB, which keeps the one that was slow.

#![no_std]
#![no_main]

#[cfg(feature = "audit")]
mod audit;

use core::mem::MaybeUninit;

use boards::{TIMER, work_us};
use lateframe_core::firmware::{self, Clock, Config, Mode, Name, Run};
use lateframe_core::stage;

boards::entry!(main);

const FRAMES: u32 = 10_000;

static mut BUFFER: [MaybeUninit<u8>; 4096] = [MaybeUninit::uninit(); 4096];
static CAMERA: Run = Run::new("camera").with_deadline_us(5_000);

#[rustfmt::skip]
static LAYERS: [Name; 17] = [
    Name::new("conv_1"), Name::new("relu_1"), Name::new("pool_1"),
    Name::new("conv_2"), Name::new("relu_2"), Name::new("pool_2"),
    Name::new("conv_3"), Name::new("relu_3"), Name::new("pool_3"),
    Name::new("conv_4"), Name::new("relu_4"), Name::new("pool_4"),
    Name::new("conv_5"), Name::new("relu_5"), Name::new("pool_5"),
    Name::new("dense"), Name::new("softmax"),
];

fn main() {
    // SAFETY: the timer can always be read.
    let clock = unsafe { Clock::register(TIMER.address(), 32, TIMER.hertz) }.counting_down();
    #[cfg(feature = "audit")]
    let clock = audit::watch(clock);
    let config = Config::new(clock).mode(Mode::worst_frames(3)).names(24);
    let buffer = &raw mut BUFFER;
    // SAFETY: nothing else uses the buffer.
    firmware::start(unsafe { &mut *buffer }, &config).unwrap();

    (0..FRAMES).for_each(|_| process_frame());

    #[cfg(feature = "audit")]
    audit::save();
    // Either of these is enough.
    boards::dump_ram(c"ram.bin");
    firmware::flush(&mut boards::uart_write);
}

fn process_frame() {
    let frame = CAMERA.begin_frame();
    {
        let _stage = stage!("preprocess", frame);
        work_us(200);
    }
    {
        let _stage = stage!("inference", frame);
        for (index, layer) in LAYERS.iter().enumerate() {
            let _span = firmware::span(layer);
            work_us(if (frame.id(), index) == (6_180, 9) { 20_050 } else { 50 });
        }
    }
    {
        let _stage = stage!("postprocess", frame);
        // It depends on what is in the picture.
        work_us(100 + frame.id() * 37 % 500);
    }
    frame.finish();
}
