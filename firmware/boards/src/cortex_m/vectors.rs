//! The vector table and the reset code.

use core::arch::{asm, global_asm};

use crate::IRQ;
use crate::board::Source;

type Handler = unsafe extern "C" fn();

unsafe extern "C" {
    static __ram_end: u8;
    fn reset();
    fn SVC_Handler();
    fn PendSV_Handler();
    fn SysTick_Handler();
    fn ALARM();
    fn SOFTWARE_0();
    fn SOFTWARE_1();
    fn SOFTWARE_2();
    fn SOFTWARE_3();
    fn SOFTWARE_4();
}

/// The initial stack, then exceptions 1 to 15 and the first 16 interrupts.
#[repr(C, align(128))]
pub(crate) struct Vectors {
    stack: *const u8,
    handlers: [Handler; 31],
}

// SAFETY: only the hardware reads it, and nothing writes it.
unsafe impl Sync for Vectors {}

impl Vectors {
    pub(crate) const fn new(stack: *const u8, reset: Handler) -> Self {
        let mut handlers = [unexpected_exception as Handler; 31];
        handlers[0] = reset;
        handlers[1] = watchdog_warning;
        handlers[10] = SVC_Handler;
        handlers[13] = PendSV_Handler;
        handlers[14] = SysTick_Handler;
        handlers[15 + Source::INTERRUPT] = periodic;
        // A program that defines one of these names also enables its interrupt, from 10 to 15.
        [handlers[25], handlers[26], handlers[27], handlers[28], handlers[29], handlers[30]] =
            [ALARM, SOFTWARE_0, SOFTWARE_1, SOFTWARE_2, SOFTWARE_3, SOFTWARE_4];
        Self { stack, handlers }
    }
}

#[used]
#[unsafe(link_section = ".vectors")]
static VECTORS: Vectors = Vectors::new(&raw const __ram_end, reset);

// In assembly, since Rust may assume that statics have their values and that the FPU is on.
global_asm!(
    ".section .text.reset, \"ax\"
    .global reset
    .thumb_func
    reset:
    .if {fpu}
        ldr r0, =0xE000ED88
        ldr r1, =0x00F00000
        str r1, [r0]
        dsb
        isb
    .endif
        ldr r0, =__data_start
        ldr r1, =__data_end
        ldr r2, =__data_image
    2:  cmp r0, r1
        beq 3f
        ldm r2!, {{r3}}
        stm r0!, {{r3}}
        b 2b
    3:  ldr r0, =__bss_start
        ldr r1, =__bss_end
        movs r2, #0
    4:  cmp r0, r1
        beq 5f
        stm r0!, {{r2}}
        b 4b
    5:  bl {start}
    .ltorg",
    fpu = const cfg!(target_abi = "eabihf") as u32,
    start = sym crate::start,
);

extern "C" fn periodic() {
    IRQ.serve();
}

/// The watchdog raises the NMI halfway to its reset, and the program is to carry on until then.
extern "C" fn watchdog_warning() {}

#[unsafe(no_mangle)]
extern "C" fn unexpected_exception() {
    let number: u32;
    // SAFETY: reading the status register has no effect.
    unsafe { asm!("mrs {}, ipsr", out(reg) number, options(nomem, nostack, preserves_flags)) };
    panic!("unexpected exception {number}");
}
