/* The timers of QEMU's mps2-an386, or without an FPU of its micro:bit. */
#ifndef BOARD_H
#define BOARD_H

#include <lateframe_firmware.h>

#ifdef __ARM_FP
#define BOARD_HERTZ 25000000u
#else
#define BOARD_HERTZ 16000000u
#endif

/* While this is set the clock stops in sleep, as a cycle counter may. */
extern volatile bool board_clock_stops;

lateframe_fw_config_t board_start_clock(void);
/* Waits until an interrupt is pending. With WFI, QEMU's time would jump past that. */
void board_sleep(void);
/* Raises TIMER1_IRQHandler this often, or with 0 no more. The handler acknowledges it. */
void board_interrupt_every(uint32_t us);
void board_acknowledge(void);
/* Runs as many instructions as take this long in QEMU. */
void work_us(uint32_t us);

#endif
