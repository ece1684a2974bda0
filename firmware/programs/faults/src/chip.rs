//! What a chip's own crates would give: its interrupts, a slow clock with an alarm, and sleep.

use boards::{TIMER, Word};
use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::{NVIC, Peripherals};

/// As an M0 has. An M4 has more, which stay 0.
pub const NVIC_PRIO_BITS: u8 = 2;
/// The rate of [`now`], which is near a watch crystal's.
pub const HERTZ: u32 = 40_000;
const TIMER_TICKS: u32 = TIMER.hertz / HERTZ;

/// Whether SysTick, which is the recorder's counter, stops in [`sleep`].
pub(crate) static STOPS_COUNTER: Word = Word::new(0);

/// The program defines a handler of the same name for each that it uses.
#[allow(missing_docs, non_camel_case_types)]
#[derive(Clone, Copy, Debug)]
pub enum Interrupt {
    ALARM = 10,
    SOFTWARE_0,
    SOFTWARE_1,
    SOFTWARE_2,
    SOFTWARE_3,
    SOFTWARE_4,
}

/// RTIC looks for both names.
pub use Interrupt as interrupt;

// SAFETY: each is the number of its handler in the boards' vector table.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

impl Interrupt {
    /// Enables it at a priority from 1, the lowest, to 4.
    pub fn enable(self, priority: u8) {
        // SAFETY: it is called at the start, before any critical section relies on either.
        unsafe {
            Peripherals::steal().NVIC.set_priority(self, (4 - priority) << (8 - NVIC_PRIO_BITS));
            NVIC::unmask(self);
        }
    }
}

/// The slow clock, which does not wrap within a run.
pub fn now() -> u32 {
    let start = if TIMER.direction == boards::Direction::Up { 0 } else { u32::MAX };
    TIMER.ticks_between(start, TIMER.read()) / TIMER_TICKS
}

/// Raises `ALARM` once the slow clock has reached `at`.
pub fn set_alarm(at: u32) {
    boards::alarm::set(at.saturating_sub(now()).saturating_mul(TIMER_TICKS));
}

/// Sleeps until an interrupt, unless there is work to do.
pub fn sleep(has_work: impl FnOnce() -> bool) {
    cortex_m::interrupt::free(|_| {
        if has_work() {
            return;
        }
        // SAFETY: the recorder only reads SysTick.
        let mut systick = unsafe { Peripherals::steal() }.SYST;
        if STOPS_COUNTER.get() != 0 {
            systick.disable_counter();
        }
        cortex_m::asm::wfi();
        systick.enable_counter();
    });
}
