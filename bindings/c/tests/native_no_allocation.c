/* Takes the place of glibc's allocator, to see that no recording call uses it. */
#include <lateframe.h>

#include "check.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, misc-use-internal-linkage) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier, misc-use-internal-linkage) */

static __thread volatile int allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }

int main(void) {
    allocations = 0;
    lateframe_run_t *run = lateframe_new_run("camera", 0);
    lateframe_track_t *track = lateframe_new_track("npu", "queue");
    lateframe_counters_t *list = NULL;
    lateframe_open_counters(&list, LATEFRAME_THIS_THREAD, "page-faults, memory, cycles", NULL, 0);
    CHECK(list && allocations > 0);

    allocations = 0;
    lateframe_set_thread_name("main");
    for (int count = 0; count < 1000; count++) {
        const lateframe_frame_t frame = lateframe_begin_frame(run);
        lateframe_ready_for(frame, "stage", "queue");
        lateframe_counts_t before;
        lateframe_start_counting(list, &before);
        LATEFRAME_STAGE(stage, "stage", frame);
        lateframe_argument_string(stage, "key", "caf\xe9");
        LATEFRAME_BEGIN("literal");
        lateframe_end();
        lateframe_end_span(lateframe_begin_batch_text("batch", &frame, 1));
        LATEFRAME_MARKER("marker");
        LATEFRAME_COUNTER_INT("counter", count);
        lateframe_kernel_t kernel = lateframe_kernel("kernel", 1, 2);
        kernel.phase = "run";
        lateframe_record_kernel(track, &kernel);
        lateframe_end_counted(stage, list, &before);
        lateframe_sample(list, &before, &before);
        LATEFRAME_MILESTONE("token", frame);
        lateframe_attribute_string(frame, "key", "caf\xe9");
        lateframe_finish_frame(frame);
    }
    CHECK_EQUAL(allocations, 0);
    lateframe_close_counters(list);
    lateframe_free_track(track);
    lateframe_free_run(run);
    return 0;
}
