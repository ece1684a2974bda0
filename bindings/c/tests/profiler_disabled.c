/* Without PROFILER_ENABLED the writers do not even evaluate their argument. */
#include <profiler.h>

#include "check.h"

int main(void) {
    uint32_t region[3] = {1, 0, 0};
    uint32_t evaluated = 0;
    profiler_init(region);
    profiler_write_entry(++evaluated);
    profiler_write_entry_disable_fiq(++evaluated);
    profiler_write_entry_disable_irq_fiq(++evaluated);
    profiler_finalise();
    CHECK_EQUAL(evaluated, 0);
    CHECK_EQUAL(region[0] | region[1] | region[2], 0);
    return 0;
}
