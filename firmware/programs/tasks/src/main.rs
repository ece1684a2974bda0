//! Two tasks, each on a track of its own. A frame is late because the other task preempts it.

#![no_std]
#![no_main]

mod scheduler;

use core::mem::MaybeUninit;

use boards::{IRQ, SYSTICK, TIMER, work_us};
use lateframe_core::firmware::{self, Clock, Config, Run};
use lateframe_core::{span, stage};

boards::entry!(main);

static mut BUFFER: [MaybeUninit<u8>; 8192] = [MaybeUninit::uninit(); 8192];
static MOTOR: Run = Run::new("motor").with_deadline_us(8_000);

fn main() {
    let buffer = &raw mut BUFFER;
    // SAFETY: SysTick has no other use, and nothing else uses the buffer.
    let (clock, buffer) = unsafe { (Clock::systick(SYSTICK.hertz), &mut *buffer) };
    firmware::start(buffer, &Config::new(clock)).unwrap();

    scheduler::start(radio);
    // The radio's task preempts this one every 10 ms, about 3 ms into a frame.
    let (period, start) = (TIMER.hertz / 100, TIMER.read());
    IRQ.start(period, scheduler::switch);
    for number in 0..30 {
        while TIMER.ticks_between(start, TIMER.read()) < number * period + period * 7 / 10 {
            work_us(10);
        }
        control();
    }
    IRQ.stop();
    boards::dump_ram(c"ram.bin");
}

fn control() {
    let frame = MOTOR.begin_frame();
    {
        let _stage = stage!("sense", frame);
        work_us(1_000);
    }
    {
        let _stage = stage!("estimate", frame);
        work_us(4_000);
    }
    frame.finish();
}

extern "C" fn radio() -> ! {
    let mut wakes = 0;
    loop {
        if wakes == 17 {
            let _span = span!("send_log");
            work_us(4_000);
        } else {
            let _span = span!("poll");
            work_us(100);
        }
        wakes += 1;
        scheduler::switch();
    }
}
