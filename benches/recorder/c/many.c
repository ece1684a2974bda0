/* Many processes or threads that each record little: many forks|processes|threads COUNT.
 * It prints one number as JSON: nanoseconds for a fork, bytes of memory, or frames made. */
#include <lateframe.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FRAMES = 10, STACK_BYTES = 128 << 10, MAX_COUNT = 100000 };

static lateframe_run_t *camera;
static pthread_barrier_t all_live;

static void record_frames(void) {
    for (int count = 0; count < FRAMES; count++) {
        lateframe_frame_t frame = lateframe_begin_frame(camera);
        lateframe_end_span(lateframe_begin_stage_text("work", frame));
        lateframe_finish_frame(frame);
    }
}

static long fork_and_wait_ns(long count) {
    uint64_t start_ns = lateframe_now_ns();
    for (long at = 0; at < count; at++) {
        if (fork() == 0) {
            LATEFRAME_BEGIN("work");
            lateframe_end();
            _exit(0);
        }
        wait(NULL);
    }
    return (long)(lateframe_now_ns() - start_ns) / count;
}

static long kibibytes(pid_t pid, const char *file, const char *field) {
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/%d/%s", (int)pid, file);
    FILE *table = fopen(line, "r");
    long found = 0;
    while (table != NULL && fgets(line, sizeof line, table) != NULL) {
        if (strncmp(line, field, strlen(field)) == 0) {
            found = strtol(line + strlen(field), NULL, 10);
        }
    }
    if (table == NULL || fclose(table) != 0) {
        abort();
    }
    return found;
}

/* Its share of each page that it maps, and its page tables. */
static long bytes_of(pid_t pid) {
    return 1024 * (kibibytes(pid, "smaps_rollup", "Pss:") + kibibytes(pid, "status", "VmPTE:"));
}

static long bytes_in_all(long count) {
    int recorded[2];
    int measured[2];
    char byte = 0;
    pid_t *children = calloc((size_t)count, sizeof *children);
    if (children == NULL || pipe(recorded) != 0 || pipe(measured) != 0) {
        abort();
    }
    for (long at = 0; at < count; at++) {
        children[at] = fork();
        if (children[at] == 0) {
            close(measured[1]);
            record_frames();
            _exit(write(recorded[1], &byte, 1) != 1 || read(measured[0], &byte, 1) != 0);
        }
        if (read(recorded[0], &byte, 1) != 1) {
            abort();
        }
    }
    /* By now the drain has mapped every pool, and has written it. */
    sleep(1);
    long bytes = bytes_of(getpid()) + (lateframe_is_recording() ? bytes_of(getppid()) : 0);
    for (long at = 0; at < count; at++) {
        bytes += bytes_of(children[at]);
    }
    close(measured[1]);
    while (wait(NULL) > 0) {
    }
    free(children);
    return bytes;
}

static void *serve(void *unused) {
    record_frames();
    pthread_barrier_wait(&all_live);
    record_frames();
    return unused;
}

static long frames_of_threads(long count) {
    pthread_attr_t small;
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    pthread_barrier_init(&all_live, NULL, (unsigned)count);
    for (long at = 0; at < count; at++) {
        if (threads == NULL || pthread_create(&threads[at], &small, serve, NULL) != 0) {
            abort();
        }
    }
    for (long at = 0; at < count; at++) {
        pthread_join(threads[at], NULL);
    }
    free(threads);
    return count * 2 * FRAMES;
}

int main(int count, char **words) {
    long times = count == 3 ? strtol(words[2], NULL, 10) : 0;
    if (times < 1 || times > MAX_COUNT) {
        return 2;
    }
    camera = lateframe_new_run("camera", 0);
    long (*job)(long) = frames_of_threads;
    if (strcmp(words[1], "forks") == 0) {
        job = fork_and_wait_ns;
    } else if (strcmp(words[1], "processes") == 0) {
        job = bytes_in_all;
    }
    printf("%ld\n", job(times));
    return 0;
}
