//! Arm's Versatile board with an ARM946, which stands in for SpiNNaker's ARM968.

mod vectors;

use crate::register::Register;
use crate::{Direction, Periodic, Timer};

const UART_DATA: Register = Register::at(0x101F_1000);
const UART_FLAGS: Register = Register::at(0x101F_1018);
const UART_CONTROL: Register = Register::at(0x101F_1030);

const VIC_SELECT_FIQ: Register = Register::at(0x1014_000C);
const VIC_ENABLE: Register = Register::at(0x1014_0010);
const VIC_DISABLE: Register = Register::at(0x1014_0014);

// Each SP804 has two counters and one interrupt line, so the clock can share the first.
const CLOCK: usize = 0x101E_2020;
const IRQ_SOURCE: Source = Source { timer: 0x101E_2000, line: 1 << 4 };
const FIQ_SOURCE: Source = Source { timer: 0x101E_3000, line: 1 << 5 };
const LOAD: usize = 0x0;
const VALUE: usize = 0x4;
const CONTROL: usize = 0x8;
const INTERRUPT_CLEAR: usize = 0xC;
const THIRTY_TWO_BITS: u32 = 1 << 1;
const INTERRUPT_ENABLE: u32 = 1 << 5;
const PERIODIC: u32 = 1 << 6;
const ENABLE: u32 = 1 << 7;

/// The free-running timer.
pub const TIMER: Timer = Timer {
    address: CLOCK + VALUE,
    latch: None,
    bits: 32,
    direction: Direction::Down,
    hertz: 1_000_000,
};

/// A periodic interrupt.
pub static IRQ: Periodic = Periodic::new(IRQ_SOURCE);
/// A periodic fast interrupt, which also interrupts the handler of [`IRQ`].
pub static FIQ: Periodic = Periodic::new(FIQ_SOURCE);

pub(crate) fn init() {
    const UART_SENDS: u32 = 1 | 1 << 8;
    start_timer(CLOCK, u32::MAX, 0);
    VIC_SELECT_FIQ.write(FIQ_SOURCE.line);
    UART_CONTROL.write(UART_SENDS);
}

fn start_timer(timer: usize, load: u32, mode: u32) {
    Register::at(timer + CONTROL).write(THIRTY_TWO_BITS | mode);
    Register::at(timer + LOAD).write(load);
    Register::at(timer + CONTROL).write(THIRTY_TWO_BITS | mode | ENABLE);
}

pub(crate) fn uart_write(byte: u8) {
    const FULL: u32 = 1 << 5;
    while UART_FLAGS.read() & FULL != 0 {}
    UART_DATA.write(byte.into());
}

pub(crate) struct Source {
    timer: usize,
    line: u32,
}

impl Source {
    pub(crate) fn start(&self, period_ticks: u32) {
        start_timer(self.timer, period_ticks, PERIODIC | INTERRUPT_ENABLE);
        VIC_ENABLE.write(self.line);
    }

    pub(crate) fn stop(&self) {
        VIC_DISABLE.write(self.line);
        Register::at(self.timer + CONTROL).write(0);
        self.acknowledge();
    }

    pub(crate) fn acknowledge(&self) {
        Register::at(self.timer + INTERRUPT_CLEAR).write(1);
    }
}
