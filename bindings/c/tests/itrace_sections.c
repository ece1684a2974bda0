/* The three kinds of section, and whose page faults they count. It leaves its logger open. */
#include <lateframe.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "itrace_check.h"

enum { PAGES = 1000, OTHERS_PAGES = 300, OWN_FAULTS = 40 };

static void touch(size_t pages) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < pages; at++) {
        ((volatile char *)memory)[at * page] = 1;
    }
    CHECK(munmap(memory, pages * page) == 0);
}

static void check_faults(const itrace_measured_events_t *start, const itrace_measured_events_t *end,
                         int pages) {
    const long long faults = end->events[0].value - start->events[0].value;
    CHECK(end->num_events == 1 && end->events[0].quality == ITRACE_VALUE_EXACT);
    /* Valgrind touches pages of its own. */
    if (faults < pages || (faults >= pages + OWN_FAULTS && !getenv("UNDER_VALGRIND"))) {
        CHECK_EQUAL(faults, pages);
    }
}

static void *other_thread(void *start) {
    touch(OTHERS_PAGES);
    if (start) {
        OK(itrace_read_events(NULL, start));
    }
    return NULL;
}

/* This thread and another touch pages. `other` gets a reading from the other thread. */
static void section_counts(const char *name, int pages, itrace_measured_events_t *other) {
    itrace_measured_events_t start;
    itrace_measured_events_t end;
    pthread_t thread;
    OK(itrace_start_section(NULL, name, &start));
    touch(PAGES);
    CHECK(pthread_create(&thread, NULL, other_thread, other) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    OK(itrace_end_section(NULL, &end));
    check_faults(&start, &end, pages);
    if (other) {
        check_faults(&start, other, pages);
    }
}

static void the_stid_chooses_whose_faults_count(void) {
    section_counts("unfiltered", PAGES, NULL);
    itrace_stid_t stid = ITRACE_STID_PROCESS;
    OK(itrace_set_stid(NULL, &stid));
    section_counts("process", PAGES + OTHERS_PAGES, NULL);

    stid = ITRACE_STID_THREAD;
    OK(itrace_set_stid(NULL, &stid));
    CHECK_EQUAL(stid, 0x80000000U | getpid());
    itrace_measured_events_t from_other_thread;
    section_counts("thread", PAGES, &from_other_thread);

    itrace_event_t event = {.event_id = ITRACE_CPU_EVENT_PAGE_FAULTS, .stid = ITRACE_STID_PROCESS};
    OK(itrace_add_event(NULL, &event));
    OK(itrace_register_events(NULL, NULL, NULL));
    section_counts("event's own", PAGES + OTHERS_PAGES, NULL);
}

static void each_end_finds_its_own_start(itrace_profiler_handle_t second) {
    for (int round = 0; round < 3; round++) {
        char name[16];
        snprintf(name, sizeof name, "layer %d", round);
        OK(itrace_start_section(NULL, name, NULL));
        memset(name, 'x', sizeof name);
        itrace_end_section_no_events();
        OK(itrace_start_section_with_section_id(NULL, 7, NULL));
        itrace_start_section_no_events(0xffffffffU);
        RETURNS(itrace_end_section(second, NULL), BAD_STATE);
        OK(itrace_add_marker(NULL, "inside \"all\""));
        itrace_end_section_no_events();
        OK(itrace_end_section(NULL, NULL));
        OK(itrace_end_section(NULL, NULL));
    }
    LATEFRAME_BEGIN("native");
    itrace_end_section_no_events();
    itrace_start_section_no_events(4);
    lateframe_end();
    itrace_end_section_no_events();

    OK(itrace_start_section(NULL, "ends first", NULL));
    OK(itrace_start_section(second, "ends second", NULL));
    itrace_start_section_no_events(3);
    OK(itrace_end_section(NULL, NULL));
    OK(itrace_end_section(second, NULL));
    itrace_end_section_no_events();
}

static void the_default_can_change(itrace_profiler_handle_t second) {
    int count = -1;
    OK(itrace_set_default_profiler(second));
    OK(itrace_get_registered_events(NULL, NULL, &count));
    CHECK_EQUAL(count, 0);
    OK(itrace_close_profiler(second));
    OK(itrace_get_registered_events(NULL, NULL, &count));
    CHECK_EQUAL(count, 1);
}

int main(void) {
    itrace_logger_handle_t logger;
    itrace_profiler_handle_t first;
    itrace_profiler_handle_t second;
    itrace_start_section_no_events(99);
    OK(itrace_open_logger(CPU_DOMAIN_ID, &logger));
    OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, &first));
    OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, &second));
    itrace_end_section_no_events();
    OK(itrace_register_thread(first, "camera"));
    OK(itrace_register_thread(first, NULL));
    OK(itrace_add_event_by_id(first, ITRACE_CPU_EVENT_PAGE_FAULTS));
    OK(itrace_register_events(first, NULL, NULL));

    each_end_finds_its_own_start(second);
    the_stid_chooses_whose_faults_count();
    the_default_can_change(second);
    OK(itrace_start_section(NULL, "never ended", NULL));
    CHECK(chdir("/") == 0);
    return 0;
}
