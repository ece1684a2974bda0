/* A DSP for qemu-hexagon, whose own timer and counters read 0. So this supplies them. */
#ifndef PORT_H
#define PORT_H

#include <lateframe_dsp.h>

extern const lateframe_dsp_port_t port;

/* The host's CLOCK_MONOTONIC when the DSP's clock was last read, which only a test can know. */
extern uint64_t true_ns;
extern uint32_t running_thread;
extern uint32_t counters_of_others;

/* Advances the cycles and the PMU. */
void work(uint32_t units, uint32_t stid);

#endif
