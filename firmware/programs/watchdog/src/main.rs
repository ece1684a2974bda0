//! Hangs in a span until the watchdog resets the board, and then gives up what the ring held.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use boards::{TIMER, println, watchdog};
use lateframe_core::firmware::{self, Clock, Config, Run};
use lateframe_core::{span, stage};

boards::entry!(main);

const HUNG_FRAME: u32 = 200;

#[unsafe(link_section = ".noinit")]
static mut BUFFER: [MaybeUninit<u8>; 2048] = [MaybeUninit::uninit(); 2048];
static CONTROL: Run = Run::new("control");

fn main() {
    println!("boot {}", watchdog::boots());
    let buffer = &raw mut BUFFER;
    // SAFETY: nothing else uses the buffer.
    let buffer = unsafe { &mut *buffer };
    let mut print = |line: &str| println!("[info] {line}\n[debug] battery at 3.7 V");
    if firmware::hex_lines(&mut print, |sink| firmware::send_previous(buffer, sink)) {
        return boards::dump_ram(c"ram.bin");
    }

    // SAFETY: it is a timer's register.
    let clock = unsafe { Clock::register(TIMER.address(), 32, TIMER.hertz) }.counting_down();
    firmware::start(buffer, &Config::new(clock)).expect("it starts");
    watchdog::start(TIMER.hertz / 100);
    loop {
        let frame = CONTROL.begin_frame();
        let stage = stage!("sense", frame);
        let span = span!("read_i2c");
        TIMER.wait_ticks(if frame.id() == HUNG_FRAME { TIMER.hertz } else { TIMER.hertz / 1000 });
        drop((span, stage));
        frame.finish();
        watchdog::feed();
    }
}
