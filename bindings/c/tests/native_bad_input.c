/* NULLs, zeros, text that is not UTF-8, and ends that match nothing. */
#include <lateframe.h>

#include "check.h"

#define CHECK_REFUSED(call, words)             \
    CHECK_EQUAL(call, LATEFRAME_BAD_ARGUMENT); \
    CHECK(strstr(lateframe_last_error(), words))

static uint64_t read_one(void *context) { return context == NULL; }

static void names(void) {
    static lateframe_name_t no_text = LATEFRAME_NAME(NULL);
    lateframe_set_thread_name(NULL);
    lateframe_set_thread_name("\xff");
    for (int round = 0; round < 2; round++) {
        lateframe_end_span(lateframe_begin_span(NULL));
        lateframe_end_span(lateframe_begin_span(&no_text));
        lateframe_end_span(lateframe_begin_span_text(NULL));
        LATEFRAME_SPAN(span, "caf\xe9");
        lateframe_argument_string(span, NULL, NULL);
        lateframe_argument_string(span, "\xc3", "\x80\x80");
        lateframe_end_span(span);
        lateframe_end_span(span);
        lateframe_argument_int(span, "after its end", 1);
    }
    static char long_text[100000];
    memset(long_text, 0xff, sizeof long_text - 1);
    lateframe_marker_text(long_text);
    lateframe_marker(NULL);
    lateframe_counter_int(NULL, 1);

    const lateframe_span_t none = {0};
    lateframe_argument_bool(none, "nowhere", true);
    lateframe_end_span(none);
    lateframe_end();
}

static void frames_and_kernels(void) {
    const lateframe_frame_t none = lateframe_begin_frame(NULL);
    CHECK_EQUAL(none.run | lateframe_begin_frame_at(NULL, 1).run | lateframe_frame(NULL, 1).run, 0);
    lateframe_begin_own_frame(none, 0);
    lateframe_ready_for(none, NULL, NULL);
    lateframe_end_span(lateframe_begin_stage_text("plain", none));
    lateframe_end_span(lateframe_begin_batch_text("plain", NULL, 3));
    lateframe_set_milestone_deadlines(NULL, NULL, 1, 1);
    lateframe_milestone(none, NULL);
    lateframe_milestone_text(none, NULL);
    lateframe_attribute_string(none, NULL, NULL);
    lateframe_set_deadline(none, 1);
    lateframe_cancel_frame(none);
    lateframe_discard_frame(none, NULL);
    lateframe_finish_frame(none);
    lateframe_end_warmup(NULL);
    lateframe_free_run(NULL);
    lateframe_free_run(lateframe_join_run(NULL));

    lateframe_track_t *track = lateframe_new_track(NULL, NULL);
    lateframe_kernel_t kernel = lateframe_kernel("refused", 1, 2);
    lateframe_record_kernel(NULL, &kernel);
    lateframe_record_kernel(track, NULL);
    kernel.size = 0;
    lateframe_record_kernel(track, &kernel);
    lateframe_free_track(track);
    lateframe_free_track(NULL);
}

static void counters(void) {
    lateframe_counters_t *list = NULL;
    CHECK_REFUSED(lateframe_open_counters(NULL, LATEFRAME_PROCESS, "cycles", NULL, 0), "no place");
    CHECK_REFUSED(lateframe_open_counters(&list, LATEFRAME_PROCESS, "cylces", NULL, 0), "cylces");
    CHECK_REFUSED(lateframe_open_counters(&list, 7, "cycles", NULL, 0), "scope");
    CHECK_REFUSED(lateframe_open_counters(&list, LATEFRAME_PROCESS, NULL, NULL, 1), "callback");
    lateframe_callback_t own = lateframe_callback("own", NULL, NULL);
    CHECK_REFUSED(lateframe_open_counters(&list, LATEFRAME_PROCESS, NULL, &own, 1), "function");
    own.read = read_one;
    own.mode = 9;
    CHECK_REFUSED(lateframe_open_counters(&list, LATEFRAME_PROCESS, NULL, &own, 1), "mode");
    CHECK_REFUSED(lateframe_sample_every(NULL, 1000000), "NULL");
    CHECK(list == NULL);

    lateframe_counts_t counts;
    lateframe_reading_t reading;
    CHECK_EQUAL(lateframe_counters_count(NULL) + lateframe_counters_sets(NULL), 0);
    CHECK(!lateframe_counters_name(NULL, 0) && !lateframe_counters_problem(NULL, 0));
    lateframe_read_counters(NULL, &counts);
    CHECK_EQUAL(lateframe_counters_between(NULL, NULL, &counts, &reading, 1), 0);
    lateframe_sample(NULL, NULL, NULL);
    lateframe_start_counting(NULL, NULL);
    lateframe_end_counted(lateframe_begin_span_text("plain"), NULL, NULL);
    lateframe_close_counters(NULL);

    own.mode = LATEFRAME_RAW;
    CHECK_EQUAL(lateframe_open_counters(&list, LATEFRAME_PROCESS, NULL, &own, 1), LATEFRAME_OK);
    CHECK(!lateframe_counters_name(list, 1));
    lateframe_read_counters(list, NULL);
    CHECK_EQUAL(lateframe_counters_between(list, NULL, &counts, NULL, 1), 0);
    CHECK_EQUAL(lateframe_counters_between(list, NULL, &counts, &reading, 0), 0);
    CHECK_EQUAL(lateframe_counters_between(list, NULL, &counts, &reading, 1), 1);
    CHECK_EQUAL(reading.quality, LATEFRAME_UNAVAILABLE);
    CHECK_REFUSED(lateframe_sample_every(list, 1), "period");
    lateframe_close_counters(list);
}

int main(void) {
    CHECK_EQUAL(strlen(lateframe_last_error()), 0);
    CHECK_REFUSED(lateframe_start(NULL, NULL), "path");
    CHECK_REFUSED(lateframe_snapshot(""), "path");
    CHECK_EQUAL(lateframe_finish(), LATEFRAME_NOT_RECORDING);
    if (lateframe_is_recording()) {
        CHECK_EQUAL(lateframe_start("second.lft", NULL), LATEFRAME_ALREADY_RECORDING);
    }
    names();
    frames_and_kernels();
    counters();
    return 0;
}
