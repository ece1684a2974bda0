//! Arm's MPS2, whose AN386 and AN521 images have the same CMSDK devices at different addresses.

use crate::register::Register;
use crate::{Direction, Periodic, Timer, cortex_m};

struct Image {
    hertz: u32,
    uart: usize,
    timers: usize,
    timer1_interrupt: usize,
}

const IMAGE: Image = if cfg!(board = "mps2-an386") {
    Image { hertz: 25_000_000, uart: 0x4000_4000, timers: 0x4000_0000, timer1_interrupt: 9 }
} else {
    Image { hertz: 20_000_000, uart: 0x5020_0000, timers: 0x5000_0000, timer1_interrupt: 4 }
};

const UART_DATA: Register = Register::at(IMAGE.uart);
const UART_STATE: Register = Register::at(IMAGE.uart + 0x04);
const UART_CONTROL: Register = Register::at(IMAGE.uart + 0x08);
const UART_DIVISOR: Register = Register::at(IMAGE.uart + 0x10);

const TIMER0: usize = IMAGE.timers;
const TIMER1: usize = IMAGE.timers + 0x1000;
const CONTROL: usize = 0x0;
const VALUE: usize = 0x4;
const RELOAD: usize = 0x8;
const INTERRUPT_CLEAR: usize = 0xC;
const ENABLE: u32 = 1;
const INTERRUPT_ENABLE: u32 = 1 << 3;

/// A timer beside SysTick, and the same one for every core.
pub const TIMER: Timer = Timer {
    address: TIMER0 + VALUE,
    latch: None,
    bits: 32,
    direction: Direction::Down,
    hertz: IMAGE.hertz,
};

/// A periodic interrupt.
pub static IRQ: Periodic = Periodic::new(Source);

pub(crate) fn init() {
    #[cfg(board = "mps2-an386")]
    crate::watchdog::count_boot();
    cortex_m::start_systick();
    start_timer(TIMER0, u32::MAX, ENABLE);
    UART_DIVISOR.write(IMAGE.hertz / 115_200);
    UART_CONTROL.write(ENABLE);
}

fn start_timer(timer: usize, reload: u32, control: u32) {
    Register::at(timer + RELOAD).write(reload);
    Register::at(timer + VALUE).write(reload);
    Register::at(timer + CONTROL).write(control);
}

pub(crate) fn uart_write(byte: u8) {
    const FULL: u32 = 1;
    while UART_STATE.read() & FULL != 0 {}
    UART_DATA.write(byte.into());
}

pub(crate) struct Source;

impl Source {
    pub(crate) const INTERRUPT: usize = IMAGE.timer1_interrupt;

    pub(crate) fn start(&self, period_ticks: u32) {
        // The count rests at zero for a tick.
        start_timer(TIMER1, period_ticks - 1, ENABLE | INTERRUPT_ENABLE);
        cortex_m::enable_interrupt(Self::INTERRUPT);
    }

    pub(crate) fn stop(&self) {
        Register::at(TIMER1 + CONTROL).write(0);
        self.acknowledge();
        cortex_m::disable_interrupt(Self::INTERRUPT);
    }

    pub(crate) fn acknowledge(&self) {
        Register::at(TIMER1 + INTERRUPT_CLEAR).write(1);
    }
}
