/* The application's own calls from the host to the DSP, which stand in for FastRPC. They have a
 * socket of their own, apart from the profiler's link. */
#ifndef JOBS_H
#define JOBS_H

#include <stdint.h>

enum { JOB_SOCKET = 9 };

enum job_kind {
    /* A section with `amount` units of the DSP process's work, 15 more in two inner sections, and
     * OTHER_WORK of another process's. */
    JOB_FILTER,
    JOB_OWN_EVENTS,   /* Registers and checks events of the DSP's own choosing. */
    JOB_TELL_TIME,    /* Registers a counter that gives the true time of each reading. */
    JOB_READ,         /* Reads the events. */
    JOB_THREADS,      /* Two threads whose sections overlap, and one nested `amount` deep. */
    JOB_FLOOD,        /* `amount` sections without events. */
    JOB_TAKE_PMU,     /* Another user takes `amount` counters, and gives them up if waited for. */
    JOB_CHECK_CLOSED, /* Checks that no profiler is open. */
    JOB_STALL,        /* Answers, and then serves nothing for `amount` ms. */
    JOB_DIE,
};

/* The answer is one word: 0, or the line of the check that failed. */
struct job {
    uint32_t kind;
    uint32_t amount;
};

/* A unit of work takes this many cycles, and has as many of each PMU event as the event's opcode.
 */
enum { CYCLES_A_UNIT = 100, OTHER_WORK = 1000, OWN_STID = 5, LAST_OPCODE = 0x1ff };

#endif
