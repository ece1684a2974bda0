//! The CMSDK watchdog of mps2-an386, which resets the board and leaves RAM as it was.

use crate::Word;
use crate::register::Register;

const LOAD: Register = Register::at(0x4000_8000);
const CONTROL: Register = Register::at(0x4000_8008);
const CLEAR: Register = Register::at(0x4000_800C);
const LOCK: Register = Register::at(0x4000_8C00);

// The board has no register for the cause of a reset. QEMU's RAM holds zeros at power-on.
#[unsafe(link_section = ".noinit")]
static BOOTS: Word = Word::new(0);

pub(crate) fn count_boot() {
    BOOTS.set(BOOTS.get() + 1);
}

/// 1 after power-on, 2 after the first reset, and so on.
pub fn boots() -> u32 {
    BOOTS.get()
}

/// Resets the board once it has not been fed for `timeout_ticks` of [`TIMER`](crate::TIMER).
pub fn start(timeout_ticks: u32) {
    const UNLOCK: u32 = 0x1ACC_E551;
    const INTERRUPT_THEN_RESET: u32 = 0b11;
    LOCK.write(UNLOCK);
    // It counts down once to a warning, and again to the reset.
    LOAD.write(timeout_ticks / 2);
    CONTROL.write(INTERRUPT_THEN_RESET);
}

/// Starts the timeout afresh.
pub fn feed() {
    CLEAR.write(1);
}
