/* Three threads touch 3,000 pages each inside sections, while others count the same faults. */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "itrace_check.h"

enum { THREADS = 3, SECTIONS = 3, TOUCHED = 1000 };

static void *work(void *unused) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int section = 0; section < SECTIONS; section++) {
        CHECK(itrace_start_section(NULL, "touch", NULL) == 0);
        char *pages =
            mmap(NULL, TOUCHED * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED && madvise(pages, TOUCHED * page, MADV_NOHUGEPAGE) == 0);
        memset(pages, 1, TOUCHED * page);
        CHECK(itrace_end_section(NULL, NULL) == 0);
    }
    return unused;
}

int main(int count, char **arguments) {
    itrace_logger_handle_t logger = NULL;
    itrace_profiler_handle_t profiler = NULL;
    itrace_stid_t stid = ITRACE_STID_PROCESS;
    const bool has_reader = count > 1 && strcmp(arguments[1], "reader") == 0;
    CHECK(itrace_open_logger(CPU_DOMAIN_ID, &logger) == 0);
    CHECK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, &profiler) == 0);
    CHECK(itrace_add_event_by_id(profiler, ITRACE_CPU_EVENT_PAGE_FAULTS) == 0);
    CHECK(has_reader || itrace_set_stid(profiler, &stid) == 0);
    CHECK(itrace_register_events(profiler, NULL, NULL) == 0);
    CHECK(!has_reader || itrace_start_periodic_events_reader(profiler, 1000, 0) == 0);
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) {
        CHECK(pthread_create(&threads[at], NULL, work, NULL) == 0);
    }
    for (int at = 0; at < THREADS; at++) {
        CHECK(pthread_join(threads[at], NULL) == 0);
    }
    return itrace_close_logger(logger);
}
