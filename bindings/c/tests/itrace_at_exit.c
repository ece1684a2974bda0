/* A section around the whole program ends in an atexit handler, after a flush has drawn once. */
#include "itrace_check.h"

static void end_whole(void) { OK(itrace_end_section(NULL, NULL)); }

static void section(const char *name) {
    OK(itrace_start_section(NULL, name, NULL));
    OK(itrace_end_section(NULL, NULL));
}

int main(void) {
    itrace_profiler_handle_t cpu;
    itrace_logger_handle_t logger = open_as("exit", &cpu);
    OK(itrace_start_section(NULL, "whole", NULL));
    CHECK(atexit(end_whole) == 0);
    section("\xe9t\xe9");
    OK(itrace_flush_logs(logger));
    section("\xe8t\xe8");
    return 0;
}
