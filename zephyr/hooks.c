/* Zephyr's user tracing hooks: which thread or interrupt has the core, and why the other threads
 * have not. This has not been built yet.
 *
 * The hooks do not say what a thread waits for, and older releases have none for a sleep. So a wait
 * is read from the thread's state as it is switched out.
 */
#include "port.h"

#include <string.h>
#include <zephyr/sys/printk.h>

#ifdef CONFIG_LATEFRAME_INTERRUPTS
#include <cmsis_core.h>
#endif

/* A thread or an interrupt. With its name at hand, the recorder need not look that up. */
typedef struct {
    /* The thread's address or the exception's number, or 0 where it is free. */
    uintptr_t key;
    lateframe_fw_name_t name;
    bool is_delayed;
    char text[31];
} track_t;

/* The last stands in for any that finds no room. Interrupts are locked while these are in use. */
static track_t tracks[CONFIG_LATEFRAME_TRACKS + 1];
/* The running thread has said that it waits, and the next has yet to be switched in. */
static bool is_leaving;

static track_t *find(uintptr_t key) {
    for (size_t at = 0; at < ARRAY_SIZE(tracks); at++) {
        if (tracks[at].key == key) {
            return &tracks[at];
        }
    }
    return NULL;
}

static track_t *add(uintptr_t key, const char *text) {
    track_t *track = find(0);
    track = track != NULL ? track : &tracks[CONFIG_LATEFRAME_TRACKS];
    *track = (track_t){.key = key};
    strncpy(track->text, text, sizeof track->text - 1);
    track->name = lateframe_fw_name(track->text);
    return track;
}

static bool is_taken(const char *text) {
    for (size_t at = 0; at < CONFIG_LATEFRAME_TRACKS; at++) {
        if (tracks[at].key != 0 && strncmp(tracks[at].text, text, sizeof tracks->text - 1) == 0) {
            return true;
        }
    }
    return false;
}

static track_t *of_thread(struct k_thread *thread) {
    track_t *track = find((uintptr_t)thread);
    if (track != NULL) {
        return track;
    }
    const char *name = lateframe_zephyr_is_idle(thread) ? "idle" : k_thread_name_get(thread);
    name = name != NULL && name[0] != 0 ? name : "thread";
    if (strcmp(name, "thread") != 0 && !is_taken(name)) {
        return add((uintptr_t)thread, name);
    }
    /* Threads that shared a name would share a track, and end each other's spans. */
    char text[sizeof track->text];
    char start[sizeof text - 11] = {0};
    strncpy(start, name, sizeof start - 1);
    snprintk(text, sizeof text, "%s %p", start, (void *)thread);
    return add((uintptr_t)thread, text);
}

/* The kernel runs as such a thread while it starts, and after a thread has aborted itself. */
static bool is_dummy(const struct k_thread *thread) {
    return thread == NULL || (thread->base.thread_state & _THREAD_DUMMY) != 0;
}

static bool is_delayed(const struct k_thread *thread) {
#ifdef _THREAD_SLEEPING
    return (thread->base.thread_state & _THREAD_SLEEPING) != 0;
#else
    /* Older releases sleep as a suspension with a timeout. */
    return (thread->base.thread_state & _THREAD_SUSPENDED) != 0 &&
           sys_dnode_is_linked(&thread->base.timeout.node);
#endif
}

static void forget(struct k_thread *thread) {
    track_t *track = find((uintptr_t)thread);
    if (track != NULL) {
        lateframe_fw_task_event(LATEFRAME_FW_DELETED, &track->name);
        track->key = 0;
    }
}

void lateframe_zephyr_switch_thread(void) {
    unsigned int key = irq_lock();
    struct k_thread *thread = lateframe_zephyr_current();
    is_leaving = false;
    if (!is_dummy(thread)) {
        lateframe_fw_switch_task(&of_thread(thread)->name);
        /* A power state may be entered without the hook for idling. */
        if (lateframe_zephyr_is_idle(thread)) {
            lateframe_zephyr_compare_clocks(true);
        }
    }
    irq_unlock(key);
}

void sys_trace_thread_switched_in_user(void) { lateframe_zephyr_switch_thread(); }

static void leave(struct k_thread *thread) {
    uint32_t state = thread->base.thread_state;
    if ((state & _THREAD_DEAD) != 0) {
        forget(thread);
    } else if (is_delayed(thread)) {
        of_thread(thread)->is_delayed = true;
        lateframe_fw_task_event(LATEFRAME_FW_WAITS_FOR_DELAY, NULL);
    } else if ((state & _THREAD_PENDING) != 0) {
        lateframe_fw_task_event(LATEFRAME_FW_WAITS, NULL);
    } else if ((state & _THREAD_SUSPENDED) != 0) {
        lateframe_fw_task_event(LATEFRAME_FW_SUSPENDED, &of_thread(thread)->name);
    }
}

void sys_trace_thread_switched_out_user(void) {
    unsigned int key = irq_lock();
    struct k_thread *thread = lateframe_zephyr_current();
    is_leaving = true;
    if (!is_dummy(thread) && lateframe_zephyr_is_idle(thread)) {
        lateframe_zephyr_compare_clocks(false);
    } else if (!is_dummy(thread)) {
        leave(thread);
    }
    irq_unlock(key);
}

void sys_trace_thread_sched_ready_user(struct k_thread *thread) {
    unsigned int key = irq_lock();
    struct k_thread *running = lateframe_zephyr_current();
    /* One that is woken before it has been switched out never said that it waits. */
    if (!is_dummy(thread) && !is_dummy(running) && (thread != running || is_leaving)) {
        track_t *track = of_thread(thread);
        uint32_t event = !k_is_in_isr()      ? LATEFRAME_FW_READY_BY_TASK
                         : track->is_delayed ? LATEFRAME_FW_READY_BY_TIMER
                                             : LATEFRAME_FW_READY_BY_INTERRUPT;
        track->is_delayed = false;
        lateframe_fw_task_event(event, &track->name);
        /* The lower number is the higher priority. */
        if (thread->base.prio < running->base.prio && !lateframe_zephyr_is_idle(running)) {
            lateframe_fw_task_event(LATEFRAME_FW_OUTRANKS, NULL);
        }
    }
    irq_unlock(key);
}

void sys_trace_thread_suspend_user(struct k_thread *thread) {
    unsigned int key = irq_lock();
    if (thread != lateframe_zephyr_current()) {
        lateframe_fw_task_event(LATEFRAME_FW_SUSPENDED, &of_thread(thread)->name);
    }
    irq_unlock(key);
}

/* A thread that another has aborted shows as gone only when its memory is used again. */
void sys_trace_thread_create_user(struct k_thread *thread) {
    unsigned int key = irq_lock();
    forget(thread);
    irq_unlock(key);
}

void sys_trace_thread_name_set_user(struct k_thread *thread) {
    unsigned int key = irq_lock();
    struct k_thread *running = lateframe_zephyr_current();
    track_t *track = find((uintptr_t)(thread != NULL ? thread : running));
    if (track != NULL) {
        track->key = 0;
        if (thread == NULL || thread == running) {
            lateframe_zephyr_switch_thread();
        }
    }
    irq_unlock(key);
}

void sys_trace_idle_user(void) { lateframe_zephyr_compare_clocks(true); }

#ifdef CONFIG_LATEFRAME_INTERRUPTS
enum { SYSTICK = 15, FIRST_IRQ = 16, MOST_NESTED = 8 };

/* What each open handler has to leave with. Deeper ones count as the one that they interrupted. */
static uint32_t entered[MOST_NESTED];
static uint32_t nested;

static track_t *of_exception(uint32_t number) {
    track_t *track = find(number);
    if (track != NULL) {
        return track;
    }
    char text[16];
    snprintk(text, sizeof text, "irq %d", (int)number - FIRST_IRQ);
    return add(number, number == SYSTICK ? "systick" : text);
}

void sys_trace_isr_enter_user(void) {
    unsigned int key = irq_lock();
    if (nested < MOST_NESTED) {
        entered[nested] = lateframe_fw_enter_interrupt(&of_exception(__get_IPSR())->name);
    }
    nested++;
    irq_unlock(key);
}

void sys_trace_isr_exit_user(void) {
    unsigned int key = irq_lock();
    if (nested > 0 && --nested < MOST_NESTED) {
        lateframe_fw_leave_interrupt(entered[nested]);
    }
    /* After a power state, the kernel's clock is right only once the handler has run. */
    if (nested == 0 && lateframe_zephyr_is_idle(lateframe_zephyr_current())) {
        lateframe_zephyr_compare_clocks(true);
    }
    irq_unlock(key);
}
#endif
