/* Stands in for SpiNNaker's header on a host: timers that are memory, and a status word. */
#ifndef SPIN1_API_H
#define SPIN1_API_H

#include <stdint.h>

enum { T2_LOAD = 8, T2_COUNT = 9, T2_CONTROL = 10 };
enum { FIQ_MASKED = 0x40, IRQ_MASKED = 0x80 };

extern uint32_t timers[16], status, status_at_timer;

#define tc (status_at_timer = status, timers)

static inline uint32_t mask(uint32_t bit) {
    uint32_t before = status;
    status |= bit;
    return before;
}

static inline uint32_t spin1_irq_disable(void) { return mask(IRQ_MASKED); }
static inline uint32_t spin1_fiq_disable(void) { return mask(FIQ_MASKED); }
static inline void spin1_mode_restore(uint32_t before) { status = before; }

#endif
