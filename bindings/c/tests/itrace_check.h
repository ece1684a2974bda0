/* What itrace's tests share. They run in an empty folder. */
#ifndef ITRACE_CHECK_H
#define ITRACE_CHECK_H

#include <itrace.h>
#include <time.h>

#include "check.h"

#define RETURNS(call, code) check_code(call, ITRACE_RET_##code, #call, __FILE__, __LINE__)
#define OK(call) RETURNS(call, SUCCESS)
#define ERROR_SAYS(words) check_error(words, __FILE__, __LINE__)

static inline void check_code(int found, int expected, const char *what, const char *file,
                              int line) {
    if (found != expected) {
        fprintf(stderr, "the last error: %s\n", itrace_get_last_error());
    }
    check_equal(found, expected, what, file, line);
}

static inline void check_error(const char *words, const char *file, int line) {
    const char *error = itrace_get_last_error();
    check_equal(strstr(error, words) != NULL, 1, error, file, line);
}

static inline void write_file(const char *name, const char *text) {
    FILE *file = fopen(name, "wb");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Whether the file is there, with `words` on one of its lines. */
static inline int file_has(const char *name, const char *words) {
    char line[4096];
    int found = 0;
    FILE *file = fopen(name, "rb");
    while (file && !found && fgets(line, sizeof line, file)) {
        found = strstr(line, words) != NULL;
    }
    CHECK(!file || fclose(file) == 0);
    return found;
}

static inline void sleep_ms(long ms) {
    const struct timespec time = {ms / 1000, (ms % 1000) * 1000000};
    nanosleep(&time, NULL);
}

/* Fails if it does not come true within a minute. */
#define AWAIT(condition)                      \
    for (int ms = 0; !(condition); ms += 2) { \
        CHECK(ms < 60000);                    \
        sleep_ms(2);                          \
    }

static inline uint64_t read_number(void *number) {
    return __atomic_load_n((uint64_t *)number, __ATOMIC_SEQ_CST);
}

static inline uint64_t count_calls(void *calls) {
    return __atomic_add_fetch((uint64_t *)calls, 1, __ATOMIC_SEQ_CST);
}

static inline itrace_event_t custom(uint64_t (*method)(void *), void *handle, uint32_t mode) {
    const itrace_event_t event = {.event_id = ITRACE_DSP_EVENT_CUSTOM,
                                  .processing_mode = mode,
                                  .client_method = method,
                                  .client_handle = handle};
    return event;
}

/* Opens a logger with a profiler on the CPU, and has its outputs named `root`. */
static inline itrace_logger_handle_t open_as(const char *root, itrace_profiler_handle_t *profiler) {
    itrace_logger_handle_t logger;
    OK(itrace_open_logger(CPU_DOMAIN_ID, &logger));
    OK(itrace_set_root_filename(logger, root));
    OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 1 << 22, profiler));
    return logger;
}

static inline int events_left(itrace_profiler_handle_t profiler) {
    int count = -1;
    OK(itrace_get_num_events_left_to_register(profiler, &count));
    return count;
}

#endif
