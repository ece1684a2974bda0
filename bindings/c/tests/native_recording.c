/* Starts recordings of its own, and leaves first.lft, snapshot.lft and unfinished.lft. */
#include <lateframe.h>

#include "check.h"

static void spans(int count) {
    for (int at = 0; at < count; at++) {
        LATEFRAME_SPAN(span, "work");
        lateframe_end_span(span);
    }
}

static void refusals(void) {
    CHECK_EQUAL(lateframe_snapshot("snapshot.lft"), LATEFRAME_NOT_RECORDING);
    CHECK_EQUAL(lateframe_start("missing/trace.lft", NULL), LATEFRAME_SYSTEM_ERROR);
    CHECK(strstr(lateframe_last_error(), "missing/trace.lft"));
    lateframe_options_t options = lateframe_options();
    options.pool_size = 1;
    CHECK_EQUAL(lateframe_start("refused.lft", &options), LATEFRAME_BAD_ARGUMENT);
    options = lateframe_options();
    options.max_size = 1;
    CHECK_EQUAL(lateframe_start("refused.lft", &options), LATEFRAME_BAD_ARGUMENT);
    options.max_size = options.size = 0;
    CHECK_EQUAL(lateframe_start("refused.lft", &options), LATEFRAME_BAD_ARGUMENT);
}

int main(void) {
    refusals();
    spans(1);

    lateframe_options_t options = lateframe_options();
    options.paused = true;
    CHECK_EQUAL(lateframe_start("first.lft", &options), LATEFRAME_OK);
    CHECK_EQUAL(lateframe_start("refused.lft", NULL), LATEFRAME_ALREADY_RECORDING);
    CHECK(!lateframe_is_recording());
    spans(2);
    lateframe_resume();
    CHECK(lateframe_is_recording());
    spans(4);
    CHECK_EQUAL(lateframe_snapshot("snapshot.lft"), LATEFRAME_OK);
    CHECK_EQUAL(lateframe_snapshot("missing/snapshot.lft"), LATEFRAME_SYSTEM_ERROR);
    spans(8);
    lateframe_pause();
    spans(16);
    CHECK_EQUAL(lateframe_finish(), LATEFRAME_OK);
    CHECK_EQUAL(lateframe_finish(), LATEFRAME_NOT_RECORDING);

    options = lateframe_options();
    options.ring = true;
    options.pool_size = (uint64_t)256 << 10;
    CHECK_EQUAL(lateframe_start("unfinished.lft", &options), LATEFRAME_OK);
    spans(100000);
    return 0;
}
