/* Flushing, and which files a logger writes. */
#include <unistd.h>

#include "itrace_check.h"

static void section(const char *name) {
    OK(itrace_start_section(NULL, name, NULL));
    OK(itrace_end_section(NULL, NULL));
}

static int all_have(const char *words) {
    return file_has("itrace_results/json/logs.json", words) &&
           file_has("itrace_results/csv/logs.csv", words) &&
           file_has("itrace_results/flamegraph/logs.svg", words);
}

static void flushes_bring_the_outputs_up_to_date(void) {
    itrace_profiler_handle_t cpu;
    itrace_logger_handle_t logger = open_as("logs", &cpu);
    OK(itrace_flush_log(cpu));
    CHECK(file_has("itrace_results/json/logs.json", "traceEvents"));
    section("by_profiler");
    CHECK(!file_has("itrace_results/json/logs.json", "by_profiler"));
    OK(itrace_flush_log(NULL));
    CHECK(all_have("by_profiler"));

    OK(itrace_start_periodic_logs_flusher(logger, 1000));
    RETURNS(itrace_start_periodic_logs_flusher(logger, 0), BAD_STATE);
    section("by_flusher");
    AWAIT(all_have("by_flusher"));
    section("by_its_end");
    OK(itrace_end_periodic_logs_flusher(logger));
    CHECK(all_have("by_its_end"));
    RETURNS(itrace_end_periodic_logs_flusher(logger), BAD_STATE);

    section("by_logger");
    sleep_ms(20);
    CHECK(!file_has("itrace_results/json/logs.json", "by_logger"));
    OK(itrace_flush_logs(logger));
    CHECK(all_have("by_logger"));

    OK(itrace_start_periodic_logs_flusher(logger, 0));
    section("by_closing");
    OK(itrace_close_logger(logger));
    CHECK(all_have("by_closing") && all_have("by_profiler"));
}

static void loggers_that_overlap_share_a_recording(void) {
    itrace_profiler_handle_t cpu;
    itrace_logger_handle_t first = open_as("old/first", &cpu);
    itrace_logger_handle_t second = open_as("second", &cpu);
    section("for_both");
    OK(itrace_set_root_filename(first, "new/first.v1"));
    OK(itrace_set_target_files(first, ITRACE_CSV_FILE));
    OK(itrace_close_logger(first));
    section("for_one");
    OK(itrace_close_logger(second));

    CHECK(file_has("new/csv/first.v1.csv", "for_both"));
    CHECK(!file_has("new/csv/first.v1.csv", "for_one"));
    CHECK(access("new/lft/first.v1.lft", F_OK) == 0 && access("new/json", F_OK) != 0);
    CHECK(file_has("itrace_results/json/second.json", "for_both"));
    CHECK(file_has("itrace_results/json/second.json", "for_one"));
    CHECK(!file_has("itrace_results/json/second.json", "by_closing"));
}

static void an_output_that_fails_spares_the_others(void) {
    itrace_profiler_handle_t cpu;
    itrace_logger_handle_t logger = open_as("blocked/run", &cpu);
    write_file("blocked/json", "a file, where a folder should be");
    section("spared");
    RETURNS(itrace_close_logger(logger), FILE_ERROR);
    ERROR_SAYS("blocked/json");
    CHECK(file_has("blocked/csv/run.csv", "spared"));
}

int main(void) {
    flushes_bring_the_outputs_up_to_date();
    loggers_that_overlap_share_a_recording();
    an_output_that_fails_spares_the_others();
    return 0;
}
