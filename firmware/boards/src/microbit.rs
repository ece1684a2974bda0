//! The BBC micro:bit's nRF51, a Cortex-M0.

use crate::register::Register;
use crate::{Direction, Periodic, Timer, cortex_m};

const UART: usize = 0x4000_2000;
const UART_START: Register = Register::at(UART + 0x008);
const UART_SENT: Register = Register::at(UART + 0x11C);
const UART_ENABLE: Register = Register::at(UART + 0x500);
const UART_DATA: Register = Register::at(UART + 0x51C);

const TIMER0: usize = 0x4000_8000;
const TIMER1: usize = 0x4000_9000;
const START: usize = 0x000;
pub(crate) const STOP: usize = 0x004;
const CLEAR: usize = 0x00C;
const CAPTURE: usize = 0x040;
pub(crate) const MATCHED: usize = 0x140;
const SHORTCUTS: usize = 0x200;
pub(crate) const INTERRUPT_ENABLE: usize = 0x304;
const WIDTH: usize = 0x508;
const PRESCALER: usize = 0x510;
pub(crate) const COMPARE: usize = 0x540;

/// A timer beside SysTick. The nRF51 shows a count only once it has been latched.
pub const TIMER: Timer = Timer {
    address: TIMER0 + COMPARE,
    latch: Some(TIMER0 + CAPTURE),
    bits: 32,
    direction: Direction::Up,
    hertz: 16_000_000,
};

/// A periodic interrupt.
pub static IRQ: Periodic = Periodic::new(Source);

pub(crate) fn init() {
    cortex_m::start_systick();
    start_timer(TIMER0);
    UART_ENABLE.write(4);
    UART_START.write(1);
}

/// The chip allows 32 bits only on its first timer, but QEMU does on all.
pub(crate) fn start_timer(timer: usize) {
    const THIRTY_TWO_BITS: u32 = 3;
    Register::at(timer + WIDTH).write(THIRTY_TWO_BITS);
    Register::at(timer + PRESCALER).write(0);
    Register::at(timer + CLEAR).write(1);
    Register::at(timer + START).write(1);
}

pub(crate) fn uart_write(byte: u8) {
    UART_SENT.write(0);
    UART_DATA.write(byte.into());
    while UART_SENT.read() == 0 {}
}

pub(crate) struct Source;

impl Source {
    pub(crate) const INTERRUPT: usize = 9;

    pub(crate) fn start(&self, period_ticks: u32) {
        const CLEAR_ON_MATCH: u32 = 1;
        const ON_MATCH: u32 = 1 << 16;
        Register::at(TIMER1 + COMPARE).write(period_ticks);
        Register::at(TIMER1 + SHORTCUTS).write(CLEAR_ON_MATCH);
        Register::at(TIMER1 + INTERRUPT_ENABLE).write(ON_MATCH);
        start_timer(TIMER1);
        cortex_m::enable_interrupt(Self::INTERRUPT);
    }

    pub(crate) fn stop(&self) {
        Register::at(TIMER1 + STOP).write(1);
        self.acknowledge();
        cortex_m::disable_interrupt(Self::INTERRUPT);
    }

    pub(crate) fn acknowledge(&self) {
        Register::at(TIMER1 + MATCHED).write(0);
    }
}
