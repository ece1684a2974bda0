//! Streams a loop's spans while interrupts that record too fall all over them.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use boards::{IRQ, TIMER, Word, println, uart_write};
use lateframe_core::firmware::{self, Clock, Config, Lock, Mode, Name};
use lateframe_core::{name, span};

boards::entry!(main);

const BURSTS: u32 = 400;
const LOOPS_A_BURST: u32 = 40;

#[cfg(not(arm9))]
const CLOCK: boards::Timer = boards::SYSTICK;
#[cfg(arm9)]
const CLOCK: boards::Timer = TIMER;

static mut BUFFER: [MaybeUninit<u8>; 8192] = [MaybeUninit::uninit(); 8192];
static IRQS: Handler = Handler::new("irq", "irq_nested", "irq_apart");
static FIQS: Handler = Handler::new("fiq", "fiq_nested", "fiq_apart");

struct Handler {
    /// Of its track, and of the counter that numbers its calls.
    name: Name<'static>,
    nested: Name<'static>,
    apart: Name<'static>,
    calls: Word,
}

impl Handler {
    const fn new(name: &'static str, nested: &'static str, apart: &'static str) -> Self {
        let (nested, apart) = (Name::new(nested), Name::new(apart));
        Self { name: Name::new(name), nested, apart, calls: Word::new(0) }
    }

    /// Even calls nest in what they interrupted, and odd ones have a track of their own.
    fn serve(&self) {
        let call = self.calls.get();
        self.calls.set(call + 1);
        let is_apart = call % 2 == 1;
        let _track = is_apart.then(|| firmware::interrupt(&self.name));
        let _span = firmware::span(if is_apart { &self.apart } else { &self.nested });
        firmware::counter(&self.name, call as i32);
    }
}

fn interrupt_every(microseconds: u32) {
    // Where all events are slower, so that the storm does not simply fill the buffer.
    let microseconds = if cfg!(feature = "lock") { microseconds * 3 / 2 } else { microseconds };
    let ticks = microseconds * (TIMER.hertz / 1_000_000);
    IRQ.start(ticks, || IRQS.serve());
    #[cfg(arm9)]
    boards::FIQ.start(ticks + 13, || FIQS.serve());
}

extern "C" fn acquire() -> u32 {
    if cfg!(feature = "unmasked") { 0 } else { firmware::mask_interrupts() }
}

extern "C" fn release(key: u32) {
    if !cfg!(feature = "unmasked") {
        firmware::restore_interrupts(key);
    }
}

fn main() {
    // SAFETY: it is a timer's register.
    let clock = unsafe { Clock::register(CLOCK.address(), CLOCK.bits as u8, CLOCK.hertz) };
    let mut config = Config::new(clock.counting_down()).mode(Mode::STREAM);
    if cfg!(feature = "lock") {
        // SAFETY: it masks interrupts, except in the build that is there to show why it must.
        config = config.lock(unsafe { Lock::new(acquire, release) });
    }
    let buffer = &raw mut BUFFER;
    // SAFETY: nothing else uses the buffer.
    firmware::start(unsafe { &mut *buffer }, &config).expect("it starts");

    for burst in 0..BURSTS {
        // Periods differ, so that an interrupt falls on every instruction sooner or later.
        interrupt_every(131 + burst % 61);
        for step in 0..LOOPS_A_BURST {
            let _outer = span!("outer");
            drop(span!("inner"));
            firmware::counter(name!("loop"), (burst * LOOPS_A_BURST + step) as i32);
        }
        // Any faster, and they would record more than the UART's checksum leaves time to send.
        interrupt_every(1009 + burst);
        firmware::drain(&mut uart_write);
    }
    IRQ.stop();
    #[cfg(arm9)]
    boards::FIQ.stop();
    firmware::flush(&mut uart_write);
    println!("loop {}\nirq {}\nfiq {}", BURSTS * LOOPS_A_BURST, IRQS.calls.get(), FIQS.calls.get());
}
