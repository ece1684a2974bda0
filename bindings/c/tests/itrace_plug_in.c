/* A plug-in that profiles its own life, and so writes its outputs under the loader's lock. */
#include "itrace_check.h"

static itrace_logger_handle_t logger;

__attribute__((constructor)) static void load(void) {
    itrace_profiler_handle_t cpu;
    logger = open_as("plug-in", &cpu);
    OK(itrace_start_section(NULL, "loaded", NULL));
}

__attribute__((destructor)) static void unload(void) {
    OK(itrace_end_section(NULL, NULL));
    OK(itrace_close_logger(logger));
}
