/* lateframe's recorder for bare metal and RTOSes. docs/firmware.md is its manual.
 *
 * Every call is safe in an interrupt, and does nothing until a recording has started.
 *
 *     static uint8_t buffer[4096];
 *     static lateframe_fw_run_t camera = LATEFRAME_FW_RUN("camera", 33000);
 *
 *     lateframe_fw_config_t config = {0};
 *     config.counter = lateframe_fw_start_dwt();
 *     config.bits = 32;
 *     config.hertz = 150000000;
 *     lateframe_fw_start(buffer, sizeof buffer, &config);
 *
 *     uint32_t frame = lateframe_fw_begin_frame(&camera);
 *     LATEFRAME_FW_BEGIN_STAGE("inference", &camera, frame);
 *     lateframe_fw_end();
 *     lateframe_fw_finish_frame(&camera, frame);
 */
#ifndef LATEFRAME_FIRMWARE_H
#define LATEFRAME_FIRMWARE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Starting ---- */

enum {
    LATEFRAME_FW_RING = 0,           /* The oldest events are overwritten. */
    LATEFRAME_FW_STOP_WHEN_FULL = 1, /* The first events stay, and later ones are counted. */
    LATEFRAME_FW_STREAM = 2          /* lateframe_fw_drain makes room. */
};

enum {
    LATEFRAME_FW_BUFFER_TOO_SMALL = -1,
    LATEFRAME_FW_STUCK_CLOCK = -2,
    LATEFRAME_FW_BAD_CLOCK = -3,
    LATEFRAME_FW_NO_LOCK = -4,
    LATEFRAME_FW_BAD_CORE = -5,
    LATEFRAME_FW_ALREADY_STARTED = -6,
    LATEFRAME_FW_BAD_CONFIG = -7
};

/* Start from all zeros. Only the clock has to be given. */
typedef struct {
    /* The clock: a timer's register, which is the fastest, or else a function. */
    const volatile uint32_t *counter;
    uint32_t (*read)(void);
    uint32_t hertz;
    uint8_t bits; /* 8 to 32. It runs through all of their values. */
    bool counts_down;

    uint8_t mode;
    uint8_t core;       /* Its number, where each core runs a program of its own. */
    uint16_t names;     /* Room for this many names of 15 bytes, or 0 for 32. */
    const char *domain; /* The core's name, or NULL. */

    /* Where cores share one program: the calling core's number, below 4. */
    uint32_t (*this_core)(void);
    /* In place of masking all interrupts. It must nest, and unlock gets what lock returned. */
    uint32_t (*lock)(void);
    void (*unlock)(uint32_t key);
} lateframe_fw_config_t;

/* Starts recording on the calling core, into a buffer that stays. Returns 0 or an error above. */
int lateframe_fw_start(void *buffer, size_t size, const lateframe_fw_config_t *config);
/* Keeps the slowest `frames` frames in full and statistics for all, whatever the mode says. */
int lateframe_fw_start_worst_frames(void *buffer, size_t size, const lateframe_fw_config_t *config,
                                    uint8_t frames);
/* A sentence for what those returned. */
const char *lateframe_fw_error(int status);
/* Leaves the buffer as it is. Another recording may then be started. */
void lateframe_fw_stop(void);

/* ---- Clocks ---- */

/* On a Cortex-M, each starts a counter of the core's cycles and returns its register. DWT has 32
 * bits. SysTick is taken over, and has 24 bits that count down. */
const volatile uint32_t *lateframe_fw_start_dwt(void);
const volatile uint32_t *lateframe_fw_start_systick(void);

/* Where events may be further apart than a wrap of the counter, call either the first at least
 * twice a wrap, or the second from the interrupt that each wrap raises. */
void lateframe_fw_keep_time(void);
void lateframe_fw_clock_wrapped(void);
/* After the counter is reset or its rate changes, with lateframe_fw_keep_time just before that. */
void lateframe_fw_clock_changed(uint32_t hertz);
/* Around a sleep in which the counter may stop or wrap. The second says what a clock that keeps
 * running has counted since the first, and any time that the counter missed is added. */
void lateframe_fw_begin_sleep(void);
void lateframe_fw_end_sleep(uint32_t ticks, uint32_t hertz);

/* ---- Names and runs ---- */

/* Keep one in RAM, and it is looked up only once. Its text is copied, up to 127 bytes. */
typedef struct {
    uint32_t private_cache;
    const char *text;
    size_t length;
} lateframe_fw_name_t;

#define LATEFRAME_FW_NAME(literal) {0, "" literal, sizeof(literal) - 1}

/* For text that is known only at run time, such as a task's name. */
static inline lateframe_fw_name_t lateframe_fw_name(const char *text) {
    lateframe_fw_name_t name = {0, text ? text : "", 0};
    while (name.text[name.length]) {
        name.length++;
    }
    return name;
}

/* A named series of frames, in static storage. Cores that use the same name share it. */
typedef struct {
    lateframe_fw_name_t name;
    uint32_t deadline_us; /* 0 for none. */
    uint32_t private_next_id;
} lateframe_fw_run_t;

#define LATEFRAME_FW_RUN(literal, deadline_us) {LATEFRAME_FW_NAME(literal), (deadline_us), 0}

/* ---- Recording. No name or run may be NULL. ---- */

void lateframe_fw_begin(lateframe_fw_name_t *name);
/* Begins a span that works on a frame. What nests inside belongs to that frame. */
void lateframe_fw_begin_stage(lateframe_fw_name_t *name, lateframe_fw_run_t *run, uint32_t frame);
/* Ends the innermost span or stage of the running task. */
void lateframe_fw_end(void);
void lateframe_fw_marker(lateframe_fw_name_t *name);
void lateframe_fw_counter(lateframe_fw_name_t *name, int32_t value);

/* Returns the frame's id, counting from 0. Call it on one core only. */
uint32_t lateframe_fw_begin_frame(lateframe_fw_run_t *run);
void lateframe_fw_begin_frame_with_id(lateframe_fw_run_t *run, uint32_t frame);
void lateframe_fw_ready_for(lateframe_fw_name_t *stage, lateframe_fw_run_t *run, uint32_t frame);
void lateframe_fw_finish_frame(lateframe_fw_run_t *run, uint32_t frame);
void lateframe_fw_discard_frame(lateframe_fw_name_t *reason, lateframe_fw_run_t *run,
                                uint32_t frame);

/* From the scheduler: this task runs from now on, and has a track of its own. Between the next
 * two calls, it takes effect when the outermost handler is left. */
void lateframe_fw_switch_task(lateframe_fw_name_t *task);
/* Gives a handler a track of its own. Pass what the first returns to the second. */
uint32_t lateframe_fw_enter_interrupt(lateframe_fw_name_t *name);
void lateframe_fw_leave_interrupt(uint32_t entered);

/* Just before sending a message to another core, and just after receiving one. Messages both ways
 * align the two clocks. Each direction of a link uses a number once. */
void lateframe_fw_sent(lateframe_fw_name_t *link, uint32_t number);
void lateframe_fw_received(lateframe_fw_name_t *link, uint32_t number);

/* The same, each with a name of its own place in the source. */
#define LATEFRAME_FW_WITH_NAME_(literal, call)                                   \
    do {                                                                         \
        static lateframe_fw_name_t lateframe_name_ = LATEFRAME_FW_NAME(literal); \
        call;                                                                    \
    } while (0)
#define LATEFRAME_FW_BEGIN(literal) \
    LATEFRAME_FW_WITH_NAME_(literal, lateframe_fw_begin(&lateframe_name_))
#define LATEFRAME_FW_BEGIN_STAGE(literal, run, frame) \
    LATEFRAME_FW_WITH_NAME_(literal, lateframe_fw_begin_stage(&lateframe_name_, run, frame))
#define LATEFRAME_FW_MARKER(literal) \
    LATEFRAME_FW_WITH_NAME_(literal, lateframe_fw_marker(&lateframe_name_))
#define LATEFRAME_FW_COUNTER(literal, value) \
    LATEFRAME_FW_WITH_NAME_(literal, lateframe_fw_counter(&lateframe_name_, value))

/* ---- For a port to an RTOS ---- */

/* With these, explain tells a wait from a preemption. */
enum {
    /* Given the task: the running task, the end of a delay or an interrupt has made it ready. */
    LATEFRAME_FW_READY_BY_TASK = 0,
    LATEFRAME_FW_READY_BY_TIMER = 1,
    LATEFRAME_FW_READY_BY_INTERRUPT = 2,
    /* Given NULL, or for a mutex its holder: the running task is about to wait. */
    LATEFRAME_FW_WAITS_FOR_DELAY = 3,
    LATEFRAME_FW_WAITS_FOR_QUEUE = 4,
    LATEFRAME_FW_WAITS_FOR_SEMAPHORE = 5,
    LATEFRAME_FW_WAITS_FOR_MUTEX = 6,
    LATEFRAME_FW_WAITS_FOR_SIGNAL = 7,
    /* For anything else. The task stays ready if it was made so while it ran. */
    LATEFRAME_FW_WAITS = 8,
    /* Given NULL: the task just made ready has a higher priority than the running one. */
    LATEFRAME_FW_OUTRANKS = 9,
    /* Given the task. */
    LATEFRAME_FW_SUSPENDED = 10,
    LATEFRAME_FW_DELETED = 11,
    /* Given NULL: the running task has the scheduler suspended. The tasks that it makes ready
     * before the next switch were waiting for that. */
    LATEFRAME_FW_HOLDS_SCHEDULER = 12
};

void lateframe_fw_task_event(uint32_t event, lateframe_fw_name_t *task);
/* Has hook called whenever a recording has started, to say which task is running. */
void lateframe_fw_on_start(void (*hook)(void));
/* For a tick: as lateframe_fw_keep_time, but the next event still takes the fast path. */
void lateframe_fw_watch_clock(void);
/* The same, and the kernel's clock has counted this since the last call. Any time that the counter
 * has missed is added at the last lateframe_fw_begin_sleep. */
void lateframe_fw_clock_ticked(uint32_t ticks, uint32_t hertz);

/* ---- Off the board. A dump of RAM needs none of this. ---- */

/* Both run with interrupts enabled. A line is text of at most 68 characters, without its end. */
typedef void (*lateframe_fw_write_t)(void *context, const uint8_t *bytes, size_t length);
typedef void (*lateframe_fw_print_t)(void *context, const char *line);

/* In a stream, sends the chunks that are full and frees them. Call it from the idle loop. */
void lateframe_fw_drain(lateframe_fw_write_t write, void *context);
void lateframe_fw_drain_lines(lateframe_fw_print_t print, void *context);
/* Sends all that has not been drained. In other modes, events that come meanwhile are dropped.
 * Returns 0, unless it has preempted a call that is inside its sink. That one then sends the rest
 * once it runs again, and this returns the most bytes that there are of it. */
uint32_t lateframe_fw_flush(lateframe_fw_write_t write, void *context);
uint32_t lateframe_fw_flush_lines(lateframe_fw_print_t print, void *context);
/* Before the start: sends what the buffer holds from before a reset. False if it holds nothing. */
bool lateframe_fw_send_previous(void *buffer, size_t size, lateframe_fw_write_t write,
                                void *context);
bool lateframe_fw_send_previous_lines(void *buffer, size_t size, lateframe_fw_print_t print,
                                      void *context);

#ifdef __cplusplus
}
#endif

#endif
