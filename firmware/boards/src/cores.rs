//! The two cores of mps2-an521. They share every static, so atomics and [`Word`] pass data.
//!
//! QEMU runs one core at a time on one clock, and changes over when a timer expires or the core
//! waits. So wait with [`wait_until`]: a bare loop keeps the other core out for milliseconds.

use core::arch::asm;
use core::mem::MaybeUninit;

use crate::cortex_m::vectors::Vectors;
use crate::register::Register;
use crate::{Word, cortex_m};

const CORE_ID: Register = Register::at(0x5001_F000);
const SECOND_VECTOR_TABLE: Register = Register::at(0x5002_1114);
const HELD_CORES: Register = Register::at(0x5002_1118);

type Stack = MaybeUninit<[u64; 32 * 1024]>;

#[unsafe(link_section = ".noinit")]
static mut STACK: Stack = Stack::uninit();
static VECTORS: Vectors = Vectors::new((&raw const STACK).wrapping_add(1).cast(), second_reset);
static MAIN: Word<fn()> = Word::new(|| {});

/// The core that is running: 0 or 1.
#[inline]
pub fn id() -> u32 {
    CORE_ID.read()
}

/// Runs `main` on core 1, which sleeps when it returns. Only the first call starts the core.
pub fn start_second(main: fn()) {
    MAIN.set(main);
    SECOND_VECTOR_TABLE.write((&raw const VECTORS).addr() as u32);
    HELD_CORES.write(0);
}

/// Lets the other core run until `done` holds.
pub fn wait_until(mut done: impl FnMut() -> bool) {
    while !done() {
        // SAFETY: it is only a hint.
        unsafe { asm!("yield", options(nostack, preserves_flags)) };
    }
}

extern "C" fn second_reset() {
    cortex_m::start_systick();
    MAIN.get()();
    loop {
        // SAFETY: it only waits for an interrupt.
        unsafe { asm!("wfi", options(nostack, preserves_flags)) };
    }
}
