#include "port.h"

#include <itrace.h>

#include "jobs.h"
#include "system.h"

enum { HERTZ = 19200000, COUNTERS = 8 };

uint64_t true_ns;
uint32_t running_thread = 1;
uint32_t counters_of_others;

static uint8_t log[1 << 20];
static uint64_t cycles = 0xffffff00;
static struct {
    uint32_t opcode, stid, count;
} pmu[COUNTERS];

/* It runs 2,000 ppm fast, and wraps 50 ms after its first reading. */
static uint32_t read_clock(void) {
    static uint64_t first_ns;
    true_ns = monotonic_ns();
    first_ns = first_ns ? first_ns : true_ns;
    return (uint32_t)((true_ns - first_ns) * 192 * 1002 / 10000000) - (HERTZ / 20);
}

/* Its threads take turns, and it has no interrupts. */
static uint32_t lock(void) { return 0; }
static void unlock(uint32_t key) { (void)key; }

static void send(const uint8_t *bytes, size_t length) { write_all(1, bytes, length); }
static uint32_t thread(void) { return running_thread; }
static uint64_t read_cycles(void) { return cycles; }
static uint32_t read_pmu(uint32_t counter) { return pmu[counter].count; }

static bool select_pmu(uint32_t counter, uint32_t opcode, uint32_t stid) {
    if (counter + counters_of_others >= COUNTERS) {
        quit(3);
    }
    pmu[counter].opcode = opcode;
    pmu[counter].stid = stid;
    pmu[counter].count = 0xfffffff0; /* So that the first work wraps it. */
    return opcode <= LAST_OPCODE;
}

static uint32_t reserve_pmu(uint32_t least, uint32_t most, uint32_t timeout_us) {
    const bool is_short = least > COUNTERS - counters_of_others;
    if (least == ITRACE_BYPASS_PMU_ARBITRATION || (is_short && timeout_us > 0)) {
        counters_of_others = 0;
    }
    return most < COUNTERS - counters_of_others ? most : COUNTERS - counters_of_others;
}

static uint32_t assign_stid(uint32_t stid) {
    if (stid == ITRACE_STID_PROCESS || stid == ITRACE_STID_THREAD) {
        return OWN_STID;
    }
    return stid <= UINT8_MAX ? stid : 0;
}

void work(uint32_t units, uint32_t stid) {
    cycles += (uint64_t)units * CYCLES_A_UNIT;
    for (int at = 0; at < COUNTERS; at++) {
        if (pmu[at].stid == 0 || pmu[at].stid == stid) {
            pmu[at].count += units * pmu[at].opcode;
        }
    }
}

const lateframe_dsp_port_t port = {
    .recorder = {.read = read_clock, .hertz = HERTZ, .bits = 32, .lock = lock, .unlock = unlock},
    .log = log,
    .log_size = sizeof log,
    .write = send,
    .version = "v67",
    .thread = thread,
    .cycles = read_cycles,
    .pmu_counters = COUNTERS,
    .select_pmu = select_pmu,
    .read_pmu = read_pmu,
    .reserve_pmu = reserve_pmu,
    .assign_stid = assign_stid,
};
