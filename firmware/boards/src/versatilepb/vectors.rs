//! The vectors and the reset code. The program runs in system mode, where it may mask interrupts.

use core::arch::global_asm;

use super::{FIQ, IRQ};

global_asm!(
    ".section .vectors, \"ax\"
    .arm
        b reset
    .rept 5
        b 6f
    .endr
        b 7f
        @ The FIQ vector is the last, so its code can follow.
        sub lr, lr, #4
        push {{r0-r3, r12, lr}}
        bl {fiq}
        ldm sp!, {{r0-r3, r12, pc}}^
    7:  sub lr, lr, #4
        push {{r0-r3, r12, lr}}
        bl {irq}
        ldm sp!, {{r0-r3, r12, pc}}^
    6:  mov r0, lr
        bl {unexpected}

    .global reset
    reset:
        ldr r0, =__ram_end
    @ FIQ, IRQ, supervisor, abort and undefined, each with interrupts masked.
    .irp mode, 0xD1, 0xD2, 0xD3, 0xD7, 0xDB
        msr cpsr_c, #\\mode
        mov sp, r0
        sub r0, r0, #{stack_bytes}
    .endr
        @ System mode, unmasked: no source is enabled yet.
        msr cpsr_c, #0x1F
        mov sp, r0

        ldr r0, =__data_start
        ldr r1, =__data_end
        ldr r2, =__data_image
    2:  cmp r0, r1
        ldrlo r3, [r2], #4
        strlo r3, [r0], #4
        blo 2b
        ldr r0, =__bss_start
        ldr r1, =__bss_end
        mov r2, #0
    3:  cmp r0, r1
        strlo r2, [r0], #4
        blo 3b
        bl {start}
    .ltorg",
    stack_bytes = const 16 * 1024,
    fiq = sym fiq,
    irq = sym irq,
    unexpected = sym unexpected_exception,
    start = sym crate::start,
);

extern "C" fn irq() {
    IRQ.serve();
}

extern "C" fn fiq() {
    FIQ.serve();
}

#[unsafe(no_mangle)]
extern "C" fn unexpected_exception(link: usize) -> ! {
    panic!("unexpected exception just before {link:#x}");
}
