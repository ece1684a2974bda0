// A paced pipeline of three stages. Its arguments are the frames a second, the seconds, and one in
// how many frames is late. It prints each late frame's id and end, and then its own CPU time.
#include <inttypes.h>
#include <lateframe.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { DEADLINE_NS = 20000000, LATE_US = 25000, STAGE_NS = 5000, IDLE_SECONDS = 2 };
static const uint64_t SECOND_NS = 1000000000;

static uint64_t read_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return ((uint64_t)time.tv_sec * SECOND_NS) + (uint64_t)time.tv_nsec;
}

static void work(void) {
    for (uint64_t end = read_ns(CLOCK_MONOTONIC) + STAGE_NS; read_ns(CLOCK_MONOTONIC) < end;) {
    }
}

int main(int count, char **arguments) {
    if (count != 4) {
        return 2;
    }
    uint64_t rate = strtoull(arguments[1], NULL, 10);
    uint64_t frames = rate * strtoull(arguments[2], NULL, 10);
    uint64_t late_every = strtoull(arguments[3], NULL, 10);
    if (rate == 0 || late_every == 0) {
        return 2;
    }
    lateframe_run_t *run = lateframe_new_run("camera", DEADLINE_NS);
    uint64_t start_ns = read_ns(CLOCK_MONOTONIC);
    for (uint64_t id = 0; id < frames; id++) {
        uint64_t due_ns = start_ns + (id * SECOND_NS / rate);
        struct timespec due = {(time_t)(due_ns / SECOND_NS), (long)(due_ns % SECOND_NS)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        int is_late = id % late_every == late_every - 1;

        lateframe_frame_t frame = lateframe_begin_frame(run);
        LATEFRAME_STAGE(prepare, "prepare", frame);
        work();
        lateframe_end_span(prepare);
        LATEFRAME_STAGE(infer, "infer", frame);
        work();
        if (is_late) {
            usleep(LATE_US);
        }
        lateframe_end_span(infer);
        LATEFRAME_STAGE(track, "track", frame);
        work();
        lateframe_end_span(track);
        lateframe_finish_frame(frame);

        if (is_late) {
            printf("late %" PRIu64 " %" PRIu64 "\n", id, read_ns(CLOCK_MONOTONIC));
            (void)fflush(stdout);
        }
    }
    printf("cpu %" PRIu64 "\n", read_ns(CLOCK_PROCESS_CPUTIME_ID));
    (void)fflush(stdout);
    // The last scrape comes now.
    sleep(IDLE_SECONDS);
    return 0;
}
