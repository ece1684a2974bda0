//! What all Cortex-M boards have: SysTick and the interrupt controller.

pub(crate) mod vectors;

use crate::register::Register;
use crate::{Direction, TIMER, Timer};

const SYSTICK_CONTROL: Register = Register::at(0xE000_E010);
const SYSTICK_RELOAD: Register = Register::at(0xE000_E014);
const NVIC_ENABLE: Register = Register::at(0xE000_E100);
const NVIC_DISABLE: Register = Register::at(0xE000_E180);
const NVIC_UNPEND: Register = Register::at(0xE000_E280);

/// The core's own timer, with the full reload. Each core has one, started when the core starts.
pub const SYSTICK: Timer = Timer {
    address: 0xE000_E018,
    latch: None,
    bits: 24,
    direction: Direction::Down,
    hertz: TIMER.hertz,
};

pub(crate) fn start_systick() {
    const ENABLE: u32 = 1;
    const CORE_CLOCK: u32 = 1 << 2;
    SYSTICK_RELOAD.write(0x00FF_FFFF);
    Register::at(SYSTICK.address).write(0);
    SYSTICK_CONTROL.write(ENABLE | CORE_CLOCK);
}

pub(crate) fn enable_interrupt(number: usize) {
    NVIC_ENABLE.write(1 << number);
}

pub(crate) fn disable_interrupt(number: usize) {
    NVIC_DISABLE.write(1 << number);
    NVIC_UNPEND.write(1 << number);
}
