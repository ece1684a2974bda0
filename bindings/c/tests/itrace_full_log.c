/* One thread nests deeper than the recorder goes. Then many record, each of which holds a chunk of
 * the log, so the smallest log is full however fast it is emptied. */
#include <pthread.h>

#include "itrace_check.h"

enum { THREADS = 100, DEPTH = 200 };

static pthread_barrier_t all_have_recorded;

static void *work(void *unused) {
    OK(itrace_start_section(NULL, "crowd", NULL));
    OK(itrace_end_section(NULL, NULL));
    pthread_barrier_wait(&all_have_recorded);
    return unused;
}

int main(void) {
    itrace_logger_handle_t logger;
    itrace_profiler_handle_t cpu;
    OK(itrace_open_logger(CPU_DOMAIN_ID, &logger));
    OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 1024, &cpu));
    for (int level = 0; level < DEPTH; level++) {
        itrace_start_section_no_events(1);
    }
    for (int level = 0; level < DEPTH; level++) {
        itrace_end_section_no_events();
    }

    pthread_t threads[THREADS];
    CHECK(pthread_barrier_init(&all_have_recorded, NULL, THREADS) == 0);
    for (int at = 0; at < THREADS; at++) {
        CHECK(pthread_create(&threads[at], NULL, work, NULL) == 0);
    }
    for (int at = 0; at < THREADS; at++) {
        CHECK(pthread_join(threads[at], NULL) == 0);
    }
    OK(itrace_close_logger(logger));
    return 0;
}
