/* Times a milestone beside a span, and an attribute beside an argument, through the shared library.
 * It prints the nanoseconds of each, in that order. */
#include <lateframe.h>
#include <stdio.h>

enum { TURNS = 50, CALLS = 10000, CASES = 4 };

static lateframe_frame_t frame;

static void milestones(void) {
    for (int at = 0; at < CALLS; at++) {
        LATEFRAME_MILESTONE("token", frame);
    }
}

static void spans(void) {
    for (int at = 0; at < CALLS; at++) {
        LATEFRAME_BEGIN("work");
        lateframe_end();
    }
}

static void attributes(void) {
    for (int at = 0; at < CALLS; at++) {
        lateframe_attribute_int(frame, "tokens", at);
    }
}

static void arguments(void) {
    LATEFRAME_SPAN(span, "described");
    for (int at = 0; at < CALLS; at++) {
        lateframe_argument_int(span, "tokens", at);
    }
    lateframe_end_span(span);
}

int main(void) {
    void (*const cases[CASES])(void) = {milestones, spans, attributes, arguments};
    uint64_t totals_ns[CASES] = {0};
    lateframe_run_t *run = lateframe_new_run("chat", 0);
    for (int turn = 0; turn < TURNS; turn++) {
        frame = lateframe_begin_frame(run);
        for (int at = 0; at < CASES; at++) {
            const uint64_t start_ns = lateframe_now_ns();
            cases[at]();
            totals_ns[at] += lateframe_now_ns() - start_ns;
        }
        lateframe_finish_frame(frame);
    }
    for (int at = 0; at < CASES; at++) {
        printf("%f\n", (double)totals_ns[at] / TURNS / CALLS);
    }
    lateframe_free_run(run);
    return 0;
}
