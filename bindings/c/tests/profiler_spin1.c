/* profiler.h over spin1_api.h: its use of timer 2, its masking, and its bytes. */
#define PROFILER_ENABLED
#include <profiler.h>

#include "check.h"

uint32_t timers[16], status, status_at_timer;

int main(void) {
    static const char expected[] = "\x06\x00\x00\x00"                 /* Words. */
                                   "\x04\x03\x02\x01\x03\x00\x00\x80" /* Enter 3. */
                                   "\x00\x03\x02\x01\x04\x01\x00\x80" /* Enter 260. */
                                   "\xff\xff\xff\xff\x03\x00\x00\x00" /* Exit 3. */
                                   "\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa";
    uint32_t region[9] = {0};
    profiler_init(region);
    CHECK_EQUAL(timers[T2_CONTROL], 0); /* With no room it leaves the timer alone. */

    memset(region, 0xaa, sizeof region);
    region[0] = 3;
    timers[T2_LOAD] = 1;
    profiler_init(region);
    CHECK_EQUAL(timers[T2_CONTROL], 0x82);
    CHECK_EQUAL(timers[T2_LOAD], 0);

    timers[T2_COUNT] = 0x01020304;
    profiler_write_entry(PROFILER_ENTER | 3);
    CHECK_EQUAL(status_at_timer, 0);

    timers[T2_COUNT] = 0x01020300;
    profiler_write_entry_disable_irq_fiq(PROFILER_ENTER | 260);
    CHECK_EQUAL(status_at_timer, IRQ_MASKED | FIQ_MASKED);
    CHECK_EQUAL(status, 0);

    timers[T2_COUNT] = 0xffffffff;
    profiler_write_entry_disable_fiq(PROFILER_EXIT | 3);
    CHECK_EQUAL(status_at_timer, FIQ_MASKED);
    CHECK_EQUAL(status, 0);

    /* It is full. */
    status = IRQ_MASKED;
    profiler_write_entry(5);
    profiler_write_entry_disable_fiq(5);
    profiler_write_entry_disable_irq_fiq(5);
    CHECK_EQUAL(status, IRQ_MASKED);

    CHECK_EQUAL(region[0], 3);
    profiler_finalise();
    CHECK_EQUAL(memcmp(region, expected, sizeof region), 0);
    return 0;
}
