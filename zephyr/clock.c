/* The recorder's clock: a Cortex-M's cycle counter, or else the kernel's. This has not been built
 * yet.
 *
 * The cycle counter may stop while the core sleeps. The kernel's clock does not, but it may be as
 * slow as 32,768 Hz. So events take the first, and time asleep is added from the second.
 */
#include "port.h"

#include <zephyr/sys/printk.h>

/* NULL where events take the kernel's clock. */
static const volatile uint32_t *cycle_counter;
static uint32_t fastest_hertz;
static uint32_t last_kernel_cycles;

static uint32_t read_kernel_cycles(void) { return k_cycle_get_32(); }

#ifdef CONFIG_LATEFRAME_DWT
/* A clock that has not moved in this many readings is taken to stand still. */
enum { MOST_READINGS = 1000000, MEASURED_PART_OF_SECOND = 100 };

/* Reads both clocks just as the kernel's moves on. False if it does not. */
static bool read_both(const volatile uint32_t *counter, uint32_t *kernel, uint32_t *own) {
    unsigned int key = irq_lock();
    uint32_t before = k_cycle_get_32();
    *kernel = before;
    for (uint32_t left = MOST_READINGS; left > 0 && *kernel == before; left--) {
        *kernel = k_cycle_get_32();
    }
    *own = *counter;
    irq_unlock(key);
    return *kernel != before;
}

/* It is 0 if either clock stands still. Zephyr has no portable way to ask for the core's rate. */
static uint32_t measure_hertz(const volatile uint32_t *counter) {
    uint32_t kernel_hertz = sys_clock_hw_cycles_per_sec();
    uint32_t first_kernel, first_own, kernel, own;
    if (!read_both(counter, &first_kernel, &first_own)) {
        return 0;
    }
    do {
        if (!read_both(counter, &kernel, &own)) {
            return 0;
        }
    } while (kernel - first_kernel < kernel_hertz / MEASURED_PART_OF_SECOND);
    return (uint32_t)((uint64_t)(own - first_own) * kernel_hertz / (kernel - first_kernel));
}

static void choose_cycle_counter(lateframe_fw_config_t *config) {
    const volatile uint32_t *counter = lateframe_fw_start_dwt();
    uint32_t hertz = measure_hertz(counter);
    if (hertz == 0) {
        printk("lateframe: the DWT does not count, so times are from the kernel's clock\n");
        return;
    }
    config->counter = cycle_counter = counter;
    config->read = NULL;
    config->hertz = CONFIG_LATEFRAME_DWT_HZ > 0 ? CONFIG_LATEFRAME_DWT_HZ : hertz;
}
#endif

void lateframe_zephyr_choose_clock(lateframe_fw_config_t *config) {
    uint32_t kernel_hertz = sys_clock_hw_cycles_per_sec();
    config->read = read_kernel_cycles;
    config->bits = 32;
    config->hertz = kernel_hertz;
#ifdef CONFIG_LATEFRAME_DWT
    choose_cycle_counter(config);
#endif
    fastest_hertz = MAX(config->hertz, kernel_hertz);
}

void lateframe_zephyr_compare_clocks(bool may_sleep) {
    if (cycle_counter == NULL) {
        return;
    }
    unsigned int key = irq_lock();
    uint32_t now = k_cycle_get_32();
    lateframe_fw_clock_ticked(now - last_kernel_cycles, sys_clock_hw_cycles_per_sec());
    last_kernel_cycles = now;
    if (may_sleep) {
        lateframe_fw_begin_sleep();
    }
    irq_unlock(key);
}

static void keep_time(struct k_timer *timer) {
    (void)timer;
    lateframe_zephyr_compare_clocks(lateframe_zephyr_is_idle(lateframe_zephyr_current()));
    lateframe_fw_keep_time();
}

K_TIMER_DEFINE(lateframe_wrap_timer, keep_time, NULL);

void lateframe_zephyr_keep_clock(void) {
    /* Four times for each wrap of the faster clock. */
    uint32_t ms = (uint32_t)MIN((UINT64_C(1) << 30) * MSEC_PER_SEC / fastest_hertz, 3600000);
    lateframe_zephyr_compare_clocks(false);
    k_timer_start(&lateframe_wrap_timer, K_MSEC(ms), K_MSEC(ms));
}
