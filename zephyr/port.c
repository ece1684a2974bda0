/* What lateframe needs of a board, from Zephyr's kernel. This has not been built yet. */
#include <lateframe_firmware.h>
#include <synaptic/syn_prof.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/sys/printk.h>

LOG_MODULE_REGISTER(lateframe);

/* An application that has a tensor arena defines this. */
__attribute__((weak)) void lateframe_arena_stats(uint32_t *used, uint32_t *peak);

/* Not cleared at boot, so that each start has a number of its own. */
static __noinit uint8_t buffer[CONFIG_LATEFRAME_BUFFER_SIZE];

static uint32_t read_cycles(void) { return k_cycle_get_32(); }
static uint32_t lock(void) { return irq_lock(); }
static void unlock(uint32_t key) { irq_unlock(key); }
static void log_line(const char *line) { LOG_INF("%s", line); }

static void keep_time(struct k_timer *timer) {
    (void)timer;
    lateframe_fw_keep_time();
}

K_TIMER_DEFINE(lateframe_wrap_timer, keep_time, NULL);

#ifdef CONFIG_LATEFRAME_THREADS
void sys_trace_thread_switched_in_user(void) {
    /* k_current_get may read thread-local storage, which is not yet this thread's. */
    k_tid_t thread = k_sched_current_thread_query();
    const char *text = k_thread_name_get(thread);
    char address[24];
    if (text == NULL || text[0] == 0) {
        snprintk(address, sizeof address, "%p", (void *)thread);
        text = address;
    }
    lateframe_fw_name_t name = lateframe_fw_name(text);
    lateframe_fw_switch_task(&name);
}
#endif

static int start_lateframe(void) {
    lateframe_fw_config_t config = {
        .read = read_cycles,
        .bits = 32,
        .hertz = sys_clock_hw_cycles_per_sec(),
        .core = CONFIG_LATEFRAME_CORE,
        .names = CONFIG_LATEFRAME_NAMES,
        .lock = lock,
        .unlock = unlock,
    };
    syn_prof_port_t port = {.log = log_line, .arena = lateframe_arena_stats};
    syn_prof_set_port(&port);

    uint8_t frames = CONFIG_LATEFRAME_WORST_FRAMES;
    int status = frames > 0
                     ? lateframe_fw_start_worst_frames(buffer, sizeof buffer, &config, frames)
                     : lateframe_fw_start(buffer, sizeof buffer, &config);
    if (status != 0) {
        LOG_ERR("not recording: %s", lateframe_fw_error(status));
        return -EINVAL;
    }
#ifdef CONFIG_LATEFRAME_THREADS
    sys_trace_thread_switched_in_user();
#endif
    /* Four times for each wrap of the counter. */
    k_timer_start(&lateframe_wrap_timer, K_CYC(1U << 30), K_CYC(1U << 30));
    return 0;
}

SYS_INIT(start_lateframe, APPLICATION, 0);
