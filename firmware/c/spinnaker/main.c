/* profiler.h's three writers on an ARM9: the main loop, an IRQ and an FIQ, each in its own tag. */
#define PROFILER_ENABLED
#include <profiler.h>
#include <stdio.h>

enum { TIMER, DMA, PACKET };
enum { STEPS = 5000, ROOM = 40000 };
enum { VIC_SELECT_FIQ = 3, VIC_ENABLE = 4, IRQ_LINE = 16, FIQ_LINE = 32 };

static volatile uint32_t *const vic = (volatile uint32_t *)0x10140000;
static volatile uint32_t *const other_timers = (volatile uint32_t *)0x101E3000;
static volatile unsigned irqs, fiqs;
static uint32_t region[PROFILER_N_HEADER_WORDS + (2 * ROOM)];

static void work(uint32_t turns) {
    for (volatile uint32_t turn = 0; turn < turns; turn++) {
    }
}

void on_irq(void) { /* NOLINT(misc-use-internal-linkage): start.s calls it. */
    profiler_write_entry_disable_fiq(PROFILER_ENTER | DMA);
    tc[T1_INT_CLR] = 1;
    work(10 + (irqs++ % 7));
    profiler_write_entry_disable_fiq(PROFILER_EXIT | DMA);
}

void on_fiq(void) { /* NOLINT(misc-use-internal-linkage): start.s calls it. */
    profiler_write_entry(PROFILER_ENTER | PACKET);
    other_timers[T1_INT_CLR] = 1;
    work(fiqs++ % 5);
    profiler_write_entry(PROFILER_EXIT | PACKET);
}

static void interrupt_every(volatile uint32_t *timers, uint32_t microseconds) {
    timers[T1_LOAD] = microseconds;
    timers[T1_CONTROL] = 0xE2; /* Enabled, periodic, interrupting, 32 bits. */
}

static void save(const char *name) {
    FILE *file = fopen(name, "wb");
    if (file) {
        fwrite(region, sizeof region, 1, file);
        fclose(file);
    }
}

int main(void) {
    region[0] = ROOM;
    profiler_init(region);
    interrupt_every(tc, 97);
    interrupt_every(other_timers, 61);
    vic[VIC_SELECT_FIQ] = FIQ_LINE;
    vic[VIC_ENABLE] = IRQ_LINE | FIQ_LINE;
    for (uint32_t step = 0; step < STEPS; step++) {
        profiler_write_entry_disable_irq_fiq(PROFILER_ENTER | TIMER);
        work(40 + (step % 11));
        profiler_write_entry_disable_irq_fiq(PROFILER_EXIT | TIMER);
    }
    tc[T1_CONTROL] = 0;
    other_timers[T1_CONTROL] = 0;

    save("unfinalised.bin");
    profiler_finalise();
    save("region.bin");
    printf("dma %u\npacket %u\ntimer %d\n", irqs, fiqs, STEPS);
    return 0;
}
