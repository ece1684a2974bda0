/* SynapticOS's profiling interface, over lateframe. docs/syn-prof.md is its manual.
 *
 * The calls may come from any thread, or in firmware from any task or interrupt of one core.
 */
#ifndef SYNAPTIC_SYN_PROF_H
#define SYNAPTIC_SYN_PROF_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One completed inference. Each time is rounded up by itself. */
typedef struct {
    uint32_t total_us;
    uint32_t preprocess_us;
    uint32_t npu_us;
    uint32_t postprocess_us;
    uint32_t ipc_overhead_us;     /* Round trips to other cores, less the time that they worked. */
    uint32_t mem_peak_bytes;      /* The arena's since boot, or else the most that was noted. */
    uint32_t npu_utilization_pct; /* Rounded down, and 0 for a total of 0. */
} syn_prof_result_t;

/* Both return 0. Enabling clears the last result, and disabling keeps it. */
int syn_prof_enable(void);
int syn_prof_disable(void);

/* Gives the last completed inference, also while another runs. Returns 0, -EINVAL for NULL, or
 * -ENOENT if there is none. So do the other two getters. */
int syn_prof_get_last(syn_prof_result_t *result);
/* Logs it, or that there is none. */
void syn_prof_print_summary(void);

/* Has the marks of layers count from now on. Returns 0. */
int syn_prof_enable_layer_trace(void);
/* For the last completed inference. A layer that was not timed gives 0 and -ENOENT. */
int syn_prof_get_layer_time(uint32_t layer_index, uint32_t *us);
/* The most of the arena that was in use during the last completed inference. */
int syn_prof_get_inference_peak(uint32_t *bytes);

/* ---- For whoever runs the inference ---- */

/* A start while one is running means that the earlier one failed. Each mark begins the next stage,
 * so one that is skipped leaves its stage at 0. */
void syn_prof_mark_start(void);
void syn_prof_mark_preprocess_done(void);
void syn_prof_mark_npu_done(void);
void syn_prof_mark_end(void);

void syn_prof_mark_layer_start(uint32_t layer_index);
void syn_prof_mark_layer_done(void);
/* Just before asking another core for work, and when it answers with how long it worked. */
void syn_prof_mark_ipc_start(void);
void syn_prof_mark_ipc_done(uint32_t remote_us);
/* From an allocator. Otherwise the arena is looked at only at each mark. */
void syn_prof_note_arena_use(uint32_t bytes);
/* The id of the newest inference, as a frame of the run "inference" in a trace. */
uint32_t syn_prof_frame_id(void);

/* ---- For the board ---- */

/* Any of the functions may be NULL. Only `log` may call back into this header. */
typedef struct {
    /* Counts up through 32 bits, and wraps less than once between two marks. The default is
     * CLOCK_MONOTONIC on a host, and the clock of lateframe's recording in firmware. */
    uint32_t (*cycles)(void);
    uint32_t hertz;
    /* One line, without its end. The default is standard output on a host, and none in firmware. */
    void (*log)(const char *line);
    /* The bytes of the arena in use now, and at the most since boot. */
    void (*arena)(uint32_t *used, uint32_t *peak);
} syn_prof_port_t;

int syn_prof_set_port_and_errors(const syn_prof_port_t *port, size_t size, int invalid, int absent);

/* Copies the port, between inferences. NULL is the default one. -EINVAL for cycles with no rate. */
static inline int syn_prof_set_port(const syn_prof_port_t *port) {
    return syn_prof_set_port_and_errors(port, sizeof(syn_prof_port_t), EINVAL, ENOENT);
}

/* The shell's `syn prof enable`, `disable` and `last`. Its lines go to `print`, or to the log if
 * that is NULL. Returns 0, or -EINVAL after the usage. */
int syn_prof_command(const char *argument, void (*print)(void *context, const char *line),
                     void *context);

#ifdef __cplusplus
}
#endif

#endif
