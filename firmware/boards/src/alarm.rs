//! A timer that raises interrupt 10 once. The program defines its handler, `ALARM`, and enables it.

pub use platform::{cancel, set};

#[cfg(board = "microbit")]
mod platform {
    use crate::board::{COMPARE, INTERRUPT_ENABLE, MATCHED, STOP, start_timer};
    use crate::register::Register;

    const TIMER2: usize = 0x4000_A000;

    /// Replaces the alarm with one in `ticks`, at the rate of [`TIMER`](crate::TIMER).
    pub fn set(ticks: u32) {
        const ON_MATCH: u32 = 1 << 16;
        cancel();
        Register::at(TIMER2 + COMPARE).write(ticks.max(1));
        Register::at(TIMER2 + INTERRUPT_ENABLE).write(ON_MATCH);
        start_timer(TIMER2);
    }

    /// Stops the alarm, and acknowledges its interrupt.
    pub fn cancel() {
        Register::at(TIMER2 + STOP).write(1);
        Register::at(TIMER2 + MATCHED).write(0);
    }
}

#[cfg(board = "mps2-an386")]
mod platform {
    use crate::register::Register;

    const DUAL_TIMER: usize = 0x4000_2000;
    const LOAD: Register = Register::at(DUAL_TIMER);
    const CONTROL: Register = Register::at(DUAL_TIMER + 0x8);
    const INTERRUPT_CLEAR: Register = Register::at(DUAL_TIMER + 0xC);
    const ONCE_WITH_32_BITS: u32 = 0b11;

    /// Replaces the alarm with one in `ticks`, at the rate of [`TIMER`](crate::TIMER).
    pub fn set(ticks: u32) {
        const ENABLE: u32 = 1 << 7;
        const INTERRUPT_ENABLE: u32 = 1 << 5;
        cancel();
        LOAD.write(ticks.max(1));
        CONTROL.write(ONCE_WITH_32_BITS | ENABLE | INTERRUPT_ENABLE);
    }

    /// Stops the alarm, and acknowledges its interrupt.
    pub fn cancel() {
        CONTROL.write(ONCE_WITH_32_BITS);
        INTERRUPT_CLEAR.write(1);
    }
}
