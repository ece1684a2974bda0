/* Makes this processor a remote domain of itrace.h. docs/remote.md is its manual.
 *
 *     lateframe_dsp_start(&port);
 *     for (;;) {
 *         size_t length = wait_for_bytes(bytes, sizeof bytes, lateframe_dsp_tick());
 *         lateframe_dsp_receive(bytes, length);
 *     }
 *
 * Once a host has opened the domain's profiler, any thread here may call itrace.h with a NULL
 * profiler. Until then those calls record nothing, and return ITRACE_RET_BAD_HANDLE.
 */
#ifndef LATEFRAME_DSP_H
#define LATEFRAME_DSP_H

#include "itrace_types.h"
#include "lateframe_firmware.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Start from all zeros. The first four members have to be given. The functions run with the lock
 * held, except for `write` and `reserve_pmu`, and must not call itrace.h. */
typedef struct {
    /* The clock and the lock. Its mode, core, names and this_core are not used. */
    lateframe_fw_config_t recorder;
    /* The host chooses how much of it to use, up to 4 MiB. */
    void *log;
    size_t log_size;
    /* Sends all of these bytes to the host. It may block. */
    void (*write)(const uint8_t *bytes, size_t length);

    /* The processor's version, such as "v79". */
    const char *version;
    /* The calling thread's id, so that each has its own track and its own open sections. */
    uint32_t (*thread)(void);
    /* The processor's cycles. */
    uint64_t (*cycles)(void);

    /* How many counters the PMU has. At most 8 are used. They need the next two functions. */
    uint32_t pmu_counters;
    /* Has a counter count an event: for one STID, or for all work if that is 0. False if the PMU
     * has no such event. */
    bool (*select_pmu)(uint32_t counter, uint32_t opcode, uint32_t stid);
    /* It runs through all 32 bits, and may start anywhere. */
    uint32_t (*read_pmu)(uint32_t counter);
    /* Where the PMU has other users. Makes the profiler hold as many counters as it can, up to
     * `most`, and returns that number. The profiler numbers them from 0, and those that it holds
     * already count. It waits up to `timeout_us` for there to be `least`. A `least` of
     * ITRACE_BYPASS_PMU_ARBITRATION takes them from the others. */
    uint32_t (*reserve_pmu)(uint32_t least, uint32_t most, uint32_t timeout_us);
    /* Where the PMU can filter. Returns the STID for ITRACE_STID_PROCESS or ITRACE_STID_THREAD,
     * any other as it is, or 0 to refuse. */
    uint32_t (*assign_stid)(uint32_t stid);
} lateframe_dsp_port_t;

/* Call it once, with a port that stays. ITRACE_RET_BAD_PARAM if that lacks something. */
itrace_return_t lateframe_dsp_start(const lateframe_dsp_port_t *port);

/* Takes bytes from the host, cut anywhere, and answers through `write`. One call at a time. */
void lateframe_dsp_receive(const uint8_t *bytes, size_t length);

/* Runs the periodic reader if it is due, and follows the clock and the PMU across their wraps.
 * Returns the microseconds until the next call is due, which a request may change. Any thread or
 * interrupt may call it. */
uint32_t lateframe_dsp_tick(void);

#ifdef __cplusplus
}
#endif

#endif
