/* profiler.h on a host's own timer, where the masking writers keep threads apart. */
#define PROFILER_ENABLED
#include <profiler.h>
#include <pthread.h>

#include "check.h"

enum { EACH = 20000, SAMPLES = 2 * EACH };

static uint32_t region[PROFILER_N_HEADER_WORDS + (2 * SAMPLES)] = {SAMPLES};

static void *write_twos(void *unused) {
    for (int count = 0; count < EACH; count++) {
        profiler_write_entry_disable_fiq(2);
    }
    return unused;
}

int main(void) {
    pthread_t other;
    profiler_init(region);
    CHECK_EQUAL(pthread_create(&other, NULL, write_twos, NULL), 0);
    for (int count = 0; count < EACH; count++) {
        profiler_write_entry_disable_irq_fiq(1);
    }
    CHECK_EQUAL(pthread_join(other, NULL), 0);
    profiler_finalise();

    CHECK_EQUAL(region[0], 2LL * SAMPLES);
    long long tags = region[2];
    for (size_t at = 3; at < region[0]; at += 2) {
        CHECK(region[at - 2] - region[at] < INT32_MAX); /* The timer falls. */
        tags += region[at + 1];
    }
    CHECK_EQUAL(tags, 3LL * EACH);
    CHECK(region[1] != region[region[0] - 1]);
    return 0;
}
