/* A profiler that reports inside the process. docs/latency-profiler.md says what each figure means,
 * and lateframe.hpp wraps all of this in a class.
 *
 * Any pointer may be NULL, and any call here may allocate.
 */
#ifndef LATEFRAME_LATENCY_H
#define LATEFRAME_LATENCY_H

#include "../lateframe.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Stands for a figure that nothing was measured for. */
#define LATEFRAME_UNMEASURED UINT64_MAX

typedef struct {
    uint64_t count, total_ns;
    /* With a count of 0, each is LATEFRAME_UNMEASURED. */
    uint64_t min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
} lateframe_times_t;

typedef struct {
    uint64_t start_ns, end_ns;
    const char *backend, *phase;
    int32_t physical_input_index, output_slot; /* Or -1. */
    int64_t frame_id;                          /* Or -1. */
    uint64_t request_id, bytes;
    const char *kernel_name, *stage_name, *in_segment, *out_segment;
    const char *run; /* In a report, the name of its run. */
} lateframe_invocation_t;

typedef struct {
    const char *run;
    uint64_t inputs_enqueued, inputs_dropped, outputs_dropped, outputs_pulled;
    uint64_t unfinished, unmeasured;
    uint64_t late; /* LATEFRAME_UNMEASURED where no run has a deadline. */
    lateframe_times_t latency;
} lateframe_end_to_end_t;

typedef struct {
    const char *stage_name;
    lateframe_times_t time, queue_wait, inter_arrival;
    uint64_t bytes;
} lateframe_stage_stats_t;

typedef struct {
    const char *backend, *phase, *kernel_name, *stage_name;
    int32_t physical_input_index, output_slot;
    lateframe_times_t time;
    uint64_t bytes;
} lateframe_kernel_aggregate_t;

typedef struct {
    const char *site_name;
    lateframe_times_t time;
    uint64_t total_bytes;
} lateframe_memcpy_site_t;

typedef struct {
    size_t size; /* Of this struct, which lets it grow. Those above never do. */
    lateframe_end_to_end_t end_to_end;
    const lateframe_end_to_end_t *runs;
    size_t run_count;
    lateframe_times_t push_wait, pull_wait;
    const lateframe_stage_stats_t *stages;
    size_t stage_count;
    const lateframe_invocation_t *kernel_invocations;
    size_t kernel_invocation_count;
    const lateframe_kernel_aggregate_t *kernel_aggregates;
    size_t kernel_aggregate_count;
    const lateframe_memcpy_site_t *memcpy_sites;
    size_t memcpy_site_count;
    uint64_t profiler_emits, profiler_dropped, backward_invocations;
    uint64_t frames_total, warmup_frames;
    const char *model_path, *description;
} lateframe_report_t;

/* Start from lateframe_profiler_options(). */
typedef struct {
    size_t size; /* Of this struct, which lets it grow. */
    bool capture_kernels, capture_memcpy;
    uint64_t ring_capacity, warmup_frames;
} lateframe_profiler_options_t;

static inline lateframe_profiler_options_t lateframe_profiler_options(void) {
    lateframe_profiler_options_t options = {sizeof(lateframe_profiler_options_t), true, true, 8192,
                                            0};
    return options;
}

/* One thread at a time may call a profiler. The runs that it follows may be on any. */
typedef struct lateframe_profiler lateframe_profiler_t;
/* A group of runs, which threads may share. */
typedef struct lateframe_session lateframe_session_t;

#ifdef LATEFRAME_OFF
#define LATEFRAME_OR_(result) \
    {                         \
        return result;        \
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#define LATEFRAME_OR_(result) ;
#endif
/* clang-format off */

LATEFRAME_API_ lateframe_session_t *lateframe_new_session(void) LATEFRAME_OR_(NULL)
LATEFRAME_API_ void lateframe_free_session(lateframe_session_t *session) LATEFRAME_OR_()
/* The session's profilers follow the run from now on. */
LATEFRAME_API_ int lateframe_add_run(const lateframe_session_t *session, const lateframe_run_t *run)
    LATEFRAME_OR_(LATEFRAME_OK)

LATEFRAME_API_ lateframe_profiler_t *lateframe_new_profiler(
    const lateframe_profiler_options_t *options) LATEFRAME_OR_(NULL)
/* This detaches it. Its runs and sessions may be freed before it or after. */
LATEFRAME_API_ void lateframe_free_profiler(lateframe_profiler_t *profiler) LATEFRAME_OR_()
/* A process has room for 64 profilers and 256 runs between them. Past that is a bad argument. */
LATEFRAME_API_ int lateframe_attach_run(lateframe_profiler_t *profiler, const lateframe_run_t *run)
    LATEFRAME_OR_(LATEFRAME_OK)
LATEFRAME_API_ int lateframe_attach_session(
    lateframe_profiler_t *profiler, const lateframe_session_t *session) LATEFRAME_OR_(LATEFRAME_OK)
LATEFRAME_API_ void lateframe_mark_warmup_done(lateframe_profiler_t *profiler) LATEFRAME_OR_()

/* Gives it to the run's profilers, and to a recording. */
LATEFRAME_API_ void lateframe_record_invocation(
    const lateframe_run_t *run, const lateframe_invocation_t *invocation) LATEFRAME_OR_()

/* The report, and all that it points to, stays until it is freed. Its text is never NULL. */
LATEFRAME_API_ const lateframe_report_t *lateframe_finalize(lateframe_profiler_t *profiler)
    LATEFRAME_OR_(NULL)
LATEFRAME_API_ void lateframe_free_report(const lateframe_report_t *report) LATEFRAME_OR_()

/* These two take any report, such as a copy with its `description` set. */
LATEFRAME_API_ char *lateframe_report_to_text(const lateframe_report_t *report) LATEFRAME_OR_(NULL)
LATEFRAME_API_ char *lateframe_report_to_chrome_trace(const lateframe_report_t *report)
    LATEFRAME_OR_(NULL)
LATEFRAME_API_ void lateframe_free_text(char *text) LATEFRAME_OR_()

/* clang-format on */
#undef LATEFRAME_OR_
#ifdef LATEFRAME_OFF
#pragma GCC diagnostic pop
#endif

#ifdef __cplusplus
}
#endif

#endif
