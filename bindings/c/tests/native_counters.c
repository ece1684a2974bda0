/* Page faults against pages that it touches, and callbacks against what they return. */
#include <lateframe.h>
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

/* The code between two readings may fault on a few pages of its own. */
enum { PAGES = 1000, OWN_FAULTS = 20 };

static void *touch_pages(void *unused) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < PAGES; at++) {
        ((volatile char *)pages)[at * page] = 1;
    }
    munmap(pages, PAGES * page);
    return unused;
}

static void touch_on_another_thread(void) {
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, touch_pages, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

static void page_faults(int scope, double expected) {
    lateframe_counters_t *list = NULL;
    CHECK_EQUAL(lateframe_open_counters(&list, scope, " Page-Faults ", NULL, 0), LATEFRAME_OK);
    CHECK_EQUAL(strcmp(lateframe_counters_name(list, 0), "page-faults"), 0);
    CHECK(!lateframe_counters_problem(list, 0));
    lateframe_counts_t before;
    lateframe_counts_t after;
    lateframe_read_counters(list, &before);
    touch_pages(NULL);
    touch_on_another_thread();
    lateframe_read_counters(list, &after);

    lateframe_reading_t faults;
    CHECK_EQUAL(lateframe_counters_between(list, &before, &after, &faults, 1), 1);
    CHECK(faults.quality == LATEFRAME_EXACT && faults.coverage == 1);
    CHECK(faults.value >= expected);
    /* A memory checker takes faults of its own. */
    CHECK(faults.value <= expected + OWN_FAULTS || getenv("UNDER_VALGRIND"));
    lateframe_close_counters(list);
}

static uint64_t read_word(void *word) {
    return __atomic_load_n((uint64_t *)word, __ATOMIC_RELAXED);
}
static uint64_t count_reads(void *reads) {
    return __atomic_add_fetch((uint64_t *)reads, 1, __ATOMIC_RELAXED);
}

static void callbacks(void) {
    uint64_t sent = 100;
    lateframe_callback_t own[3];
    own[0] = lateframe_callback("sent", read_word, &sent);
    own[0].unit = "B";
    own[1] = lateframe_callback("level", read_word, &sent);
    own[1].is_level = true;
    own[2] = lateframe_callback("rate", read_word, &sent);
    own[2].mode = LATEFRAME_NORMALISED;
    lateframe_counters_t *list = NULL;
    CHECK_EQUAL(lateframe_open_counters(&list, LATEFRAME_THIS_THREAD, "frequency.999", own, 3), 0);
    CHECK_EQUAL(lateframe_counters_count(list), 4);
    CHECK_EQUAL(lateframe_counters_sets(list), 0);
    CHECK(lateframe_counters_problem(list, 0));

    lateframe_counts_t before;
    lateframe_counts_t after;
    const uint64_t start_ns = lateframe_now_ns();
    lateframe_read_counters(list, &before);
    sent += 42;
    usleep(10000);
    lateframe_read_counters(list, &after);
    const double most_seconds = (double)(lateframe_now_ns() - start_ns) / 1e9;

    lateframe_reading_t found[LATEFRAME_MAX_COUNTERS];
    CHECK_EQUAL(lateframe_counters_between(list, &before, &after, found, LATEFRAME_MAX_COUNTERS),
                4);
    CHECK(found[0].quality == LATEFRAME_UNAVAILABLE && isnan(found[0].value));
    CHECK(found[1].value == 42 && found[2].value == 142);
    CHECK(found[3].value >= (42 / most_seconds) - 1 && found[3].value <= 4200);
    CHECK_EQUAL(lateframe_counters_between(list, NULL, &after, found, 2), 2);
    CHECK(found[1].value == 142);
    lateframe_sample(list, &before, &after);
    lateframe_close_counters(list);
}

static void sampling(void) {
    uint64_t reads = 0;
    const lateframe_callback_t own = lateframe_callback("reads", count_reads, &reads);
    lateframe_counters_t *list = NULL;
    CHECK_EQUAL(lateframe_open_counters(&list, LATEFRAME_PROCESS, NULL, &own, 1), LATEFRAME_OK);
    CHECK_EQUAL(lateframe_sample_every(list, 1000000), LATEFRAME_OK);
    while (read_word(&reads) < 20) {
        usleep(1000);
    }
    CHECK_EQUAL(lateframe_sample_every(list, 0), LATEFRAME_OK);
    const uint64_t at_stop = reads;
    usleep(5000);
    CHECK_EQUAL(reads, at_stop);
    CHECK_EQUAL(lateframe_sample_every(list, 1000000), LATEFRAME_OK);
    lateframe_close_counters(list);
}

static void counted_stages(void) {
    lateframe_counters_t *list = NULL;
    CHECK_EQUAL(lateframe_open_counters(&list, LATEFRAME_THIS_THREAD, "minor-faults", NULL, 0), 0);
    lateframe_run_t *camera = lateframe_new_run("camera", 0);
    for (int count = 0; count < 3; count++) {
        const lateframe_frame_t frame = lateframe_begin_frame(camera);
        lateframe_counts_t before;
        lateframe_start_counting(list, &before);
        LATEFRAME_STAGE(stage, "touch", frame);
        touch_pages(NULL);
        lateframe_end_counted(stage, list, &before);
        lateframe_finish_frame(frame);
    }
    lateframe_free_run(camera);
    lateframe_close_counters(list);
}

int main(void) {
    touch_on_another_thread();
    page_faults(LATEFRAME_THIS_THREAD, PAGES);
    page_faults(LATEFRAME_PROCESS, 2 * PAGES);
    callbacks();
    sampling();
    counted_stages();
    return 0;
}
