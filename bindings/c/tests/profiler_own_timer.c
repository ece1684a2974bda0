/* profiler.h without spin1_api.h, on a timer of the program's. It writes the region to its output:
 * enter 3 at 0 ms, enter 4 at 0.1, exit 3 at 0.2, exit 4 at 0.4, and tag 4 from 1.1 to 1.4. */
#include <stdint.h>

static uint32_t timer;
#define PROFILER_READ_TIMER() timer
#define PROFILER_ENABLED
#include <profiler.h>

#include "check.h"

static void at(uint32_t microseconds) { timer = 30000 - (200 * microseconds); }

int main(void) {
    static const uint32_t expected[14] = {
        12,         30000, 0x80000003, 10000,      0x80000004, 4294957296, 3,
        4294917296, 4,     4294777296, 0x80000004, 4294717296, 4,          0,
    };
    uint32_t region[14] = {6};
    profiler_write_entry(1); /* There is no region yet. */
    profiler_finalise();

    profiler_init(region);
    CHECK(profiler_state.count == region && profiler_state.output == region + 1);
    CHECK_EQUAL(profiler_state.samples_remaining, 6);
    at(0);
    profiler_write_entry(PROFILER_ENTER | 3);
    at(100);
    profiler_write_entry_disable_fiq(PROFILER_ENTER | 4);
    at(200);
    profiler_write_entry_disable_irq_fiq(PROFILER_EXIT | 3);
    at(400);
    profiler_write_entry(PROFILER_EXIT | 4);
    at(1100);
    profiler_write_entry(PROFILER_ENTER | 4);
    at(1400);
    profiler_write_entry(PROFILER_EXIT | 4);
    profiler_write_entry(PROFILER_ENTER | 5); /* It is full. */
    profiler_finalise();
    CHECK_EQUAL(memcmp(region, expected, sizeof expected), 0);
    return fwrite(region, sizeof region, 1, stdout) != 1;
}
