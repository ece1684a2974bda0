//! A keyword spotter on a Cortex-M4, recorded in a ring and read from a dump of RAM.
//!
//! One inference is late, because the microphone is calibrated in the middle of it.

#![no_std]
#![no_main]

mod layers;
mod model;

use core::hint::black_box;
use core::mem::MaybeUninit;

use boards::{TIMER, println, work_us};
use lateframe_core::firmware::{self, Clock, Config, Run};
use lateframe_core::{span, stage};

use crate::model::{Spectrogram, WORDS};

boards::entry!(main);

static mut BUFFER: [MaybeUninit<u8>; 2048] = [MaybeUninit::uninit(); 2048];
static KEYWORDS: Run = Run::new("keywords").with_deadline_us(1_000_000);

fn main() {
    // SAFETY: the timer can always be read.
    let clock = unsafe { Clock::register(TIMER.address(), 32, TIMER.hertz) }.counting_down();
    let buffer = &raw mut BUFFER;
    // SAFETY: nothing else uses the buffer.
    firmware::start(unsafe { &mut *buffer }, &Config::new(clock)).unwrap();

    for _ in 0..24 {
        let frame = KEYWORDS.begin_frame();
        let input = {
            let _stage = stage!("listen", frame);
            if frame.id() == 20 {
                let _span = span!("calibrate");
                work_us(2_000_000);
            }
            // There is no microphone. This is the input for which microflow publishes the scores.
            black_box(Spectrogram::repeat(0.5))
        };
        let scores = {
            let _stage = stage!("inference", frame);
            model::scores(input)
        };
        let word = {
            let _stage = stage!("decide", frame);
            black_box(WORDS.iter().zip(scores).find(|&(_, score)| score > 0.8))
        };
        frame.finish();
        if frame.id() == 0 {
            println!("scores {scores:?}, heard {word:?}");
        }
    }
    boards::dump_ram(c"ram.bin");
}
