/* Starts the recording before main. This has not been built yet. */
#include "port.h"

#include <synaptic/syn_prof.h>
#include <zephyr/init.h>
#include <zephyr/logging/log.h>
#include <zephyr/sys/printk.h>

LOG_MODULE_REGISTER(lateframe);

/* An application that has a tensor arena defines this. */
__attribute__((weak)) void lateframe_arena_stats(uint32_t *used, uint32_t *peak);

/* Not cleared at boot, so that each start has a number of its own. */
static __noinit uint8_t buffer[CONFIG_LATEFRAME_BUFFER_SIZE];

int lateframe_zephyr_status;

static uint32_t lock(void) { return irq_lock(); }
static void unlock(uint32_t key) { irq_unlock(key); }

static void print_line(const char *line) {
    if (IS_ENABLED(CONFIG_LOG)) {
        LOG_INF("%s", line);
    } else {
        printk("%s\n", line);
    }
}

static int start_lateframe(void) {
    lateframe_fw_config_t config = {.core = CONFIG_LATEFRAME_CORE, .names = CONFIG_LATEFRAME_NAMES};
    /* The recorder's own lock is faster, but it would hold up zero-latency interrupts. */
    if (!IS_ENABLED(CONFIG_CPU_CORTEX_M) || IS_ENABLED(CONFIG_ZERO_LATENCY_IRQS)) {
        config.lock = lock;
        config.unlock = unlock;
    }
    lateframe_zephyr_choose_clock(&config);
    syn_prof_port_t port = {.log = print_line, .arena = lateframe_arena_stats};
    syn_prof_set_port(&port);
#ifdef CONFIG_LATEFRAME_THREADS
    lateframe_fw_on_start(lateframe_zephyr_switch_thread);
#endif

    uint8_t frames = CONFIG_LATEFRAME_WORST_FRAMES;
    lateframe_zephyr_status =
        frames > 0 ? lateframe_fw_start_worst_frames(buffer, sizeof buffer, &config, frames)
                   : lateframe_fw_start(buffer, sizeof buffer, &config);
    if (lateframe_zephyr_status != 0) {
        /* The kernel ignores what this returns, and the log may be off or filtered. */
        printk("lateframe is not recording: %s\n", lateframe_fw_error(lateframe_zephyr_status));
        return -EINVAL;
    }
    lateframe_zephyr_keep_clock();
    return 0;
}

SYS_INIT(start_lateframe, APPLICATION, 0);
