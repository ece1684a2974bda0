/* lateframe's port for FreeRTOS 10.4 and later, in C99. docs/freertos.md is its manual.
 *
 * Include it on the last line of FreeRTOSConfig.h. It defines the kernel's trace macros, which call
 * the library and do nothing until the program has started a recording.
 */
#ifndef LATEFRAME_FREERTOS_H
#define LATEFRAME_FREERTOS_H

/* Some ports' assembly includes FreeRTOSConfig.h too. */
#if !defined(__ASSEMBLER__) && !defined(__IASMARM__)

#include <lateframe_firmware.h>
#include <string.h>

#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#error "lateframe's FreeRTOS port is for a kernel on one core"
#endif

/* It gives each task the number that the kernel keeps for a trace tool. */
#undef configUSE_TRACE_FACILITY
#define configUSE_TRACE_FACILITY 1

/* Tasks that exist at once and have a track of their own, beside the idle task. Each takes 32
 * bytes. */
#ifndef LATEFRAME_FREERTOS_TASKS
#define LATEFRAME_FREERTOS_TASKS 16
#endif
#if LATEFRAME_FREERTOS_TASKS > 98
#error "LATEFRAME_FREERTOS_TASKS can be at most 98"
#endif

/* A number for the interrupt that is being handled, or 0 in a task. */
#ifndef LATEFRAME_FREERTOS_INTERRUPT
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define LATEFRAME_FREERTOS_INTERRUPT() lateframe_freertos_exception_()
static inline uint32_t lateframe_freertos_exception_(void) {
    uint32_t number;
    __asm volatile("mrs %0, ipsr" : "=r"(number));
    return number;
}
#else
#error \
    "define LATEFRAME_FREERTOS_INTERRUPT() as the number of the running interrupt, or 0 in a task"
#endif
#endif

/* The tick has no track unless this is 1, since it would fill the buffer. */
#ifndef LATEFRAME_FREERTOS_TICK_TRACK
#define LATEFRAME_FREERTOS_TICK_TRACK 0
#endif

/* Whether the port adds time that the counter misses in sleep. Define this as 0 to save flash where
 * the counter neither stops nor wraps in it. Without an idle hook or tickless idle, no core sleeps.
 */
#ifndef LATEFRAME_FREERTOS_SLEEPS
#define LATEFRAME_FREERTOS_SLEEPS (configUSE_TICKLESS_IDLE != 0 || configUSE_IDLE_HOOK != 0)
#endif

/* ---- All that follows is for the kernel. ---- */

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    lateframe_fw_name_t name;
    char text[20];
} lateframe_freertos_task_t;

/* A NULL name is the idle task's. Returns the task's number. */
uint32_t lateframe_freertos_create(lateframe_freertos_task_t *table, uint32_t length,
                                   const char *name);
void lateframe_freertos_switch(uint32_t task);
void lateframe_freertos_event(uint8_t event, uint32_t task);
/* The kernel's count of ticks when the recorder was last told of it. */
extern uint32_t lateframe_freertos_ticks;
/* 2 while the kernel catches up on ticks, and 1 until the recorder has passed over those. */
extern volatile uint8_t lateframe_freertos_catches_up;

#ifdef __cplusplus
}
#endif

#define LATEFRAME_NO_TASK_ 255
#define LATEFRAME_IN_(function) \
    (sizeof __func__ == sizeof #function && memcmp(__func__, #function, sizeof __func__) == 0)
#define LATEFRAME_WAITS_(what) \
    lateframe_freertos_event(LATEFRAME_FW_WAITS_FOR_##what, LATEFRAME_NO_TASK_)

/* The idle task is known by its priority and the start of its name. */
#define LATEFRAME_AS_IDLE_(task, at)         \
    ((at) >= sizeof(configIDLE_TASK_NAME) || \
     (task)->pcTaskName[at] == (configIDLE_TASK_NAME)[(at) % sizeof(configIDLE_TASK_NAME)])
#define traceTASK_CREATE(task)                                                                  \
    do {                                                                                        \
        static lateframe_freertos_task_t lateframe_tasks_[LATEFRAME_FREERTOS_TASKS + 2];        \
        bool lateframe_is_idle_ = (task)->uxPriority == 0 && LATEFRAME_AS_IDLE_(task, 0) &&     \
                                  LATEFRAME_AS_IDLE_(task, 1) && LATEFRAME_AS_IDLE_(task, 2) && \
                                  LATEFRAME_AS_IDLE_(task, 3);                                  \
        (task)->uxTaskNumber =                                                                  \
            lateframe_freertos_create(lateframe_tasks_, LATEFRAME_FREERTOS_TASKS + 2,           \
                                      lateframe_is_idle_ ? NULL : (task)->pcTaskName);          \
    } while (0)
#define traceTASK_DELETE(task) lateframe_freertos_event(LATEFRAME_FW_DELETED, (task)->uxTaskNumber)
#define traceTASK_SUSPEND(task) \
    lateframe_freertos_event(LATEFRAME_FW_SUSPENDED, (task)->uxTaskNumber)
#define traceTASK_SWITCHED_IN()                                \
    do {                                                       \
        lateframe_freertos_switch(pxCurrentTCB->uxTaskNumber); \
        LATEFRAME_MAY_SLEEP_();                                \
    } while (0)

/* A holder keeps the priority that it has inherited until it gives its last mutex. */
#if defined(configUSE_MUTEXES) && configUSE_MUTEXES == 1
#define LATEFRAME_OWN_PRIORITY_ (pxCurrentTCB->uxBasePriority)
#else
#define LATEFRAME_OWN_PRIORITY_ (pxCurrentTCB->uxPriority)
#endif
/* The idle task is number 1. It suspends the scheduler to sleep, which keeps no task waiting. */
#define LATEFRAME_IS_IDLE_ (pxCurrentTCB->uxTaskNumber == 1)
#define LATEFRAME_UNLESS_HELD_(event) \
    (xPendedTicks != 0 && !LATEFRAME_IS_IDLE_ ? LATEFRAME_FW_READY_BY_TASK : (event))

/* The kernel also moves a task that is ready already, when a mutex changes its priority. What a
 * tick or an interrupt makes ready while the scheduler is suspended is moved when that is resumed.
 */
#define traceMOVED_TASK_TO_READY_STATE(task)                                                  \
    do {                                                                                      \
        if (LATEFRAME_IN_(xTaskIncrementTick)) {                                              \
            lateframe_freertos_event(LATEFRAME_UNLESS_HELD_(LATEFRAME_FW_READY_BY_TIMER),     \
                                     (task)->uxTaskNumber);                                   \
        } else if (LATEFRAME_IN_(xTaskResumeAll)) {                                           \
            lateframe_freertos_event(LATEFRAME_UNLESS_HELD_(LATEFRAME_FW_READY_BY_INTERRUPT), \
                                     (task)->uxTaskNumber);                                   \
        } else if (LATEFRAME_IN_(xTaskPriorityInherit) ||                                     \
                   LATEFRAME_IN_(xTaskPriorityDisinherit) ||                                  \
                   LATEFRAME_IN_(vTaskPriorityDisinheritAfterTimeout)) {                      \
        } else if (LATEFRAME_FREERTOS_INTERRUPT() != 0) {                                     \
            lateframe_freertos_event(LATEFRAME_FW_READY_BY_INTERRUPT, (task)->uxTaskNumber);  \
        } else {                                                                              \
            lateframe_freertos_event(LATEFRAME_FW_READY_BY_TASK, (task)->uxTaskNumber);       \
            if (LATEFRAME_IN_(xTaskRemoveFromEventList) &&                                    \
                (task)->uxPriority > LATEFRAME_OWN_PRIORITY_) {                               \
                lateframe_freertos_event(LATEFRAME_FW_OUTRANKS, LATEFRAME_NO_TASK_);          \
            }                                                                                 \
        }                                                                                     \
    } while (0)

/* The timer task waits for its queue through the second. */
#define traceTASK_DELAY() LATEFRAME_WAITS_(DELAY)
#define traceTASK_DELAY_UNTIL(tick)                                         \
    lateframe_freertos_event(LATEFRAME_IN_(vTaskPlaceOnEventListRestricted) \
                                 ? LATEFRAME_FW_WAITS_FOR_QUEUE             \
                                 : LATEFRAME_FW_WAITS_FOR_DELAY,            \
                             LATEFRAME_NO_TASK_)
#define traceBLOCKING_ON_QUEUE_SEND(queue) LATEFRAME_WAITS_(QUEUE)
#define traceBLOCKING_ON_QUEUE_PEEK(queue) LATEFRAME_WAITS_(QUEUE)
#define traceBLOCKING_ON_QUEUE_RECEIVE(queue)                                                  \
    do {                                                                                       \
        if (!LATEFRAME_IN_(xQueueSemaphoreTake)) {                                             \
            LATEFRAME_WAITS_(QUEUE);                                                           \
        } else if ((queue)->uxQueueType != queueQUEUE_IS_MUTEX) {                              \
            LATEFRAME_WAITS_(SEMAPHORE);                                                       \
        } else {                                                                               \
            lateframe_freertos_event(LATEFRAME_FW_WAITS_FOR_MUTEX,                             \
                                     uxTaskGetTaskNumber((queue)->u.xSemaphore.xMutexHolder)); \
        }                                                                                      \
    } while (0)
/* A stream buffer waits for a notification. */
#define traceTASK_NOTIFY_TAKE_BLOCK(index) LATEFRAME_WAITS_(SIGNAL)
#define traceTASK_NOTIFY_WAIT_BLOCK(index) LATEFRAME_WAITS_(SIGNAL)
#define traceEVENT_GROUP_WAIT_BITS_BLOCK(group, bits) LATEFRAME_WAITS_(SIGNAL)
#define traceEVENT_GROUP_SYNC_BLOCK(group, set, bits) LATEFRAME_WAITS_(SIGNAL)

/* A handler has the name of the function that calls this. Its track ends with the block, however
 * that is left, so the kernel's macros for an exit stay empty. */
#ifdef __GNUC__
#define LATEFRAME_NO_TRACK_ UINT32_MAX
static inline void lateframe_freertos_leave_(const uint32_t *entered) {
    if (*entered != LATEFRAME_NO_TRACK_) {
        lateframe_fw_leave_interrupt(*entered);
    }
}
#define traceISR_ENTER()                                                                \
    static lateframe_fw_name_t lateframe_handler_ = {0, __func__, sizeof __func__ - 1}; \
    __attribute__((cleanup(lateframe_freertos_leave_), unused))                         \
    const uint32_t lateframe_entered_ =                                                 \
        !LATEFRAME_FREERTOS_TICK_TRACK &&                                               \
                (LATEFRAME_IN_(xPortSysTickHandler) || LATEFRAME_IN_(SysTick_Handler))  \
            ? LATEFRAME_NO_TRACK_                                                       \
            : lateframe_fw_enter_interrupt(&lateframe_handler_)
#endif

/* The kernel's ticks give the time that a counter misses in sleep. Those that come while the
 * scheduler is suspended are counted later, and those that it has to catch up on were no sleep. */
static inline uint32_t lateframe_freertos_new_ticks_(uint32_t count, uint32_t mask) {
    uint32_t ticks = (count - lateframe_freertos_ticks) & mask;
    uint8_t catches_up = lateframe_freertos_catches_up;
    lateframe_freertos_ticks = count;
    lateframe_freertos_catches_up = (uint8_t)(catches_up & 2u);
    return catches_up ? 0 : ticks;
}
#define LATEFRAME_TICKED_(more)                                                       \
    lateframe_fw_clock_ticked(                                                        \
        lateframe_freertos_new_ticks_((uint32_t)(xTickCount + xPendedTicks + (more)), \
                                      (uint32_t)portMAX_DELAY),                       \
        configTICK_RATE_HZ)
#define LATEFRAME_MAY_SLEEP_() \
    (LATEFRAME_FREERTOS_SLEEPS && LATEFRAME_IS_IDLE_ ? lateframe_fw_begin_sleep() : (void)0)
#define traceTASK_INCREMENT_TICK(count)                                                     \
    do {                                                                                    \
        if (uxSchedulerSuspended != 0) {                                                    \
            if (xPendedTicks == 0 && !LATEFRAME_IS_IDLE_) {                                 \
                lateframe_freertos_event(LATEFRAME_FW_HOLDS_SCHEDULER, LATEFRAME_NO_TASK_); \
            }                                                                               \
        } else if (!LATEFRAME_FREERTOS_SLEEPS) {                                            \
            lateframe_fw_watch_clock();                                                     \
        } else if (LATEFRAME_FREERTOS_INTERRUPT() != 0) {                                   \
            LATEFRAME_TICKED_(1);                                                           \
            LATEFRAME_MAY_SLEEP_();                                                         \
        }                                                                                   \
    } while (0)
#define traceINCREASE_TICK_COUNT(ticks) (LATEFRAME_FREERTOS_SLEEPS ? LATEFRAME_TICKED_(0) : (void)0)
#define traceENTER_xTaskCatchUpTicks(ticks) (lateframe_freertos_catches_up = 2)
#define traceRETURN_xTaskCatchUpTicks(has_yielded) (lateframe_freertos_catches_up = 1)
#define traceLOW_POWER_IDLE_BEGIN() LATEFRAME_MAY_SLEEP_()

#endif
#endif
