/* What the module's files share. This has not been built yet. */
#ifndef LATEFRAME_ZEPHYR_PORT_H
#define LATEFRAME_ZEPHYR_PORT_H

#include <lateframe_firmware.h>
#include <zephyr/kernel.h>

/* What starting the recording returned. */
extern int lateframe_zephyr_status;

/* Fills in the clock. */
void lateframe_zephyr_choose_clock(lateframe_fw_config_t *config);
/* Keeps the clock true from now on. It comes once the recording has started. */
void lateframe_zephyr_keep_clock(void);
/* Adds any time that the cycle counter missed in a sleep, and says whether another may follow. */
void lateframe_zephyr_compare_clocks(bool may_sleep);

/* Says which thread is running. */
void lateframe_zephyr_switch_thread(void);

/* k_current_get may read thread-local storage, which is the wrong thread's during a switch. */
static inline struct k_thread *lateframe_zephyr_current(void) {
    return k_sched_current_thread_query();
}

static inline bool lateframe_zephyr_is_idle(const struct k_thread *thread) {
    return thread->base.prio == K_IDLE_PRIO;
}

#endif
