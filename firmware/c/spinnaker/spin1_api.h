/* Stands in for SpiNNaker's header on the Versatile board, whose SP804 has the same layout. */
#ifndef SPIN1_API_H
#define SPIN1_API_H

#include <stdint.h>

enum { T1_LOAD = 0, T1_CONTROL = 2, T1_INT_CLR = 3, T2_LOAD = 8, T2_COUNT = 9, T2_CONTROL = 10 };

static volatile uint32_t *const tc = (volatile uint32_t *)0x101E2000;

static inline void spin1_mode_restore(uint32_t status) {
    __asm__ volatile("msr cpsr_c, %0" ::"r"(status));
}

static inline uint32_t mask(uint32_t bit) {
    uint32_t before = 0;
    __asm__ volatile("mrs %0, cpsr" : "=r"(before));
#ifndef UNMASKED
    spin1_mode_restore(before | bit);
#endif
    (void)bit;
    return before;
}

static inline uint32_t spin1_irq_disable(void) { return mask(0x80); }
static inline uint32_t spin1_fiq_disable(void) { return mask(0x40); }

#endif
