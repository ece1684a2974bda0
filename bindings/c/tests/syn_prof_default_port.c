/* syn_prof.h as a host has it: five inferences of two layers, and one that fails. */
#include <synaptic/syn_prof.h>
#include <time.h>

#include "check.h"

static void work(long microseconds) {
    struct timespec length = {0, microseconds * 1000};
    nanosleep(&length, NULL);
}

static void infer(void) {
    syn_prof_mark_start();
    work(200);
    syn_prof_mark_preprocess_done();
    for (uint32_t layer = 0; layer < 2; layer++) {
        syn_prof_mark_layer_start(layer);
        work(500);
        syn_prof_mark_layer_done();
    }
    syn_prof_mark_ipc_start();
    work(300);
    syn_prof_mark_ipc_done(100);
    syn_prof_mark_npu_done();
    work(100);
    syn_prof_mark_end();
}

int main(void) {
    syn_prof_result_t result;
    uint32_t value = 0;
    syn_prof_print_summary();
    infer(); /* It starts disabled. */
    CHECK_EQUAL(syn_prof_get_last(&result), -ENOENT);

    CHECK_EQUAL(syn_prof_command("enable", NULL, NULL), 0);
    syn_prof_enable_layer_trace();
    syn_prof_mark_start();
    for (int count = 0; count < 5; count++) {
        infer();
    }
    CHECK_EQUAL(syn_prof_disable(), 0);
    CHECK_EQUAL(syn_prof_frame_id(), 5);

    CHECK_EQUAL(syn_prof_get_last(&result), 0);
    CHECK(result.preprocess_us >= 200 && result.npu_us >= 1300 && result.postprocess_us >= 100);
    uint32_t sum = result.preprocess_us + result.npu_us + result.postprocess_us;
    CHECK(result.total_us <= sum && sum <= result.total_us + 2);
    CHECK_EQUAL(result.npu_utilization_pct, result.npu_us * 100LL / result.total_us);
    CHECK(result.ipc_overhead_us >= 200 && result.ipc_overhead_us < result.npu_us);
    CHECK_EQUAL(syn_prof_get_layer_time(1, &value), 0);
    CHECK(value >= 500 && value < result.npu_us);
    CHECK_EQUAL(result.mem_peak_bytes, 0);
    CHECK_EQUAL(syn_prof_get_inference_peak(&value), -ENOENT);
    syn_prof_print_summary();
    return 0;
}
