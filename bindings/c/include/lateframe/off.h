/* The functions of lateframe.h where LATEFRAME_OFF is defined. Include that, and not this. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static inline lateframe_frame_t lateframe_no_frame_(void) {
    lateframe_frame_t none = {0, 0};
    return none;
}
static inline lateframe_span_t lateframe_no_span_(void) {
    lateframe_span_t none = {0};
    return none;
}

static inline const char *lateframe_last_error(void) { return ""; }
static inline int lateframe_start(const char *path, const lateframe_options_t *options) {
    return LATEFRAME_OK;
}
static inline int lateframe_finish(void) { return LATEFRAME_OK; }
static inline int lateframe_snapshot(const char *path) { return LATEFRAME_OK; }
static inline void lateframe_pause(void) {}
static inline void lateframe_resume(void) {}
static inline bool lateframe_is_recording(void) { return false; }
static inline uint64_t lateframe_now_ns(void) { return 0; }
static inline void lateframe_set_thread_name(const char *name) {}
static inline lateframe_run_t *lateframe_new_run(const char *name, uint64_t deadline_ns) {
    return NULL;
}
static inline lateframe_run_t *lateframe_join_run(const char *name) { return NULL; }
static inline void lateframe_set_milestone_deadlines(lateframe_run_t *run, const char *name,
                                                     uint64_t first_ns, uint64_t gap_ns) {}
static inline void lateframe_free_run(lateframe_run_t *run) {}
static inline void lateframe_end_warmup(const lateframe_run_t *run) {}
static inline lateframe_frame_t lateframe_begin_frame(const lateframe_run_t *run) {
    return lateframe_no_frame_();
}
static inline lateframe_frame_t lateframe_begin_frame_at(const lateframe_run_t *run,
                                                         uint64_t sensor_ns) {
    return lateframe_no_frame_();
}
static inline lateframe_frame_t lateframe_frame(const lateframe_run_t *run, uint64_t id) {
    return lateframe_no_frame_();
}
static inline void lateframe_begin_own_frame(lateframe_frame_t frame, uint64_t sensor_ns) {}
static inline void lateframe_ready_for(lateframe_frame_t frame, const char *stage,
                                       const char *resource) {}
static inline void lateframe_milestone(lateframe_frame_t frame, lateframe_name_t *name) {}
static inline void lateframe_milestone_text(lateframe_frame_t frame, const char *name) {}
static inline void lateframe_set_deadline(lateframe_frame_t frame, uint64_t deadline_ns) {}
static inline void lateframe_attribute_int(lateframe_frame_t frame, const char *key,
                                           int64_t value) {}
static inline void lateframe_attribute_uint(lateframe_frame_t frame, const char *key,
                                            uint64_t value) {}
static inline void lateframe_attribute_double(lateframe_frame_t frame, const char *key,
                                              double value) {}
static inline void lateframe_attribute_bool(lateframe_frame_t frame, const char *key, bool value) {}
static inline void lateframe_attribute_string(lateframe_frame_t frame, const char *key,
                                              const char *value) {}
static inline void lateframe_cancel_frame(lateframe_frame_t frame) {}
static inline void lateframe_finish_frame(lateframe_frame_t frame) {}
static inline void lateframe_discard_frame(lateframe_frame_t frame, const char *reason) {}
static inline void lateframe_begin(lateframe_name_t *name) {}
static inline void lateframe_begin_text(const char *name) {}
static inline void lateframe_end(void) {}
static inline lateframe_span_t lateframe_begin_span(lateframe_name_t *name) {
    return lateframe_no_span_();
}
static inline lateframe_span_t lateframe_begin_span_text(const char *name) {
    return lateframe_no_span_();
}
static inline lateframe_span_t lateframe_begin_stage(lateframe_name_t *name,
                                                     lateframe_frame_t frame) {
    return lateframe_no_span_();
}
static inline lateframe_span_t lateframe_begin_stage_text(const char *name,
                                                          lateframe_frame_t frame) {
    return lateframe_no_span_();
}
static inline lateframe_span_t
lateframe_begin_batch(lateframe_name_t *name, const lateframe_frame_t *frames, size_t count) {
    return lateframe_no_span_();
}
static inline lateframe_span_t
lateframe_begin_batch_text(const char *name, const lateframe_frame_t *frames, size_t count) {
    return lateframe_no_span_();
}
static inline void lateframe_end_span(lateframe_span_t span) {}
static inline void lateframe_argument_int(lateframe_span_t span, const char *key, int64_t value) {}
static inline void lateframe_argument_uint(lateframe_span_t span, const char *key, uint64_t value) {
}
static inline void lateframe_argument_double(lateframe_span_t span, const char *key, double value) {
}
static inline void lateframe_argument_bool(lateframe_span_t span, const char *key, bool value) {}
static inline void lateframe_argument_string(lateframe_span_t span, const char *key,
                                             const char *value) {}
static inline void lateframe_marker(lateframe_name_t *name) {}
static inline void lateframe_marker_text(const char *name) {}
static inline void lateframe_counter_int(lateframe_name_t *name, int64_t value) {}
static inline void lateframe_counter_int_text(const char *name, int64_t value) {}
static inline void lateframe_counter_double(lateframe_name_t *name, double value) {}
static inline void lateframe_counter_double_text(const char *name, double value) {}
static inline lateframe_track_t *lateframe_new_track(const char *domain, const char *name) {
    return NULL;
}
static inline void lateframe_free_track(lateframe_track_t *track) {}
static inline void lateframe_record_kernel(const lateframe_track_t *track,
                                           const lateframe_kernel_t *kernel) {}
static inline int lateframe_open_counters(lateframe_counters_t **counters, int scope,
                                          const char *list, const lateframe_callback_t *callbacks,
                                          size_t callback_count) {
    if (counters) {
        *counters = NULL;
    }
    return LATEFRAME_OK;
}
static inline void lateframe_close_counters(lateframe_counters_t *counters) {}
static inline size_t lateframe_counters_count(const lateframe_counters_t *counters) { return 0; }
static inline const char *lateframe_counters_name(const lateframe_counters_t *counters,
                                                  size_t index) {
    return NULL;
}
static inline const char *lateframe_counters_problem(const lateframe_counters_t *counters,
                                                     size_t index) {
    return NULL;
}
static inline size_t lateframe_counters_sets(const lateframe_counters_t *counters) { return 0; }
static inline void lateframe_read_counters(const lateframe_counters_t *counters,
                                           lateframe_counts_t *counts) {
    if (counts) {
        counts->private_[0] = 0;
    }
}
static inline size_t lateframe_counters_between(const lateframe_counters_t *counters,
                                                const lateframe_counts_t *before,
                                                const lateframe_counts_t *after,
                                                lateframe_reading_t *readings, size_t room) {
    return 0;
}
static inline void lateframe_sample(const lateframe_counters_t *counters,
                                    const lateframe_counts_t *before,
                                    const lateframe_counts_t *after) {}
static inline int lateframe_sample_every(lateframe_counters_t *counters, uint64_t period_ns) {
    return LATEFRAME_OK;
}
static inline void lateframe_start_counting(const lateframe_counters_t *counters,
                                            lateframe_counts_t *before) {
    if (before) {
        before->private_[0] = 0;
    }
}
static inline void lateframe_end_counted(lateframe_span_t span,
                                         const lateframe_counters_t *counters,
                                         const lateframe_counts_t *before) {}

/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop
