/* lateframe's recorder for programs on a host. docs/c.md is its manual.
 *
 *     lateframe_run_t *camera = lateframe_new_run("camera", 33000000);
 *
 *     lateframe_frame_t frame = lateframe_begin_frame(camera);
 *     LATEFRAME_STAGE(stage, "preprocess", frame);
 *     LATEFRAME_BEGIN("resize");
 *     lateframe_end();
 *     lateframe_end_span(stage);
 *     lateframe_finish_frame(frame);
 *
 * Nothing is recorded until a recording is on. Any pointer may be NULL, and text is copied. Only
 * the calls that say so allocate or wait; the others may be made in a signal handler too, unless
 * they are for a run that a profiler of lateframe/latency.h follows.
 *
 * With LATEFRAME_OFF defined, no library is needed: every call does nothing, and the clock is 0.
 */
#ifndef LATEFRAME_H
#define LATEFRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(LATEFRAME_OFF)
#define LATEFRAME_API_ static inline
#elif defined(__has_attribute)
#if __has_attribute(noplt)
/* This spares each call a jump, and the first a look-up inside the span that it begins. */
#define LATEFRAME_API_ __attribute__((noplt))
#endif
#endif
#ifndef LATEFRAME_API_
#define LATEFRAME_API_
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors. A function that returns an int gives one of these. ---- */

enum {
    LATEFRAME_OK = 0,
    LATEFRAME_BAD_ARGUMENT = -1,
    LATEFRAME_ALREADY_RECORDING = -2,
    LATEFRAME_NOT_RECORDING = -3,
    LATEFRAME_SYSTEM_ERROR = -4, /* Such as a folder that is missing, or a full disk. */
    LATEFRAME_INTERNAL_ERROR = -5
};

/* What last went wrong on this thread, or "". It stays valid until the thread's next error. */
LATEFRAME_API_ const char *lateframe_last_error(void);

/* ---- Recordings. `lateframe record` and LATEFRAME_OUTPUT need none of this. ---- */

/* Start from lateframe_options(). */
typedef struct {
    size_t size;        /* Of this struct, which lets it grow. */
    bool ring;          /* Keep only the newest events, until a snapshot or the end. */
    bool paused;        /* Record nothing until lateframe_resume. */
    uint64_t pool_size; /* The most memory that each process takes, or 0 for 16 MiB. */
    uint64_t max_size;  /* The most bytes in the file, or 0 for no limit. */
} lateframe_options_t;

static inline lateframe_options_t lateframe_options(void) {
    lateframe_options_t options = {sizeof(lateframe_options_t), false, false, 0, 0};
    return options;
}

/* These three allocate and wait. A recording that is not finished ends when the process exits. */
LATEFRAME_API_ int lateframe_start(const char *path, const lateframe_options_t *options);
LATEFRAME_API_ int lateframe_finish(void);
/* Saves what the recording holds as a finished trace, however it was started. It goes on. */
LATEFRAME_API_ int lateframe_snapshot(const char *path);

/* Spans that are open during a pause still get their ends. */
LATEFRAME_API_ void lateframe_pause(void);
LATEFRAME_API_ void lateframe_resume(void);
/* Whether a recording is on, and not paused. */
LATEFRAME_API_ bool lateframe_is_recording(void);

/* CLOCK_MONOTONIC, on which sensor and kernel times are given. */
LATEFRAME_API_ uint64_t lateframe_now_ns(void);
/* Names the calling thread's track, with up to 63 bytes. Call it once, early. */
LATEFRAME_API_ void lateframe_set_thread_name(const char *name);

/* ---- Names ---- */

/* A name that is looked up only once. Its text must stay, unchanged, for as long as it is used.
 * Threads may share it. Each function that takes one has a twin that ends in _text, for text that
 * comes and goes, which is hashed at every call. */
typedef struct {
    const char *text;
    uint64_t private_[7] __attribute__((aligned(8)));
} lateframe_name_t;

/* Its initialiser: static lateframe_name_t resize = LATEFRAME_NAME("resize"); */
#define LATEFRAME_NAME(text) {(text), {0}}

/* ---- Runs and frames ---- */

/* One running pipeline: a named series of frames. Threads and forked children may share it. */
typedef struct lateframe_run lateframe_run_t;

/* A plain value: copy it to wherever the frame goes, other processes included. With `run` 0 it is
 * no frame, and its stages are plain spans. */
typedef struct {
    uint64_t run;
    uint64_t id;
} lateframe_frame_t;

/* These four allocate. A frame that takes longer than the deadline is late; 0 is no deadline. */
LATEFRAME_API_ lateframe_run_t *lateframe_new_run(const char *name, uint64_t deadline_ns);
/* Stands for the newest run of this name that another process or library has started. */
LATEFRAME_API_ lateframe_run_t *lateframe_join_run(const char *name);
/* Gives a milestone deadlines: from the frame's begin to the first, and from each to the next. A
 * frame that misses either is late; 0 is no deadline. Call it before the run is used or shared. */
LATEFRAME_API_ void lateframe_set_milestone_deadlines(lateframe_run_t *run, const char *name,
                                                      uint64_t first_ns, uint64_t gap_ns);
/* Its frames stay valid. */
LATEFRAME_API_ void lateframe_free_run(lateframe_run_t *run);
/* Marks the frames begun so far as warm-up, which reports show apart. */
LATEFRAME_API_ void lateframe_end_warmup(const lateframe_run_t *run);

/* Each begins the run's next frame: now, or at a past time unless that is 0. Ids count from 0. */
LATEFRAME_API_ lateframe_frame_t lateframe_begin_frame(const lateframe_run_t *run);
LATEFRAME_API_ lateframe_frame_t lateframe_begin_frame_at(const lateframe_run_t *run,
                                                          uint64_t sensor_ns);
/* The frame with an id of your own. It is not begun by this. */
LATEFRAME_API_ lateframe_frame_t lateframe_frame(const lateframe_run_t *run, uint64_t id);
/* Begins such a frame at a past time, or with 0 now. */
LATEFRAME_API_ void lateframe_begin_own_frame(lateframe_frame_t frame, uint64_t sensor_ns);

/* The frame is now ready for that stage, and waits on `resource` until the stage begins. */
LATEFRAME_API_ void lateframe_ready_for(lateframe_frame_t frame, const char *stage,
                                        const char *resource);
/* It has reached a point such as a token, as it may many times. */
LATEFRAME_API_ void lateframe_milestone(lateframe_frame_t frame, lateframe_name_t *name);
LATEFRAME_API_ void lateframe_milestone_text(lateframe_frame_t frame, const char *name);
/* Gives it a deadline of its own, from its begin, in place of its run's. With 0 it has none. */
LATEFRAME_API_ void lateframe_set_deadline(lateframe_frame_t frame, uint64_t deadline_ns);

/* Each describes the frame, at any time before its end. The last value of each key stands. */
LATEFRAME_API_ void lateframe_attribute_int(lateframe_frame_t frame, const char *key,
                                            int64_t value);
LATEFRAME_API_ void lateframe_attribute_uint(lateframe_frame_t frame, const char *key,
                                             uint64_t value);
LATEFRAME_API_ void lateframe_attribute_double(lateframe_frame_t frame, const char *key,
                                               double value);
LATEFRAME_API_ void lateframe_attribute_bool(lateframe_frame_t frame, const char *key, bool value);
LATEFRAME_API_ void lateframe_attribute_string(lateframe_frame_t frame, const char *key,
                                               const char *value);

LATEFRAME_API_ void lateframe_finish_frame(lateframe_frame_t frame);
/* Ends it as dropped: it will have no result. */
LATEFRAME_API_ void lateframe_discard_frame(lateframe_frame_t frame, const char *reason);
/* Ends it as given up by whoever asked for it. Within its deadlines that is no miss. */
LATEFRAME_API_ void lateframe_cancel_frame(lateframe_frame_t frame);

/* ---- Spans and stages. Each ends on the thread that began it. ---- */

/* lateframe_end ends the innermost span that one of these two began. */
LATEFRAME_API_ void lateframe_begin(lateframe_name_t *name);
LATEFRAME_API_ void lateframe_begin_text(const char *name);
LATEFRAME_API_ void lateframe_end(void);

/* An open span. These may end in any order. Ending one that is all zeros does nothing. */
typedef struct {
    uint32_t private_;
} lateframe_span_t;

LATEFRAME_API_ lateframe_span_t lateframe_begin_span(lateframe_name_t *name);
LATEFRAME_API_ lateframe_span_t lateframe_begin_span_text(const char *name);
/* A span that works on a frame. What nests inside belongs to that frame. */
LATEFRAME_API_ lateframe_span_t lateframe_begin_stage(lateframe_name_t *name,
                                                      lateframe_frame_t frame);
LATEFRAME_API_ lateframe_span_t lateframe_begin_stage_text(const char *name,
                                                           lateframe_frame_t frame);
/* One span that works on several frames. */
LATEFRAME_API_ lateframe_span_t lateframe_begin_batch(lateframe_name_t *name,
                                                      const lateframe_frame_t *frames,
                                                      size_t count);
LATEFRAME_API_ lateframe_span_t lateframe_begin_batch_text(const char *name,
                                                           const lateframe_frame_t *frames,
                                                           size_t count);
LATEFRAME_API_ void lateframe_end_span(lateframe_span_t span);

/* Whether a recording was on when it began. Use it to skip working out an argument. */
static inline bool lateframe_is_recorded(lateframe_span_t span) { return span.private_ != 0; }

/* Each attaches a value to an open span. Of text, 224 bytes are kept. */
LATEFRAME_API_ void lateframe_argument_int(lateframe_span_t span, const char *key, int64_t value);
LATEFRAME_API_ void lateframe_argument_uint(lateframe_span_t span, const char *key, uint64_t value);
LATEFRAME_API_ void lateframe_argument_double(lateframe_span_t span, const char *key, double value);
LATEFRAME_API_ void lateframe_argument_bool(lateframe_span_t span, const char *key, bool value);
LATEFRAME_API_ void lateframe_argument_string(lateframe_span_t span, const char *key,
                                              const char *value);

/* ---- Markers, and values of your own over time ---- */

LATEFRAME_API_ void lateframe_marker(lateframe_name_t *name);
LATEFRAME_API_ void lateframe_marker_text(const char *name);
LATEFRAME_API_ void lateframe_counter_int(lateframe_name_t *name, int64_t value);
LATEFRAME_API_ void lateframe_counter_int_text(const char *name, int64_t value);
LATEFRAME_API_ void lateframe_counter_double(lateframe_name_t *name, double value);
LATEFRAME_API_ void lateframe_counter_double_text(const char *name, double value);

/* ---- The same, each with a name of its own place in the source ---- */

#define LATEFRAME_WITH_NAME_(literal, call)                                   \
    do {                                                                      \
        static lateframe_name_t lateframe_name_ = LATEFRAME_NAME("" literal); \
        call;                                                                 \
    } while (0)
#define LATEFRAME_BEGIN(literal) LATEFRAME_WITH_NAME_(literal, lateframe_begin(&lateframe_name_))
#define LATEFRAME_MILESTONE(literal, frame) \
    LATEFRAME_WITH_NAME_(literal, lateframe_milestone(frame, &lateframe_name_))
#define LATEFRAME_MARKER(literal) LATEFRAME_WITH_NAME_(literal, lateframe_marker(&lateframe_name_))
/* These two work out their value only while recording. */
#define LATEFRAME_COUNTER_INT(literal, value) LATEFRAME_COUNTER_(int, literal, value)
#define LATEFRAME_COUNTER_DOUBLE(literal, value) LATEFRAME_COUNTER_(double, literal, value)
#define LATEFRAME_COUNTER_(type, literal, value)                                          \
    LATEFRAME_WITH_NAME_(literal, lateframe_is_recording()                                \
                                      ? lateframe_counter_##type(&lateframe_name_, value) \
                                      : (void)0)

/* These two declare the variable `span`, for lateframe_end_span. */
#define LATEFRAME_SPAN(span, literal)                                              \
    static lateframe_name_t lateframe_name_of_##span = LATEFRAME_NAME("" literal); \
    const lateframe_span_t span = lateframe_begin_span(&lateframe_name_of_##span)
#define LATEFRAME_STAGE(span, literal, frame)                                      \
    static lateframe_name_t lateframe_name_of_##span = LATEFRAME_NAME("" literal); \
    const lateframe_span_t span = lateframe_begin_stage(&lateframe_name_of_##span, frame)

/* ---- Kernels: work on an accelerator, whose times are known only afterwards ---- */

/* A queue of a processor. Any thread may record its kernels, in any order, and they may overlap. */
typedef struct lateframe_track lateframe_track_t;

/* These two allocate. Equal names are one track, in any process. */
LATEFRAME_API_ lateframe_track_t *lateframe_new_track(const char *domain, const char *name);
LATEFRAME_API_ void lateframe_free_track(lateframe_track_t *track);

/* Start from lateframe_kernel(), which leaves all that follows the times as not given. */
typedef struct {
    size_t size; /* Of this struct, which lets it grow. */
    const char *name;
    uint64_t start_ns;
    uint64_t end_ns;
    lateframe_frame_t frame; /* With none, it is part of the stage in which it is recorded. */
    uint64_t bytes;          /* That it moved or processed. */
    uint64_t request_id;     /* The driver's. */
    int32_t input_index;     /* Which of the model's inputs it served, or -1. */
    int32_t output_slot;     /* Which of its outputs it filled, or -1. */
    const char *phase;       /* The part of the request that it was, such as loading. */
    const char *stage;       /* The pipeline stage that it served. */
    const char *in_segment;  /* The memory segment that it read. */
    const char *out_segment; /* The one that it wrote. */
} lateframe_kernel_t;

static inline lateframe_kernel_t lateframe_kernel(const char *name, uint64_t start_ns,
                                                  uint64_t end_ns) {
    lateframe_kernel_t kernel = {sizeof(lateframe_kernel_t),
                                 name,
                                 start_ns,
                                 end_ns,
                                 {0, 0},
                                 0,
                                 0,
                                 -1,
                                 -1,
                                 NULL,
                                 NULL,
                                 NULL,
                                 NULL};
    return kernel;
}

LATEFRAME_API_ void lateframe_record_kernel(const lateframe_track_t *track,
                                            const lateframe_kernel_t *kernel);

/* ---- Counters of the processor and the system. docs/counters.md lists them. ---- */

enum { LATEFRAME_MAX_COUNTERS = 32 };

/* An open list of counters. Any thread may read it. */
typedef struct lateframe_counters lateframe_counters_t;

enum {
    LATEFRAME_THIS_THREAD = 0,
    LATEFRAME_PROCESS = 1 /* All of its threads, and those that start later. */
};

/* A counter of your own. Start from lateframe_callback(). */
typedef struct {
    size_t size; /* Of this struct, which lets it grow. */
    const char *name;
    uint64_t (*read)(void *context); /* Called by whichever thread reads. It must not throw. */
    void *context;
    const char *unit; /* Such as "B", or NULL. */
    int mode;
    bool is_level; /* It goes up and down, as a queue's depth does, and is not a running count. */
} lateframe_callback_t;

enum {
    LATEFRAME_DEFAULT_MODE = 0, /* Raw for a level, and else delta. */
    LATEFRAME_RAW = 1,
    LATEFRAME_DELTA = 2,
    LATEFRAME_NORMALISED = 3 /* The delta for each second. */
};

static inline lateframe_callback_t lateframe_callback(const char *name, uint64_t (*read)(void *),
                                                      void *context) {
    lateframe_callback_t callback = {sizeof(lateframe_callback_t), name, read, context, NULL,
                                     LATEFRAME_DEFAULT_MODE,       false};
    return callback;
}

/* Opens those in `list`, such as "cycles, page-faults:normalised", and then the callbacks. One that
 * this machine lacks is no error, and reads as unavailable. On an error `*counters` is NULL.
 * These two allocate and wait. Close a list only after the spans that count it have ended. */
LATEFRAME_API_ int lateframe_open_counters(lateframe_counters_t **counters, int scope,
                                           const char *list, const lateframe_callback_t *callbacks,
                                           size_t callback_count);
LATEFRAME_API_ void lateframe_close_counters(lateframe_counters_t *counters);

/* Text stays valid until the list is closed. Past the end of the list it is NULL. A name is as in
 * a trace, so it ends in any mode but the default. */
LATEFRAME_API_ size_t lateframe_counters_count(const lateframe_counters_t *counters);
LATEFRAME_API_ const char *lateframe_counters_name(const lateframe_counters_t *counters,
                                                   size_t index);
/* Why it is unavailable and what to do, or NULL if it is available. */
LATEFRAME_API_ const char *lateframe_counters_problem(const lateframe_counters_t *counters,
                                                      size_t index);
/* How many sets of hardware events take turns. With more than 1, their values are scaled. */
LATEFRAME_API_ size_t lateframe_counters_sets(const lateframe_counters_t *counters);

/* Where the counters of a list stood at one time. It may be copied. All zeros is unavailable. */
typedef struct {
    uint64_t private_[96] __attribute__((aligned(8)));
} lateframe_counts_t;

enum {
    LATEFRAME_UNAVAILABLE = 0, /* The value is NaN. */
    LATEFRAME_EXACT = 1,
    LATEFRAME_SCALED = 2 /* It was counted for part of the time, and scaled to the whole. */
};

typedef struct {
    double value;
    double coverage; /* The part of the time for which it was counted, from 0 to 1. */
    int quality;
} lateframe_reading_t;

LATEFRAME_API_ void lateframe_read_counters(const lateframe_counters_t *counters,
                                            lateframe_counts_t *counts);
/* Writes up to `room` readings, each in its mode, and returns how many. With no `before`, each is
 * raw. */
LATEFRAME_API_ size_t lateframe_counters_between(const lateframe_counters_t *counters,
                                                 const lateframe_counts_t *before,
                                                 const lateframe_counts_t *after,
                                                 lateframe_reading_t *readings, size_t room);
/* Records those readings on the timeline. */
LATEFRAME_API_ void lateframe_sample(const lateframe_counters_t *counters,
                                     const lateframe_counts_t *before,
                                     const lateframe_counts_t *after);
/* Has a thread do that each period, until the next call or the close; 0 only stops it. This
 * allocates and waits. */
LATEFRAME_API_ int lateframe_sample_every(lateframe_counters_t *counters, uint64_t period_ns);

/* To count a span or stage, call the first just before it begins, and end it with the second. The
 * readings go on the span, and are no part of its time. With no recording on, neither reads. */
LATEFRAME_API_ void lateframe_start_counting(const lateframe_counters_t *counters,
                                             lateframe_counts_t *before);
LATEFRAME_API_ void lateframe_end_counted(lateframe_span_t span,
                                          const lateframe_counters_t *counters,
                                          const lateframe_counts_t *before);

#ifdef LATEFRAME_OFF
#include "lateframe/off.h"
#endif

#ifdef __cplusplus
}
#endif

#endif
