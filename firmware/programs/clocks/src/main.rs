//! Clocks that are stuck, that wrap and that change their rate, and a buffer that is too small.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use boards::{IRQ, SYSTICK, TIMER, Word, println, write_file};
use lateframe_core::firmware::{self, Clock, Config, StartError};
use lateframe_core::span;

boards::entry!(main);

const LEN: usize = 4096;
const SYSTICK_CONTROL: *mut u32 = 0xE000_E010_usize as _;
const SYSTICK_INTERRUPT: u32 = 0b010;

static mut BUFFER: [u8; LEN] = [0; LEN];
static WRAPS: Word = Word::new(0);
/// By how many bits the timer is divided.
static PRESCALER: Word = Word::new(0);

/// Stands in for the register of a timer that counts nanoseconds, and so wraps every 4.3 seconds.
static NANOSECONDS: Word = Word::new(0);

#[unsafe(no_mangle)]
extern "C" fn SysTick_Handler() {
    WRAPS.set(WRAPS.get() + 1);
    firmware::clock_wrapped();
}

extern "C" fn read_divided() -> u32 {
    !TIMER.read() >> PRESCALER.get()
}

/// Records `work` in the first `len` bytes of the buffer, and dumps that to `file`.
fn record(file: &core::ffi::CStr, len: usize, clock: Clock, work: fn()) -> Result<(), StartError> {
    let bytes = (&raw mut BUFFER).cast::<u8>();
    // SAFETY: no recording has the buffer.
    let buffer = unsafe {
        bytes.write_bytes(0, LEN);
        core::slice::from_raw_parts_mut(bytes.cast::<MaybeUninit<u8>>(), len)
    };
    let outcome = firmware::start(buffer, &Config::new(clock));
    work();
    firmware::stop();
    // SAFETY: the recording has stopped.
    write_file(file, unsafe { core::slice::from_raw_parts(bytes, LEN) });
    outcome
}

fn wait_ms(milliseconds: u32) {
    let (start, ticks) = (TIMER.read(), TIMER.hertz / 1000 * milliseconds);
    while TIMER.ticks_between(start, TIMER.read()) < ticks {
        // Reading a device is slow to emulate.
        (0..20).for_each(|step| _ = core::hint::black_box(step));
    }
}

fn main() {
    let unrecorded = || drop(span!("unrecorded"));
    // SAFETY: this is a privileged Cortex-M, and SysTick is free.
    let (dwt, systick) = unsafe { (Clock::dwt(TIMER.hertz), Clock::systick(SYSTICK.hertz)) };
    println!("DWT: {:?}", record(c"stuck.bin", LEN, dwt, unrecorded));
    println!("100 bytes: {:?}", record(c"small.bin", 100, systick, unrecorded));

    let outcome =
        record(c"changed.bin", LEN, Clock::function(read_divided, 16, TIMER.hertz), || {
            let _span = span!("changed");
            for prescaler in [2, 0] {
                for _ in 0..100 {
                    wait_ms(1);
                    firmware::keep_time();
                }
                PRESCALER.set(prescaler);
                firmware::clock_changed(TIMER.hertz >> prescaler);
            }
        });
    println!("16 bits, at two rates: {outcome:?}");

    IRQ.start(1000, || NANOSECONDS.set(NANOSECONDS.get() + 1));
    // SAFETY: it is a word.
    let clock = unsafe { Clock::register((&raw const NANOSECONDS).cast(), 32, 1_000_000_000) };
    let outcome = record(c"sparse.bin", LEN, clock, || {
        IRQ.stop();
        let pass_ms = |ms: u32| NANOSECONDS.set(NANOSECONDS.get().wrapping_add(ms * 1_000_000));
        let _all = span!("all");
        for ms in [400, 16].into_iter().flat_map(|ms| [ms; 50]) {
            pass_ms(ms);
            let _span = span!("sparse");
            pass_ms(ms);
        }
    });
    println!("32 bits, wrapping several times in a chunk: {outcome:?}");

    // SAFETY: the interrupt has its handler.
    unsafe { SYSTICK_CONTROL.write_volatile(SYSTICK_CONTROL.read_volatile() | SYSTICK_INTERRUPT) };
    let outcome = record(c"wraps.bin", LEN, systick, || {
        let quiet = span!("quiet");
        wait_ms(3000);
        drop(quiet);
        let _busy = span!("busy");
        for _ in 0..20 {
            let _step = span!("step");
            wait_ms(100);
        }
    });
    println!("SysTick, through {} wraps: {outcome:?}", WRAPS.get());
}
