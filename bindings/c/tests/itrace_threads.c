/* Threads measure while another keeps changing their events, and the process forks meanwhile. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "itrace_check.h"

enum { WORKERS = 4, ROUNDS = 500, CHILDREN = 8 };

static itrace_logger_handle_t logger;
static uint64_t stop;

static void *work(void *unused) {
    OK(itrace_register_thread(NULL, "worker"));
    for (uint32_t round = 0; round < ROUNDS; round++) {
        itrace_measured_events_t measured;
        OK(itrace_start_section(NULL, "work", NULL));
        itrace_start_section_no_events(round % 100);
        itrace_end_section_no_events();
        OK(itrace_end_section(NULL, &measured));
        CHECK(measured.num_events == 1 && measured.events[0].quality == ITRACE_VALUE_EXACT);
    }
    return unused;
}

static void register_clock(void) {
    OK(itrace_add_event_by_id(NULL, ITRACE_CPU_EVENT_TASK_CLOCK));
    OK(itrace_register_events(NULL, NULL, NULL));
}

static void *keep_changing(void *unused) {
    /* Each round's new reader takes a chunk, and the log has about 450. */
    for (int round = 0; round < 200 && !read_number(&stop); round++) {
        itrace_profiler_handle_t other;
        OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, &other));
        OK(itrace_remove_all_events(NULL));
        register_clock();
        OK(itrace_close_profiler(other));
        sched_yield();
    }
    return unused;
}

/* The parent's thread sleeps meanwhile, so with its counters this would not end. */
static void be_child(int closes) {
    alarm(60);
    itrace_measured_events_t start;
    itrace_measured_events_t now;
    OK(itrace_start_section(NULL, "child", &start));
    do {
        OK(itrace_read_events(NULL, &now));
    } while (now.events[0].value < start.events[0].value + 100000);
    OK(itrace_end_section(NULL, NULL));
    OK(itrace_remove_all_events(NULL));
    register_clock();
    RETURNS(itrace_flush_logs(logger), BAD_STATE);
    if (closes) {
        OK(itrace_close_logger(logger));
    }
    exit(0);
}

int main(void) {
    itrace_profiler_handle_t cpu;
    logger = open_as("threads", &cpu);
    register_clock();
    OK(itrace_read_events(cpu, NULL));
    OK(itrace_start_periodic_events_reader(cpu, 1000, 1));
    OK(itrace_end_periodic_events_reader(cpu));
    OK(itrace_start_periodic_events_reader(cpu, 1000, 0));
    OK(itrace_start_periodic_logs_flusher(logger, 1000));

    pthread_t threads[WORKERS + 1];
    for (int at = 0; at <= WORKERS; at++) {
        CHECK(pthread_create(&threads[at], NULL, at ? work : keep_changing, NULL) == 0);
    }
    /* Valgrind would take what the other threads held at the fork for leaks. */
    for (int at = 0; at < CHILDREN && !getenv("UNDER_VALGRIND"); at++) {
        const pid_t child = fork();
        if (child == 0) {
            be_child(at % 2);
        }
        int status = -1;
        CHECK(waitpid(child, &status, 0) == child);
        CHECK_EQUAL(status, 0);
    }
    for (int at = 1; at <= WORKERS; at++) {
        CHECK(pthread_join(threads[at], NULL) == 0);
    }
    count_calls(&stop);
    CHECK(pthread_join(threads[0], NULL) == 0);
    OK(itrace_close_logger(logger));
    return 0;
}
