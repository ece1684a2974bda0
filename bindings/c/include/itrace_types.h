/* The types and constants of itrace.h. */
#ifndef ITRACE_TYPES_H
#define ITRACE_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* Numbers that are checked at each use, and never followed as pointers. */
typedef void *itrace_logger_handle_t;
typedef void *itrace_profiler_handle_t;

/* The DSPs' are spelt as in FastRPC's remote.h, so either header may come first. */
#ifndef ADSP_DOMAIN_ID
#define ADSP_DOMAIN_ID 0
#endif
#ifndef MDSP_DOMAIN_ID
#define MDSP_DOMAIN_ID 1
#endif
#ifndef SDSP_DOMAIN_ID
#define SDSP_DOMAIN_ID 2
#endif
#ifndef CDSP_DOMAIN_ID
#define CDSP_DOMAIN_ID 3
#endif
#ifndef CDSP1_DOMAIN_ID
#define CDSP1_DOMAIN_ID 4
#endif
#define CPU_DOMAIN_ID 256

/* An int, since callers mix it with their own codes. */
typedef int itrace_return_t;
#define ITRACE_RET_SUCCESS 0
/* The set is registered, less events that are invalid or that this machine cannot count. */
#define ITRACE_RET_PARTIAL_REGISTRATION 1
/* The set is registered as far as the PMU holds it. The rest wait for the next registration. */
#define ITRACE_RET_EVENT_SET_OVERFLOW 2
#define ITRACE_RET_BAD_PARAM 3
/* It is closed, was never opened, or is NULL with no default. */
#define ITRACE_RET_BAD_HANDLE 4
/* Such as an end without a start, or a second periodic reader. */
#define ITRACE_RET_BAD_STATE 5
/* No event has that name. */
#define ITRACE_RET_INVALID_EVENT 6
#define ITRACE_RET_NOT_SUPPORTED 7
/* Nothing is attached to the domain, or it no longer answers. */
#define ITRACE_RET_NOT_ATTACHED 8
#define ITRACE_RET_FILE_ERROR 9
/* The system refused memory or a thread, or the library is at fault. */
#define ITRACE_RET_FAILURE 10

/* A section's difference runs from its start, and the timeline's from the reading before. */
typedef uint32_t itrace_processing_mode_t;
#define ITRACE_PM_DEFAULT 0 /* Delta for running counters, and else raw. */
#define ITRACE_PM_RAW 1
#define ITRACE_PM_DELTA 2
#define ITRACE_PM_NORMALIZED 3        /* Delta a second. */
#define ITRACE_PM_STID_FILTERING 0x10 /* May be added. An STID filters with or without it. */

/* Whose work PMU events count. */
typedef uint32_t itrace_stid_t;
#define ITRACE_STID_DISABLED 0
#define ITRACE_STID_PROCESS 0x8001
#define ITRACE_STID_THREAD 0x8002 /* The calling thread. */

typedef enum {
    ITRACE_RS_NOT_REGISTERED_YET,
    ITRACE_RS_REGISTERED,
    ITRACE_RS_INVALID_EVENT,      /* The domain has no such event. */
    ITRACE_RS_FAILED_REGISTRATION /* It has, but cannot count it now. */
} itrace_registration_status_t;

/* An event's id is a PMU opcode if it is below 0x8000. Others are in itrace_dsp_events_pmu.h and
 * itrace_cpu_events.h, or are one of these. */
#define ITRACE_DSP_EVENT_CUSTOM 0x10000  /* The running count that `client_method` gives. */
#define ITRACE_DSP_EVENT_PCYCLES 0x10001 /* A DSP's processor cycles. */

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): initialisers rely on this order. */
typedef struct {
    uint32_t event_id;
    itrace_processing_mode_t processing_mode;
    itrace_stid_t stid;
    /* Called on any thread that reads the events, until the event is deregistered. */
    uint64_t (*client_method)(void *client_handle);
    void *client_handle;
    itrace_registration_status_t status;
} itrace_event_t;

/* The most events that one registration attempts, and so the length of an array for them. */
#define ITRACE_MAX_NUM_REGISTERED_EVENTS 32

#define ITRACE_VALUE_UNAVAILABLE 0
#define ITRACE_VALUE_EXACT 1
#define ITRACE_VALUE_SCALED 2 /* It had the PMU for part of the time only. */

typedef struct {
    uint32_t event_id;
    uint32_t quality; /* One of ITRACE_VALUE_*. */
    int64_t value;    /* Raw, whatever the event's mode. */
} itrace_measured_event_t;

/* One reading of the registered events, in their order. */
typedef struct {
    uint64_t time_ns; /* On the domain's own clock: CLOCK_MONOTONIC on the CPU. */
    uint32_t num_events;
    uint32_t reserved;
    itrace_measured_event_t events[ITRACE_MAX_NUM_REGISTERED_EVENTS];
} itrace_measured_events_t;

/* The outputs name it "section N". */
typedef uint32_t itrace_section_id_t;

#endif
