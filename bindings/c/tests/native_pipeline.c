/* Records one of everything, for a report to be checked against. It checks what it can itself. */
#include <lateframe.h>
#include <pthread.h>

#include "check.h"

enum { FRAMES = 6, THREADS = 4, SPANS_A_THREAD = 1000, MS = 1000000 };

static void *race_to_use_a_name(void *unused) {
    lateframe_set_thread_name("worker");
    for (int count = 0; count < SPANS_A_THREAD; count++) {
        LATEFRAME_BEGIN("raced");
        lateframe_end();
    }
    return unused;
}

static void spans(void) {
    static lateframe_name_t kept = LATEFRAME_NAME("kept");
    char text[16] = "temporary";
    const lateframe_span_t outer = lateframe_begin_span_text(text);
    strcpy(text, "reused");
    lateframe_begin_text(text);
    lateframe_end();
    const lateframe_span_t crossing = lateframe_begin_span(&kept);
    lateframe_end_span(outer);
    lateframe_end_span(crossing);

    LATEFRAME_SPAN(span, "arguments");
    CHECK_EQUAL(lateframe_is_recorded(span), lateframe_is_recording());
    lateframe_argument_int(span, "int", -3);
    lateframe_argument_uint(span, "uint", UINT64_MAX);
    lateframe_argument_double(span, "double", 0.5);
    lateframe_argument_bool(span, "bool", true);
    lateframe_argument_string(span, "string", "edge");
    lateframe_end_span(span);

    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) {
        CHECK_EQUAL(pthread_create(&threads[at], NULL, race_to_use_a_name, NULL), 0);
    }
    for (int at = 0; at < THREADS; at++) {
        CHECK_EQUAL(pthread_join(threads[at], NULL), 0);
    }
}

static void instants(void) {
    int evaluated = 0;
    for (int depth = 1; depth <= 3; depth++) {
        LATEFRAME_MARKER("tick");
        LATEFRAME_COUNTER_INT("depth", (evaluated++, depth));
        LATEFRAME_COUNTER_DOUBLE("score", depth / 4.0);
    }
    CHECK_EQUAL(evaluated, lateframe_is_recording() ? 3 : 0);
    lateframe_marker_text("tick");
    lateframe_counter_int_text("depth", -2);
    lateframe_counter_double_text("score", 1.0);
}

static void kernels(lateframe_frame_t frame) {
    lateframe_track_t *npu = lateframe_new_track("npu", "queue 0");
    const uint64_t now_ns = lateframe_now_ns();
    lateframe_kernel_t kernel = lateframe_kernel("bare", now_ns - 3000, now_ns - 2000);
    lateframe_record_kernel(npu, &kernel);

    /* As a program would pass it that was built with a later header. */
    struct {
        lateframe_kernel_t known;
        uint64_t added;
    } newer = {lateframe_kernel("routed", now_ns - 2000, now_ns), 1};
    newer.known.size = sizeof newer;
    newer.known.frame = frame;
    newer.known.bytes = 27648;
    newer.known.request_id = 77;
    newer.known.input_index = 0;
    newer.known.output_slot = 2;
    newer.known.phase = "run";
    newer.known.stage = "detect";
    newer.known.in_segment = "ddr";
    newer.known.out_segment = "sram";
    lateframe_record_kernel(npu, &newer.known);
    lateframe_free_track(npu);
}

static void frames(void) {
    static lateframe_name_t batch = LATEFRAME_NAME("batch");
    lateframe_run_t *camera = lateframe_new_run("camera", (uint64_t)20000 * MS);
    lateframe_finish_frame(lateframe_begin_frame(camera));
    lateframe_end_warmup(camera);

    lateframe_frame_t all[FRAMES];
    for (int at = 0; at < FRAMES; at++) {
        all[at] = lateframe_begin_frame_at(camera, at == 0 ? lateframe_now_ns() - MS : 0);
        CHECK_EQUAL(all[at].id, at + 1);
        LATEFRAME_STAGE(stage, "preprocess", all[at]);
        lateframe_end_span(stage);
        lateframe_ready_for(all[at], "batch", "input queue");
    }
    lateframe_end_span(lateframe_begin_batch(&batch, all, 4));
    lateframe_end_span(lateframe_begin_batch_text("batch", all + 4, 2));
    kernels(all[0]);

    lateframe_run_t *joined = lateframe_join_run("camera");
    lateframe_end_span(lateframe_begin_stage_text("joined", lateframe_frame(joined, 2)));
    lateframe_free_run(joined);
    lateframe_free_run(camera);
    lateframe_discard_frame(all[FRAMES - 1], "queue full");
    for (int at = 0; at < FRAMES - 1; at++) {
        lateframe_finish_frame(all[at]);
    }

    lateframe_run_t *sensor = lateframe_new_run("sensor", (uint64_t)40 * MS);
    const lateframe_frame_t late = lateframe_frame(sensor, 412);
    lateframe_begin_own_frame(late, lateframe_now_ns() - ((uint64_t)50 * MS));
    lateframe_finish_frame(late);
    lateframe_free_run(sensor);
}

int main(void) {
    CHECK_EQUAL(sizeof(lateframe_frame_t), 16);
    spans();
    instants();
    frames();
    return 0;
}
