//! What a test program needs from the boards that QEMU emulates. The target picks the board.
//!
//! ```ignore
//! #![no_std]
//! #![no_main]
//!
//! boards::entry!(main);
//!
//! fn main() {
//!     boards::println!("{} is at tick {}", boards::NAME, boards::TIMER.read());
//!     boards::dump_ram(c"ram.bin");
//! }
//! ```
//!
//! `main` starts with interrupts unmasked, the clocks running and the UART ready. Returning exits
//! with status 0, and a panic or a fault with 101. A static in `#[unsafe(link_section =
//! ".noinit")]` is left as it was found.

#![no_std]

#[cfg(not(board = "versatilepb"))]
mod cortex_m;
mod host;
mod periodic;
mod register;
mod timer;
mod word;
mod work;

#[cfg(any(board = "microbit", board = "mps2-an386"))]
pub mod alarm;
#[cfg_attr(board = "microbit", path = "microbit.rs")]
#[cfg_attr(any(board = "mps2-an386", board = "mps2-an521"), path = "mps2.rs")]
#[cfg_attr(board = "versatilepb", path = "versatilepb/mod.rs")]
mod board;
#[cfg(board = "mps2-an521")]
pub mod cores;
#[cfg(board = "mps2-an386")]
pub mod watchdog;

#[cfg(board = "versatilepb")]
pub use board::FIQ;
pub use board::{IRQ, TIMER};
#[cfg(not(board = "versatilepb"))]
pub use cortex_m::SYSTICK;
pub use host::{dump_ram, ram, write_file};
pub use periodic::Periodic;
pub use semihosting::process::exit;
pub use semihosting::{print, println};
pub use timer::{Direction, Timer};
pub use word::Word;
pub use work::work_us;

/// The board, as QEMU names it.
pub const NAME: &str = env!("BOARD");

/// Names the `fn()` that is the program.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        // SAFETY: only this macro defines the symbol, and a second use of it does not compile.
        #[unsafe(no_mangle)]
        fn boards_main() {
            let main: fn() = $main;
            main();
        }
    };
}

// SAFETY: `entry!` defines it with this signature.
unsafe extern "Rust" {
    safe fn boards_main();
}

/// Where the reset code goes once there is a stack and statics have their values.
extern "C" fn start() -> ! {
    board::init();
    boards_main();
    exit(0)
}

/// Sends bytes out of the first UART, waiting for room for each.
pub fn uart_write(bytes: &[u8]) {
    bytes.iter().copied().for_each(board::uart_write);
}
