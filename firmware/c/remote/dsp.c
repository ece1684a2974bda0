/* The DSP's program. It serves the profiler on its standard input and output, and does jobs. */
#include <itrace.h>

#include "jobs.h"
#include "port.h"
#include "system.h"

#define CHECK(condition)     \
    do {                     \
        if (!(condition)) {  \
            return __LINE__; \
        }                    \
    } while (0)
#define OK(call) CHECK((call) == ITRACE_RET_SUCCESS)

static uint32_t filter(uint32_t units) {
    OK(itrace_register_thread(NULL, "worker"));
    OK(itrace_start_section(NULL, "filter", NULL));
    work(units, OWN_STID);
    work(OTHER_WORK, OWN_STID + 1);
    OK(itrace_start_section_with_section_id(NULL, 7, NULL));
    work(10, OWN_STID);
    OK(itrace_end_section(NULL, NULL));
    itrace_start_section_no_events(12);
    work(5, OWN_STID);
    itrace_end_section_no_events();
    OK(itrace_add_marker(NULL, "filtered"));
    sleep_us(2000);
    OK(itrace_end_section(NULL, NULL));
    return 0;
}

static uint64_t read_word(void *word) { return *(uint64_t *)word; }

/* A counter's function must not reach the profiler, and is told so. */
static uint64_t call_back(void *unused) {
    (void)unused;
    return itrace_add_marker(NULL, "never");
}

static uint32_t identify(void) {
    uint32_t domain = 0;
    uint32_t version = 0;
    char name[ITRACE_MAX_LENGTH_DSP_VERSION];
    OK(itrace_get_domain(NULL, &domain));
    OK(itrace_get_itrace_version(NULL, &version));
    OK(itrace_get_dsp_version(NULL, name));
    CHECK(domain == CDSP_DOMAIN_ID && name[1] == '6' && name[3] == 0);
    CHECK(version == (ITRACE_VERSION_MAJOR << 16 | ITRACE_VERSION_MINOR));
    OK(itrace_set_default_profiler(NULL));
    CHECK(itrace_get_domain(NULL, NULL) == ITRACE_RET_BAD_PARAM);
    CHECK(itrace_start_section(NULL, NULL, NULL) == ITRACE_RET_BAD_PARAM);
    CHECK(itrace_end_section(NULL, NULL) == ITRACE_RET_BAD_STATE);
    CHECK(itrace_flush_log(NULL) == ITRACE_RET_NOT_SUPPORTED);
    CHECK(lateframe_dsp_start(&port) == ITRACE_RET_BAD_STATE);
    OK(itrace_start_periodic_events_reader(NULL, 0, 0));
    CHECK(itrace_start_periodic_events_reader(NULL, 0, 0) == ITRACE_RET_BAD_STATE);
    CHECK(lateframe_dsp_tick() <= ITRACE_DEFAULT_EVENTS_READER_PERIOD_US + 1);
    OK(itrace_end_periodic_events_reader(NULL));
    return 0;
}

static uint32_t own_events(void) {
    static uint64_t items = 40;
    static itrace_event_t events[ITRACE_MAX_NUM_REGISTERED_EVENTS];
    static itrace_measured_events_t before;
    static itrace_measured_events_t after;
    itrace_event_t customs[] = {
        {.event_id = ITRACE_DSP_EVENT_CUSTOM, .client_method = read_word, .client_handle = &items},
        {.event_id = ITRACE_DSP_EVENT_CUSTOM, .client_method = call_back},
    };
    int count = 0;
    itrace_stid_t stid = ITRACE_STID_THREAD;

    OK(itrace_add_event_by_id(NULL, 0x21));
    OK(itrace_add_event(NULL, customs));
    CHECK(itrace_register_events(NULL, NULL, NULL) == ITRACE_RET_BAD_PARAM);
    OK(itrace_remove_all_events(NULL));

    /* Two of the user's, the five that have names, and four opcodes, of which the last must wait.
     */
    OK(itrace_add_events(NULL, customs, 2));
    OK(itrace_add_all_pmu_events(NULL));
    for (uint32_t opcode = 0x21; opcode <= 0x24; opcode++) {
        OK(itrace_add_event_by_id(NULL, opcode));
    }
    OK(itrace_add_event_set(NULL, "last set"));
    OK(itrace_add_event_by_id(NULL, LAST_OPCODE + 1));
    OK(itrace_add_event_by_id(NULL, 0x25));
    OK(itrace_configure_pmu_policy(NULL, 1, 8, -1));
    OK(itrace_set_stid(NULL, &stid));
    CHECK(itrace_register_events(NULL, events, &count) == ITRACE_RET_EVENT_SET_OVERFLOW);
    CHECK(stid == OWN_STID && count == 10 && events[9].status == ITRACE_RS_REGISTERED);
    OK(itrace_get_num_events_left_to_register(NULL, &count));
    CHECK(count == 3);

    OK(itrace_start_section(NULL, "own", &before));
    items += 2;
    work(3, OWN_STID);
    work(OTHER_WORK, OWN_STID + 1);
    OK(itrace_end_section(NULL, &after));
    CHECK(after.num_events == 10 && after.time_ns > before.time_ns);
    CHECK(after.events[0].value == 42 && after.events[1].value == ITRACE_RET_BAD_STATE);
    CHECK(after.events[5].event_id == ITRACE_DSP_EVENT_PMU_COMMITTED_FPS);
    CHECK(after.events[5].value == 3LL * 0x50 && after.events[5].quality == ITRACE_VALUE_EXACT);

    OK(itrace_register_events(NULL, events, &count));
    CHECK(count == 1 && events[0].event_id == 0x24);
    OK(itrace_set_processing_mode(NULL, ITRACE_PM_RAW));
    CHECK(itrace_register_events(NULL, events, &count) == ITRACE_RET_PARTIAL_REGISTRATION);
    CHECK(count == 2 && events[0].status == ITRACE_RS_INVALID_EVENT);
    OK(itrace_get_registered_events(NULL, events, &count));
    CHECK(count == 1 && events[0].event_id == 0x25 && events[0].processing_mode == ITRACE_PM_RAW);
    OK(itrace_deregister_events(NULL));
    OK(itrace_read_events(NULL, &after));
    CHECK(after.num_events == 0);
    return identify();
}

static uint32_t tell_time(void) {
    itrace_event_t event = {.event_id = ITRACE_DSP_EVENT_CUSTOM,
                            .processing_mode = ITRACE_PM_RAW,
                            .client_method = read_word,
                            .client_handle = &true_ns};
    OK(itrace_add_event(NULL, &event));
    OK(itrace_register_events(NULL, NULL, NULL));
    return 0;
}

static uint32_t threads(uint32_t depth) {
    running_thread = 2;
    OK(itrace_start_section(NULL, "first", NULL));
    work(1, OWN_STID);
    running_thread = 3;
    OK(itrace_start_section(NULL, "second", NULL));
    work(2, OWN_STID);
    running_thread = 2;
    OK(itrace_end_section(NULL, NULL));
    for (uint32_t level = 0; level < depth; level++) {
        OK(itrace_start_section(NULL, "deep", NULL));
    }
    for (uint32_t level = 0; level < depth; level++) {
        OK(itrace_end_section(NULL, NULL));
    }
    CHECK(itrace_end_section(NULL, NULL) == ITRACE_RET_BAD_STATE);
    work(4, OWN_STID);
    running_thread = 3;
    OK(itrace_end_section(NULL, NULL));
    running_thread = 1;
    return 0;
}

static uint32_t perform(struct job job) {
    switch (job.kind) {
    case JOB_FILTER:
        return filter(job.amount);
    case JOB_OWN_EVENTS:
        return own_events();
    case JOB_TELL_TIME:
        return tell_time();
    case JOB_READ:
        OK(itrace_read_events(NULL, NULL));
        return 0;
    case JOB_THREADS:
        return threads(job.amount);
    case JOB_FLOOD:
        for (uint32_t done = 0; done < job.amount; done++) {
            itrace_start_section_no_events(1);
            itrace_end_section_no_events();
        }
        return 0;
    case JOB_TAKE_PMU:
        counters_of_others = job.amount;
        return 0;
    case JOB_CHECK_CLOSED:
        itrace_start_section_no_events(2);
        itrace_end_section_no_events();
        CHECK(itrace_start_section(NULL, "never", NULL) == ITRACE_RET_BAD_HANDLE);
        return 0;
    default:
        return 0;
    }
}

static void do_job(void) {
    struct job job;
    if (read_some(JOB_SOCKET, &job, sizeof job) != sizeof job) {
        quit(0);
    }
    const uint32_t failed_line = perform(job);
    write_all(JOB_SOCKET, &failed_line, sizeof failed_line);
    if (job.kind == JOB_STALL) {
        sleep_us(job.amount * 1000);
    } else if (job.kind == JOB_DIE) {
        quit(1);
    }
}

int main(void) {
    static const char banner[] = "A console may share the link.\n";
    write_all(1, banner, sizeof banner - 1);
    if (lateframe_dsp_start(&port) != ITRACE_RET_SUCCESS) {
        return 1;
    }
    for (;;) {
        const int ready = wait_for(JOB_SOCKET, 0, lateframe_dsp_tick());
        if (ready == JOB_SOCKET) {
            do_job();
        } else if (ready == 0) {
            uint8_t bytes[64];
            const int length = read_some(0, bytes, sizeof bytes);
            if (length <= 0) {
                return 0;
            }
            lateframe_dsp_receive(bytes, length);
        }
    }
}
