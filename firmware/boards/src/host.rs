//! Files on the host, by semihosting. Names are relative to the folder where QEMU runs.

use core::arch::asm;
use core::ffi::CStr;
use core::ops::Range;

use semihosting::fd::AsFd;
use semihosting::fs::{self, File};

const SYS_WRITE: usize = 5;

unsafe extern "C" {
    static __ram_start: u8;
    static __ram_end: u8;
}

/// The addresses of RAM: statics, then `.noinit`, with the stack at the top.
pub fn ram() -> Range<usize> {
    (&raw const __ram_start).addr()..(&raw const __ram_end).addr()
}

/// Makes or replaces a file.
pub fn write_file(name: &CStr, bytes: &[u8]) {
    fs::write(name, bytes).expect("the host writes the file");
}

/// Writes all of RAM to a file at one instant, as a debugger would. A handler may call it.
pub fn dump_ram(name: &CStr) {
    let file = File::create(name).expect("the host makes the file");
    let ram = ram();
    // By address, since the `semihosting` crate wants a slice, which would alias every `&mut`.
    let request = [file.as_fd().as_raw_fd() as usize, ram.start, ram.len()];
    let unwritten: usize;
    // SAFETY: the host only reads the request and the RAM that it names.
    unsafe {
        asm!(
            ".if {cortex_m}\n bkpt 0xAB\n .else\n svc 0x123456\n .endif",
            cortex_m = const !cfg!(board = "versatilepb") as u32,
            inout("r0") SYS_WRITE => unwritten,
            inout("r1") request.as_ptr() => _,
            options(nostack),
        );
    }
    assert!(unwritten == 0, "the host did not write all of the dump");
}
