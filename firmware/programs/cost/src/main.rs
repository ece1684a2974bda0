//! What an event costs in instructions and in bytes, beside a writer of two words.
#![no_std]
#![no_main]

mod two_words;

use core::hint::black_box;
use core::mem::MaybeUninit;

use boards::{TIMER, println, uart_write};
use lateframe_core::firmware::{self, Clock, Config, Lock, Mode, Run};
use lateframe_core::firmware::{mask_interrupts, restore_interrupts};
use lateframe_core::{name, span, stage};

boards::entry!(main);

/// The micro:bit's timer has to be latched, so there it is SysTick.
const CLOCK: *const u32 =
    if TIMER.latch().is_some() { 0xE000_E018_usize as _ } else { TIMER.address() };
const CLOCK_BITS: u8 = if TIMER.latch().is_some() { 24 } else { 32 };
const WORDS: usize = 2048;
const ROUNDS: u32 = 20;
/// As many as the writer of two words has room for.
const SPANS_A_ROUND: u32 = WORDS as u32 / 4;
const SPANS_A_FRAME: u32 = 16;

static mut BUFFER: [u32; WORDS] = [0; WORDS];
static CAMERA: Run = Run::new("camera");

fn start(config: Config) {
    firmware::stop();
    let bytes = (&raw mut BUFFER).cast::<MaybeUninit<u8>>();
    // SAFETY: the recording that had the buffer has stopped.
    let buffer = unsafe { core::slice::from_raw_parts_mut(bytes, 4 * WORDS) };
    firmware::start(buffer, &config).expect("it starts");
}

/// The nanoseconds that many frames take, with `span` called in each and `between` between rounds.
#[inline(never)]
fn time(between: fn(), frame: fn(fn()), span: fn()) -> u64 {
    let (between, frame, span) = black_box((between, frame, span));
    let mut ticks = 0;
    for _ in 0..ROUNDS {
        between();
        let start = TIMER.read();
        (0..SPANS_A_ROUND / SPANS_A_FRAME).for_each(|_| frame(span));
        ticks += u64::from(TIMER.ticks_between(start, TIMER.read()));
    }
    ticks * 1_000_000_000 / u64::from(TIMER.hertz)
}

fn spans(span: fn()) {
    (0..SPANS_A_FRAME).for_each(|_| span());
}

fn in_frame(span: fn()) {
    let frame = CAMERA.begin_frame();
    spans(span);
    frame.finish();
}

/// Prints the case, its events, and their nanoseconds beyond those of the empty loops.
fn measure(case: &str, between: fn(), frame: fn(fn()), events_a_frame: u32, span: fn()) {
    let events = ROUNDS * SPANS_A_ROUND / SPANS_A_FRAME * events_a_frame;
    println!("{case}: {events} {}", time(between, frame, span) - time(|| {}, spans, || {}));
}

extern "C" fn read_clock() -> u32 {
    // SAFETY: it is a timer's register.
    unsafe { CLOCK.read_volatile() }
}

extern "C" fn acquire() -> u32 {
    mask_interrupts()
}

extern "C" fn release(key: u32) {
    restore_interrupts(key);
}

fn main() {
    const EVENTS: u32 = 2 * SPANS_A_FRAME;
    // SAFETY: no recording has started.
    let rewind = || unsafe { two_words::start(&raw mut BUFFER) };
    measure("two words", rewind, spans, EVENTS, || {
        two_words::write(two_words::ENTER | 1);
        two_words::write(1);
    });

    let span = || drop(span!("work"));
    // SAFETY: it is a timer's register.
    let config =
        Config::new(unsafe { Clock::register(CLOCK, CLOCK_BITS, TIMER.hertz) }.counting_down());
    start(config);
    measure("span", || {}, spans, EVENTS, span);
    measure("task switch", || {}, spans, EVENTS, || {
        firmware::switch_task(name!("radio"));
        firmware::switch_task(name!("camera"));
    });
    measure("begin alone", || {}, spans, EVENTS, || {
        firmware::begin(name!("work"));
        firmware::begin(name!("work"));
    });
    measure("interrupt", || {}, spans, EVENTS, || drop(firmware::interrupt(name!("usb"))));
    measure("stage", || {}, spans, EVENTS, || drop(stage!("work", CAMERA.frame(7))));
    measure("counter", || {}, spans, SPANS_A_FRAME, || firmware::counter(name!("level"), 3));

    let clock = Clock::function(read_clock, CLOCK_BITS, TIMER.hertz).counting_down();
    // SAFETY: it masks interrupts.
    start(Config::new(clock).lock(unsafe { Lock::new(acquire, release) }));
    measure("span, with functions for clock and lock", || {}, spans, EVENTS, span);

    start(config.mode(Mode::worst_frames(3)));
    measure("worst frames", || {}, in_frame, EVENTS + 2, span);

    start(config.mode(Mode::STOP_WHEN_FULL));
    millisecond_spans(2000);
    let bytes = (&raw const BUFFER).cast();
    // SAFETY: nothing records meanwhile.
    boards::write_file(c"buffer.bin", unsafe { core::slice::from_raw_parts(bytes, 4 * WORDS) });

    start(config.mode(Mode::STREAM));
    millisecond_spans(2000);
    firmware::flush(&mut uart_write);
}

fn millisecond_spans(count: u32) {
    for _ in 0..count {
        let span = span!("work");
        let start = TIMER.read();
        while TIMER.ticks_between(start, TIMER.read()) < TIMER.hertz / 1000 {
            // Reading a device is slow to emulate.
            (0..50).for_each(|step| _ = black_box(step));
        }
        drop(span);
        firmware::drain(&mut uart_write);
    }
}
