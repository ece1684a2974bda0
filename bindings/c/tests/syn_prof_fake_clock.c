/* syn_prof.h on a port whose clock and arena the test moves. */
#include <synaptic/syn_prof.h>

#include "check.h"

#define CHECK_TEXT(expected) (check_text(expected, __LINE__))

static uint32_t cycles, used, peak;
static char text[512];

static uint32_t read_cycles(void) { return cycles; }

static void read_arena(uint32_t *used_now, uint32_t *peak_since_boot) {
    *used_now = used;
    *peak_since_boot = peak;
}

static void print(void *context, const char *line) {
    size_t length = strlen(text);
    snprintf(text + length, sizeof text - length, "%s%s\n", (const char *)context, line);
}

static void log_line(const char *line) { print("", line); }

static void check_text(const char *expected, int line) {
    check_equal(strcmp(text, expected), 0, text, __FILE__, line);
    text[0] = 0;
}

static void start_afresh(uint32_t hertz) {
    syn_prof_port_t port = {read_cycles, hertz, log_line, read_arena};
    CHECK_EQUAL(syn_prof_set_port(&port), 0);
    CHECK_EQUAL(syn_prof_enable(), 0);
    used = peak = 0;
}

static syn_prof_result_t last(void) {
    syn_prof_result_t result;
    CHECK_EQUAL(syn_prof_get_last(&result), 0);
    return result;
}

static void infer(uint32_t preprocess, uint32_t npu, uint32_t postprocess) {
    syn_prof_mark_start();
    cycles += preprocess;
    syn_prof_mark_preprocess_done();
    cycles += npu;
    syn_prof_mark_npu_done();
    cycles += postprocess;
    syn_prof_mark_end();
}

static void null_is_refused_before_there_is_no_result(void) {
    syn_prof_result_t result;
    uint32_t value = 7;
    start_afresh(1000000);
    CHECK_EQUAL(syn_prof_get_last(NULL), -EINVAL);
    CHECK_EQUAL(syn_prof_get_layer_time(0, NULL), -EINVAL);
    CHECK_EQUAL(syn_prof_get_inference_peak(NULL), -EINVAL);
    CHECK_EQUAL(syn_prof_get_last(&result), -ENOENT);
    CHECK_EQUAL(syn_prof_get_inference_peak(&value), -ENOENT);
    CHECK_EQUAL(syn_prof_get_layer_time(0, &value), -ENOENT);
    CHECK_EQUAL(value, 0);
}

static void a_clock_needs_a_rate(void) {
    syn_prof_port_t port = {read_cycles, 0, NULL, NULL};
    CHECK_EQUAL(syn_prof_set_port(&port), -EINVAL);
}

static void each_time_rounds_up_by_itself(void) {
    start_afresh(150000000);
    infer(151, 301, 1);
    CHECK_EQUAL(last().preprocess_us, 2);
    CHECK_EQUAL(last().npu_us, 3);
    CHECK_EQUAL(last().postprocess_us, 1);
    CHECK_EQUAL(last().total_us, 4);
    infer(150, 300, 0);
    CHECK_EQUAL(last().total_us, 3);
    CHECK_EQUAL(last().postprocess_us, 0);
}

static void utilisation_rounds_down_and_never_overflows(void) {
    start_afresh(1000000);
    infer(1, 2, 0);
    CHECK_EQUAL(last().npu_utilization_pct, 66);
    infer(0, 0, 0);
    CHECK_EQUAL(last().npu_utilization_pct, 0);
    infer(5000000, 90000000, 5000000);
    CHECK_EQUAL(last().total_us, 100000000);
    CHECK_EQUAL(last().npu_utilization_pct, 90);
}

static void the_counter_may_wrap_in_every_stage(void) {
    start_afresh(100000000);
    cycles = UINT32_MAX - 5;
    infer(4000000000U, 4000000000U, 4000000000U);
    CHECK_EQUAL(last().npu_us, 40000000);
    CHECK_EQUAL(last().total_us, 120000000);
}

static void disabling_keeps_the_result_and_enabling_clears_it(void) {
    syn_prof_result_t result;
    start_afresh(1000000);
    infer(1, 2, 3);
    CHECK_EQUAL(syn_prof_disable(), 0);
    infer(10, 20, 30);
    CHECK_EQUAL(last().total_us, 6);
    CHECK_EQUAL(syn_prof_enable(), 0);
    CHECK_EQUAL(syn_prof_get_last(&result), -ENOENT);
}

static void only_a_completed_inference_is_the_last(void) {
    start_afresh(1000000);
    infer(1, 2, 3);
    uint32_t first = syn_prof_frame_id();
    syn_prof_mark_start();
    cycles += 500;
    syn_prof_mark_preprocess_done();
    CHECK_EQUAL(last().preprocess_us, 1);
    syn_prof_mark_start(); /* So that one failed. */
    CHECK_EQUAL(last().preprocess_us, 1);
    CHECK_EQUAL(last().total_us, 6);
    infer(10, 20, 30);
    syn_prof_mark_end(); /* Of nothing. */
    CHECK_EQUAL(last().total_us, 60);
    CHECK_EQUAL(syn_prof_frame_id(), first + 3);
}

static void layer(uint32_t index, uint32_t length) {
    syn_prof_mark_layer_start(index);
    cycles += length;
    syn_prof_mark_layer_done();
}

static long long layer_time(uint32_t index) {
    uint32_t us = 0;
    int status = syn_prof_get_layer_time(index, &us);
    return status ? status : (long long)us;
}

static void infer_with_layers(void) {
    syn_prof_mark_start();
    syn_prof_mark_preprocess_done();
    layer(0, 15);
    layer(2, 0);
    layer(3, 40);
    layer(3, 20);
    layer(UINT32_MAX, 10);
    syn_prof_mark_layer_start(1023);
    cycles += 70;
    syn_prof_mark_npu_done();
    syn_prof_mark_end();
}

static void layers_are_timed_once_that_is_enabled(void) {
    start_afresh(10000000);
    infer_with_layers();
    CHECK_EQUAL(layer_time(0), -ENOENT);
    CHECK_EQUAL(syn_prof_enable_layer_trace(), 0);
    infer_with_layers();
    CHECK_EQUAL(layer_time(0), 2);
    CHECK_EQUAL(layer_time(1), -ENOENT);
    CHECK_EQUAL(layer_time(2), 0);
    CHECK_EQUAL(layer_time(3), 6);
    CHECK_EQUAL(layer_time(1023), 7);
    CHECK_EQUAL(layer_time(UINT32_MAX), -ENOENT);
    infer(1, 1, 1);
    CHECK_EQUAL(layer_time(0), -ENOENT);
}

static void ask_another_core(uint32_t round_trip, uint32_t remote_us) {
    syn_prof_mark_ipc_start();
    cycles += round_trip;
    syn_prof_mark_ipc_done(remote_us);
}

static void ipc_overhead_is_the_round_trips_less_the_work(void) {
    start_afresh(1000000);
    syn_prof_mark_start();
    ask_another_core(100, 70);
    ask_another_core(50, 45);
    ask_another_core(10, 11);
    syn_prof_mark_ipc_done(0); /* Of nothing. */
    syn_prof_mark_end();
    CHECK_EQUAL(last().ipc_overhead_us, 35);
    infer(1, 1, 1);
    CHECK_EQUAL(last().ipc_overhead_us, 0);
}

static long long inference_peak(void) {
    uint32_t bytes = 0;
    CHECK_EQUAL(syn_prof_get_inference_peak(&bytes), 0);
    return bytes;
}

static void the_arena_has_a_peak_since_boot_and_one_for_the_inference(void) {
    start_afresh(1000000);
    peak = 9000;
    syn_prof_mark_start();
    used = 300;
    syn_prof_mark_preprocess_done();
    used = 100;
    syn_prof_mark_end();
    CHECK_EQUAL(last().mem_peak_bytes, 9000);
    CHECK_EQUAL(inference_peak(), 300);

    syn_prof_mark_start();
    syn_prof_note_arena_use(700);
    syn_prof_mark_end();
    CHECK_EQUAL(inference_peak(), 700);

    syn_prof_mark_start();
    peak = 9500; /* Between two marks. */
    syn_prof_mark_end();
    CHECK_EQUAL(last().mem_peak_bytes, 9500);
    CHECK_EQUAL(inference_peak(), 9500);
}

static void the_summary_goes_to_the_log(void) {
    start_afresh(1000000);
    syn_prof_print_summary();
    CHECK_TEXT("No profiling data available\n");
    used = 64;
    peak = UINT32_MAX;
    infer(100, 850, 50);
    syn_prof_print_summary();
    CHECK_TEXT("=== Inference Profile ===\n"
               "  Total:       1000 us\n"
               "  Preprocess:  100 us\n"
               "  NPU:         850 us\n"
               "  Postprocess: 50 us\n"
               "  Memory peak: 4294967295 bytes, 64 in this inference\n"
               "  NPU util:    85%\n");
}

static void the_shell_enables_disables_and_shows(void) {
    start_afresh(1000000);
    CHECK_EQUAL(syn_prof_command("disable", print, "> "), 0);
    infer(1, 1, 1);
    CHECK_EQUAL(syn_prof_command("last", print, "> "), 0);
    CHECK_EQUAL(syn_prof_command("enable", NULL, NULL), 0);
    CHECK_TEXT("> Profiling disabled\n> No profiling data available\nProfiling enabled\n");
    syn_prof_mark_start();
    syn_prof_mark_npu_done();
    ask_another_core(9, 5);
    syn_prof_mark_end();
    CHECK_EQUAL(syn_prof_command("last", print, "> "), 0);
    CHECK(strstr(text, ">   Postprocess: 9 us\n>   IPC:         4 us\n"));
    text[0] = 0;
    CHECK_EQUAL(syn_prof_command("first", print, ""), -EINVAL);
    CHECK_EQUAL(syn_prof_command(NULL, print, ""), -EINVAL);
    CHECK_TEXT("Usage: syn prof enable|disable|last\nUsage: syn prof enable|disable|last\n");
}

int main(void) {
    null_is_refused_before_there_is_no_result();
    a_clock_needs_a_rate();
    each_time_rounds_up_by_itself();
    utilisation_rounds_down_and_never_overflows();
    the_counter_may_wrap_in_every_stage();
    disabling_keeps_the_result_and_enabling_clears_it();
    only_a_completed_inference_is_the_last();
    layers_are_timed_once_that_is_enabled();
    ipc_overhead_is_the_round_trips_less_the_work();
    the_arena_has_a_peak_since_boot_and_one_for_the_inference();
    the_summary_goes_to_the_log();
    the_shell_enables_disables_and_shows();
    return 0;
}
