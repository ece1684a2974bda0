/* SpiNNaker's profiler, with the same region byte for byte. docs/spinnaker.md is its manual.
 *
 * The writers do something only where PROFILER_ENABLED is defined. With spin1_api.h on the include
 * path they use timer 2 and its masking. Elsewhere, define PROFILER_READ_TIMER() as a timer that
 * counts down through 32 bits; a host has one of 200 MHz by default.
 */
#ifndef LATEFRAME_SPINNAKER_PROFILER_H
#define LATEFRAME_SPINNAKER_PROFILER_H

#include <stdint.h>

#if !defined(PROFILER_READ_TIMER) && defined(__has_include)
#if __has_include(<spin1_api.h>)
#include <spin1_api.h>
#define LATEFRAME_HAS_SPIN1_
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define PROFILER_N_HEADER_WORDS 1

struct profiler_region {
    /* The room in samples until profiler_finalise, and then the number of words written. */
    uint32_t count;
    /* For each sample, the timer and then the tag. */
    __extension__ uint32_t samples[];
};

struct profiler_state {
    uint32_t *count;
    uint32_t samples_remaining;
    uint32_t *output;
};

extern struct profiler_state profiler_state;

/* Combine one with a tag by |. The first is bit 31. */
enum profiler_event { PROFILER_ENTER = INT32_MIN, PROFILER_EXIT = 0 };

/* Takes the room from the region's first word, and starts timer 2 on SpiNNaker. */
void profiler_init(uint32_t *data_region);
/* Puts the number of words written into the region's first word. */
void profiler_finalise(void);

#ifdef LATEFRAME_HAS_SPIN1_

#define PROFILER_READ_TIMER() (tc[T2_COUNT])
#define LATEFRAME_MASK_FIQ_() spin1_fiq_disable()
#define LATEFRAME_UNMASK_(before) spin1_mode_restore(before)

static inline uint32_t lateframe_mask_irq_fiq_(void) {
    uint32_t before = spin1_irq_disable();
    spin1_fiq_disable();
    return before;
}

static inline void lateframe_profiler_init_(uint32_t *data_region) {
    profiler_init(data_region);
    if (profiler_state.samples_remaining > 0) {
        tc[T2_CONTROL] = 0x82; /* Enabled, 32 bits, free-running, not divided. */
        tc[T2_LOAD] = 0;
    }
}
#define profiler_init(data_region) lateframe_profiler_init_(data_region)

#else

uint32_t lateframe_spinnaker_timer(void);
uint32_t lateframe_spinnaker_lock(void);
void lateframe_spinnaker_unlock(uint32_t key);

#ifndef PROFILER_READ_TIMER
#if defined(PROFILER_ENABLED) && !defined(__unix__) && !defined(__APPLE__)
#error "define PROFILER_READ_TIMER() as a timer that counts down through 32 bits"
#endif
#define PROFILER_READ_TIMER() lateframe_spinnaker_timer()
#endif
#define lateframe_mask_irq_fiq_() lateframe_spinnaker_lock()
#define LATEFRAME_MASK_FIQ_() lateframe_spinnaker_lock()
#define LATEFRAME_UNMASK_(before) lateframe_spinnaker_unlock(before)

#endif

#ifdef PROFILER_ENABLED

/* A full region drops the sample. */
static inline void profiler_write_entry(uint32_t tag) {
    if (profiler_state.samples_remaining > 0) {
        uint32_t *sample = profiler_state.output;
        sample[0] = PROFILER_READ_TIMER();
        sample[1] = tag;
        profiler_state.output = sample + 2;
        profiler_state.samples_remaining--;
    }
}

/* For code that any interrupt which writes too may break into. */
static inline void profiler_write_entry_disable_irq_fiq(uint32_t tag) {
    uint32_t before = lateframe_mask_irq_fiq_();
    __asm__ __volatile__("" ::: "memory");
    profiler_write_entry(tag);
    __asm__ __volatile__("" ::: "memory");
    LATEFRAME_UNMASK_(before);
}

/* For code that only a fast interrupt may break into. */
static inline void profiler_write_entry_disable_fiq(uint32_t tag) {
    uint32_t before = LATEFRAME_MASK_FIQ_();
    __asm__ __volatile__("" ::: "memory");
    profiler_write_entry(tag);
    __asm__ __volatile__("" ::: "memory");
    LATEFRAME_UNMASK_(before);
}

#else

#define profiler_write_entry(tag) ((void)0)
#define profiler_write_entry_disable_irq_fiq(tag) ((void)0)
#define profiler_write_entry_disable_fiq(tag) ((void)0)

#endif

#ifdef __cplusplus
}
#endif

#endif
