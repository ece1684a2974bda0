@ The vectors and the reset code. QEMU's RAM starts as zeros, so .bss needs no clearing.
    .section .vectors, "ax"
    .arm
    b reset
    .rept 5
    b abort
    .endr
    b irq
    sub lr, lr, #4
    push {r0-r3, r12, lr}
    bl on_fiq
    ldm sp!, {r0-r3, r12, pc}^
irq:
    sub lr, lr, #4
    push {r0-r3, r12, lr}
    bl on_irq
    ldm sp!, {r0-r3, r12, pc}^

    .global reset
reset:
    ldr r0, =__ram_end
    @ FIQ, IRQ, supervisor, and last system mode with interrupts unmasked.
    .irp mode, 0xD1, 0xD2, 0xD3, 0x1F
    msr cpsr_c, #\mode
    mov sp, r0
    sub r0, r0, #4096
    .endr
    ldr r0, =__data_start
    ldr r1, =__data_image
    ldr r2, =__data_end
    sub r2, r2, r0
    bl memcpy
    bl initialise_monitor_handles
    bl main
    bl exit

    @ newlib's exit names this.
    .global _fini
_fini:
    bx lr
