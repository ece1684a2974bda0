/* Times one kind of call through the shared library beside its floor, and prints both totals as
 * JSON. Its arguments are the case, the number of turns that the two take, and the calls in a turn.
 */
#include <itrace.h>
#include <lateframe.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Stands for the application's code, which may change any memory. */
#define WORK() __asm__ volatile("" : : : "memory")

static int group;
static lateframe_counters_t *counters;

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "cannot %s\n", what);
        exit(1);
    }
}

static inline void read_clock(void) {
#ifdef __x86_64__
    __asm__ volatile("rdtsc" : : : "rax", "rdx");
#else
    __asm__ volatile("mrs x9, cntvct_el0" : : : "x9");
#endif
}

static inline void read_group(void) {
    uint64_t words[5];
    require(read(group, words, sizeof words) == sizeof words, "read perf events");
}

static int open_event(uint64_t event, int leader) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = event,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    const int file = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0);
    require(file >= 0, "open perf events");
    return file;
}

#define LOOP(name, begin, end)                \
    static void name(long calls) {            \
        for (long at = 0; at < calls; at++) { \
            begin;                            \
            WORK();                           \
            end;                              \
        }                                     \
    }

LOOP(clock_reads, read_clock(), read_clock())
LOOP(group_reads, read_group(), read_group())
LOOP(unguarded, LATEFRAME_BEGIN("work"), lateframe_end())
LOOP(guarded, LATEFRAME_SPAN(span, "work"), lateframe_end_span(span))
LOOP(counted, lateframe_counts_t before; lateframe_start_counting(counters, &before);
     LATEFRAME_SPAN(span, "work"), lateframe_end_counted(span, counters, &before))
LOOP(itrace_plain, itrace_start_section_no_events(1), itrace_end_section_no_events())
LOOP(itrace_counted, itrace_start_section(NULL, "work", NULL), itrace_end_section(NULL, NULL))

static const struct {
    const char *name;
    void (*floor)(long);
    void (*calls)(long);
} CASES[] = {
    {"unguarded", clock_reads, unguarded},           {"guarded", clock_reads, guarded},
    {"itrace_plain", clock_reads, itrace_plain},     {"counted", group_reads, counted},
    {"itrace_counted", group_reads, itrace_counted},
};

static void set_up(void (*calls)(long)) {
    if (calls == itrace_plain || calls == itrace_counted) {
        itrace_logger_handle_t logger = NULL;
        itrace_profiler_handle_t profiler = NULL;
        require(!itrace_open_logger(CPU_DOMAIN_ID, &logger) &&
                    !itrace_set_target_files(logger, 0) &&
                    !itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, &profiler),
                "open itrace");
    }
    if (calls == counted || calls == itrace_counted) {
        group = open_event(PERF_COUNT_SW_TASK_CLOCK, -1);
        open_event(PERF_COUNT_SW_PAGE_FAULTS, group);
    }
    if (calls == counted) {
        const char *list = "task-clock, page-faults";
        require(!lateframe_open_counters(&counters, LATEFRAME_THIS_THREAD, list, NULL, 0), list);
    }
    if (calls == itrace_counted) {
        require(!itrace_add_event_by_id(NULL, ITRACE_CPU_EVENT_TASK_CLOCK) &&
                    !itrace_add_event_by_id(NULL, ITRACE_CPU_EVENT_PAGE_FAULTS) &&
                    !itrace_register_events(NULL, NULL, NULL),
                "register itrace's events");
    }
}

static double time_ns(void (*loop)(long), long calls) {
    const uint64_t start_ns = lateframe_now_ns();
    loop(calls);
    return (double)(lateframe_now_ns() - start_ns);
}

int main(int count, char **arguments) {
    require(count == 4, "run without a case, turns and calls");
    const long turns = strtol(arguments[2], NULL, 10);
    const long calls = strtol(arguments[3], NULL, 10);
    for (size_t at = 0; at < sizeof CASES / sizeof *CASES; at++) {
        if (strcmp(CASES[at].name, arguments[1]) != 0) {
            continue;
        }
        set_up(CASES[at].calls);
        CASES[at].calls(1);
        double floor_ns = 0;
        double calls_ns = 0;
        for (long turn = 0; turn < turns; turn++) {
            floor_ns += time_ns(CASES[at].floor, calls);
            calls_ns += time_ns(CASES[at].calls, calls);
        }
        printf("{\"floor_ns\": %f, \"ns\": %f}\n", floor_ns, calls_ns);
        return 0;
    }
    return 2;
}
