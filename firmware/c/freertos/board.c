#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define NVIC_ENABLE REGISTER(0xE000E100)
#define ICSR REGISTER(0xE000ED04)
#define TICK_IS_PENDING (1u << 26)
#define NVIC_PENDING REGISTER(0xE000E200)
#define NVIC_UNPEND REGISTER(0xE000E280)
/* Those of interrupts 8 to 11. Both boards' second timer is 9. */
#define NVIC_PRIORITIES REGISTER(0xE000E408)
#define INTERRUPT (1u << 9)

volatile bool board_clock_stops;

#ifdef __ARM_FP

#define TIMER(number) ((volatile uint32_t *)(0x40000000 + 0x1000 * (number)))
enum { CONTROL, VALUE, RELOAD, CLEAR };

static void run_clock(bool runs) { TIMER(0)[CONTROL] = runs; }

lateframe_fw_config_t board_start_clock(void) {
    TIMER(0)[RELOAD] = TIMER(0)[VALUE] = UINT32_MAX;
    run_clock(true);
    return (lateframe_fw_config_t){
        .counter = &TIMER(0)[VALUE], .bits = 32, .hertz = BOARD_HERTZ, .counts_down = true};
}

static void start_timer(uint32_t ticks) {
    TIMER(1)[CONTROL] = 0;
    if (ticks > 0) {
        TIMER(1)[RELOAD] = TIMER(1)[VALUE] = ticks;
        TIMER(1)[CONTROL] = 9;
    }
}

void board_acknowledge(void) { TIMER(1)[CLEAR] = 1; }

#else

#define TIMER(number, offset) REGISTER(0x40008000 + 0x1000 * (number) + (offset))
enum { START = 0, STOP = 4, CLEAR = 0xC, CAPTURE = 0x40, MATCHED = 0x140, SHORTCUTS = 0x200 };
enum { INTERRUPT_ENABLE = 0x304, WIDTH = 0x508, PRESCALER = 0x510, COMPARE = 0x540 };

static uint32_t stopped_at, ticks_stopped;

static uint32_t latch(void) {
    TIMER(0, CAPTURE) = 1;
    return TIMER(0, COMPARE);
}

static uint32_t read_clock(void) { return latch() - ticks_stopped; }

/* QEMU's timer loses a part of its count when it is stopped, so this one only seems to stop. */
static void run_clock(bool runs) {
    ticks_stopped += runs ? latch() - stopped_at : 0;
    stopped_at = latch();
}

lateframe_fw_config_t board_start_clock(void) {
    TIMER(0, WIDTH) = 3;
    TIMER(0, PRESCALER) = 0;
    TIMER(0, START) = 1;
    return (lateframe_fw_config_t){.read = read_clock, .bits = 32, .hertz = BOARD_HERTZ};
}

static void start_timer(uint32_t ticks) {
    TIMER(1, STOP) = 1;
    if (ticks > 0) {
        TIMER(1, WIDTH) = 3;
        TIMER(1, PRESCALER) = 0;
        TIMER(1, COMPARE) = ticks;
        TIMER(1, SHORTCUTS) = 1;
        TIMER(1, INTERRUPT_ENABLE) = 1u << 16;
        TIMER(1, CLEAR) = 1;
        TIMER(1, START) = 1;
    }
}

void board_acknowledge(void) { TIMER(1, MATCHED) = 0; }

#endif

void board_sleep(void) {
    if (board_clock_stops) {
        run_clock(false);
    }
    while (!(ICSR & TICK_IS_PENDING) && !(NVIC_PENDING & INTERRUPT)) {
        work_us(20);
    }
    if (board_clock_stops) {
        run_clock(true);
    }
}

void board_interrupt_every(uint32_t us) {
    start_timer(us * (BOARD_HERTZ / 1000000));
    board_acknowledge();
    NVIC_UNPEND = INTERRUPT;
    NVIC_PRIORITIES = 0x80u << 8;
    NVIC_ENABLE = INTERRUPT;
}

void work_us(uint32_t us) {
    /* A turn is two instructions of 64 ns. */
    uint32_t turns = us * 125 / 16 + 1;
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
}
