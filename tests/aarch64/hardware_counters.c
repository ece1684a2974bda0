/* Counts loops of known length on the PMU. QEMU's has cycles and instructions, and 6 counters. */
#include <lateframe.h>
#include <math.h>

#include "check.h"

enum {
    INSTRUCTIONS = 2000000,
    /* Long enough for the kernel, which rotates at each tick, to give every set many turns. */
    ROTATED_INSTRUCTIONS = 400000000,
    ROTATED_EVENTS = 14
};

static void execute(long instructions) {
    long turns = instructions / 2;
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc", "memory");
}

static lateframe_counters_t *open_list(const char *names) {
    lateframe_counters_t *list = NULL;
    CHECK_EQUAL(lateframe_open_counters(&list, LATEFRAME_THIS_THREAD, names, NULL, 0), 0);
    return list;
}

static void count(const lateframe_counters_t *list, long instructions, lateframe_reading_t *found) {
    lateframe_counts_t before;
    lateframe_counts_t after;
    lateframe_read_counters(list, &before);
    execute(instructions);
    lateframe_read_counters(list, &after);
    const size_t all = lateframe_counters_between(list, &before, &after, found, ROTATED_EVENTS + 1);
    for (size_t at = 0; at < all; at++) {
        printf("%s in a loop of %ld: %.0f, coverage %.3f\n", lateframe_counters_name(list, at),
               instructions, found[at].value, found[at].coverage);
    }
}

static bool is_near(double found, double truth, double share) {
    return fabs(found - truth) <= truth * share;
}

static void one_set(void) {
    /* Event 8 is INST_RETIRED. */
    lateframe_counters_t *list = open_list("instructions, r8, cycles, L1-dcache-load-misses");
    CHECK_EQUAL(lateframe_counters_sets(list), 1);
    lateframe_reading_t found[ROTATED_EVENTS + 1];
    count(list, INSTRUCTIONS, found);
    CHECK(found[0].quality == LATEFRAME_EXACT && is_near(found[0].value, INSTRUCTIONS, 0.01));
    CHECK(found[1].quality == LATEFRAME_EXACT && is_near(found[1].value, INSTRUCTIONS, 0.01));
    CHECK(found[2].quality == LATEFRAME_EXACT && found[2].value >= INSTRUCTIONS);
    CHECK(found[3].quality == LATEFRAME_UNAVAILABLE);
    CHECK(strstr(lateframe_counters_problem(list, 3), "no such event"));

    for (int round = 0; round < 5; round++) {
        lateframe_counts_t before;
        lateframe_start_counting(list, &before);
        LATEFRAME_SPAN(span, "loop");
        execute(INSTRUCTIONS);
        lateframe_end_counted(span, list, &before);
    }
    lateframe_close_counters(list);
}

static void rotating_sets(void) {
    /* The driver takes the low 16 bits of a code, so each of these counts instructions. */
    lateframe_counters_t *list =
        open_list("r10008,r20008,r30008,r40008,r50008,r60008,r70008,"
                  "r80008,r90008,ra0008,rb0008,rc0008,rd0008,re0008,task-clock");
    CHECK_EQUAL(lateframe_counters_sets(list), 3);
    lateframe_reading_t found[ROTATED_EVENTS + 1];
    count(list, ROTATED_INSTRUCTIONS, found);
    for (int at = 0; at < ROTATED_EVENTS; at++) {
        CHECK_EQUAL(found[at].quality, LATEFRAME_SCALED);
        CHECK(is_near(found[at].coverage, 1.0 / 3, 0.2));
        CHECK(is_near(found[at].value, ROTATED_INSTRUCTIONS, 0.02));
    }
    CHECK_EQUAL(found[ROTATED_EVENTS].quality, LATEFRAME_EXACT);
    lateframe_close_counters(list);
}

/* For `lateframe record --counters` to count. */
static void stages(void) {
    lateframe_run_t *run = lateframe_new_run("loops", 0);
    for (int round = 0; round < 5; round++) {
        const lateframe_frame_t frame = lateframe_begin_frame(run);
        LATEFRAME_STAGE(stage, "loop", frame);
        execute(INSTRUCTIONS);
        lateframe_end_span(stage);
        lateframe_finish_frame(frame);
    }
    lateframe_free_run(run);
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "stages") == 0) {
        stages();
    } else {
        one_set();
        rotating_sets();
    }
    return 0;
}
