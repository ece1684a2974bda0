/* Drives the DSP through itrace.h: `host SCENARIO`, with the DSP attached by LATEFRAME_CDSP. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <itrace.h>
#include <lateframe.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "jobs.h"

static void check(int holds, const char *text, int line) {
    if (!holds) {
        (void)fprintf(stderr, "host.c:%d: not so: %s (%s)\n", line, text, itrace_get_last_error());
        _exit(1);
    }
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == ITRACE_RET_SUCCESS)

static int jobs;
static itrace_logger_handle_t logger;
static itrace_profiler_handle_t cpu;
static itrace_profiler_handle_t dsp;
static itrace_event_t events[ITRACE_MAX_NUM_REGISTERED_EVENTS];
static int count;

static void run(enum job_kind kind, uint32_t amount) {
    const struct job job = {kind, amount};
    uint32_t failed_line = 0;
    CHECK(write(jobs, &job, sizeof job) == sizeof job);
    CHECK(read(jobs, &failed_line, sizeof failed_line) == sizeof failed_line);
    if (failed_line) {
        (void)fprintf(stderr, "dsp.c:%u: a check failed\n", failed_line);
        _exit(1);
    }
}

static void call_filter(uint32_t units) {
    OK(itrace_start_section(NULL, "call", NULL));
    usleep(1000);
    run(JOB_FILTER, units);
    usleep(1000);
    OK(itrace_end_section(NULL, NULL));
}

static void open_both(size_t log_size) {
    OK(itrace_open_logger(CPU_DOMAIN_ID, &logger));
    OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, &cpu));
    OK(itrace_open_profiler(logger, CDSP_DOMAIN_ID, log_size, &dsp));
}

static void add_opcodes(uint32_t first, uint32_t number) {
    for (uint32_t opcode = first; opcode < first + number; opcode++) {
        OK(itrace_add_event_by_id(dsp, opcode));
    }
}

static int left(void) {
    int number = -1;
    OK(itrace_get_num_events_left_to_register(dsp, &number));
    return number;
}

/* How much the first registered event counts over one job. */
static int64_t counted(uint32_t units) {
    itrace_measured_events_t before;
    itrace_measured_events_t after;
    OK(itrace_read_events(dsp, &before));
    run(JOB_FILTER, units);
    OK(itrace_read_events(dsp, &after));
    CHECK(after.num_events > 0 && after.time_ns >= before.time_ns + 2000000);
    return after.events[0].value - before.events[0].value;
}

static void identity(void) {
    uint32_t number = 0;
    char version[ITRACE_MAX_LENGTH_DSP_VERSION];
    itrace_profiler_handle_t other = NULL;
    OK(itrace_get_domain(dsp, &number));
    CHECK(number == CDSP_DOMAIN_ID);
    OK(itrace_get_itrace_version(dsp, &number));
    CHECK(number == (ITRACE_VERSION_MAJOR << 16 | ITRACE_VERSION_MINOR));
    OK(itrace_get_dsp_version(dsp, version));
    CHECK(strcmp(version, "v67") == 0);
    CHECK(itrace_open_profiler(logger, ADSP_DOMAIN_ID, 0, &other) == ITRACE_RET_NOT_ATTACHED);
    CHECK(strstr(itrace_get_last_error(), "LATEFRAME_ADSP") != NULL);
    CHECK(itrace_open_profiler(logger, CDSP_DOMAIN_ID, 0, &other) == ITRACE_RET_BAD_STATE);
    CHECK(itrace_end_section(dsp, NULL) == ITRACE_RET_BAD_STATE);
}

static void sets(void) {
    add_opcodes(1, 1);
    OK(itrace_add_event_by_id(dsp, ITRACE_DSP_EVENT_PCYCLES));
    CHECK(itrace_register_events(dsp, NULL, NULL) == ITRACE_RET_BAD_PARAM);
    OK(itrace_remove_all_events(dsp));

    OK(itrace_add_event_by_id(dsp, ITRACE_DSP_EVENT_PCYCLES));
    add_opcodes(1, 11);
    CHECK(itrace_register_events(dsp, events, &count) == ITRACE_RET_EVENT_SET_OVERFLOW);
    CHECK(count == 9 && events[8].event_id == 8 && events[8].status == ITRACE_RS_REGISTERED);
    CHECK(left() == 3 && counted(20) == (20LL + 15 + OTHER_WORK) * CYCLES_A_UNIT);
    add_opcodes(LAST_OPCODE + 1, 1);
    CHECK(itrace_register_events(dsp, events, &count) == ITRACE_RET_PARTIAL_REGISTRATION);
    CHECK(count == 4 && events[3].status == ITRACE_RS_INVALID_EVENT);
    CHECK(left() == 0 && counted(20) == (20LL + 15 + OTHER_WORK) * 9);

    itrace_stid_t stid = ITRACE_STID_PROCESS;
    OK(itrace_set_stid(dsp, &stid));
    CHECK(stid == OWN_STID && counted(20) == (20LL + 15) * 9);
    stid = OWN_STID + 1;
    OK(itrace_set_stid(dsp, &stid));
    CHECK(counted(20) == OTHER_WORK * 9LL);
    stid = 0x1234;
    CHECK(itrace_set_stid(dsp, &stid) == ITRACE_RET_NOT_SUPPORTED);
    OK(itrace_deregister_events(dsp));
}

static void policy(void) {
    add_opcodes(1, 3 + 2 + 4 + 8);
    OK(itrace_configure_pmu_policy(dsp, 1, 3, -1));
    CHECK(itrace_register_events(dsp, NULL, &count) == ITRACE_RET_EVENT_SET_OVERFLOW && count == 3);
    OK(itrace_deregister_events(dsp));
    run(JOB_TAKE_PMU, 6);
    CHECK(itrace_register_events(dsp, NULL, &count) == ITRACE_RET_EVENT_SET_OVERFLOW && count == 2);
    OK(itrace_configure_pmu_policy(dsp, 4, 4, -1));
    CHECK(itrace_register_events(dsp, NULL, NULL) == ITRACE_RET_FAILURE && left() == 12);
    OK(itrace_configure_pmu_policy(dsp, 4, 4, 1000));
    CHECK(itrace_register_events(dsp, NULL, &count) == ITRACE_RET_EVENT_SET_OVERFLOW && count == 4);
    OK(itrace_deregister_events(dsp));
    run(JOB_TAKE_PMU, 8);
    OK(itrace_configure_pmu_policy(dsp, ITRACE_BYPASS_PMU_ARBITRATION, 8, -1));
    CHECK(itrace_register_events(dsp, NULL, &count) == ITRACE_RET_SUCCESS && count == 8);
}

static void registration(void) {
    open_both(0);
    identity();
    sets();
    policy();
    run(JOB_OWN_EVENTS, 0);
}

static void sections(void) {
    itrace_event_t chosen[] = {
        {.event_id = ITRACE_DSP_EVENT_PMU_COMMITTED_FPS},
        {.event_id = ITRACE_DSP_EVENT_PMU_COMMITTED_PKT_ANY, .stid = ITRACE_STID_PROCESS},
        {.event_id = ITRACE_DSP_EVENT_PMU_HVX_ACTIVE, .processing_mode = ITRACE_PM_RAW},
        {.event_id = ITRACE_DSP_EVENT_PMU_AXI_WRITE_REQUEST,
         .processing_mode = ITRACE_PM_NORMALIZED},
    };
    open_both(0);
    OK(itrace_add_events(dsp, chosen, 4));
    OK(itrace_register_events(dsp, NULL, NULL));
    OK(itrace_start_section(dsp, "batch", NULL));
    for (int call = 0; call < 10; call++) {
        call_filter(85);
    }
    OK(itrace_end_section(dsp, NULL));
    OK(itrace_add_marker(dsp, "from the host"));
    OK(itrace_deregister_events(dsp));
    run(JOB_THREADS, 40);
}

static void clocks(void) {
    open_both(0);
    run(JOB_TELL_TIME, 0);
    OK(itrace_start_periodic_events_reader(dsp, 5000, 0));
    for (int flush = 0; flush < 5; flush++) {
        usleep(100000);
        OK(itrace_flush_log(dsp));
    }
    OK(itrace_end_periodic_events_reader(dsp));
    for (int count = 0; count < 9; count++) {
        LATEFRAME_COUNTER_INT("host's time", (int64_t)lateframe_now_ns());
    }
    usleep(20000);
}

static void set_up(void) {
    OK(itrace_setup_from_file(&logger, "setup.txt"));
    for (int call = 0; call < 20; call++) {
        call_filter(85);
    }
}

static void full_log(void) {
    itrace_profiler_handle_t tiny = NULL;
    open_both(4096);
    run(JOB_FLOOD, 1000);
    OK(itrace_flush_log(dsp));
    call_filter(1);
    OK(itrace_close_profiler(dsp));
    CHECK(itrace_open_profiler(logger, CDSP_DOMAIN_ID, 100, &tiny) == ITRACE_RET_BAD_PARAM);
}

static void long_run(void) {
    open_both(0);
    for (int flush = 0; flush < 3; flush++) {
        run(JOB_FLOOD, 20000);
        OK(itrace_flush_log(dsp));
    }
    call_filter(1);
}

/* One call is collected, and one is not. */
static void two_calls(void) {
    open_both(0);
    call_filter(1);
    OK(itrace_flush_log(dsp));
    call_filter(1);
}

static void dsp_dies(void) {
    two_calls();
    run(JOB_DIE, 0);
    CHECK(itrace_read_events(dsp, NULL) == ITRACE_RET_NOT_ATTACHED);
    CHECK(itrace_add_marker(dsp, "never") == ITRACE_RET_NOT_ATTACHED);
    CHECK(itrace_close_profiler(dsp) == ITRACE_RET_NOT_ATTACHED);
}

static void dsp_hangs(void) {
    two_calls();
    run(JOB_STALL, 600000);
    CHECK(itrace_flush_log(dsp) == ITRACE_RET_NOT_ATTACHED);
    CHECK(itrace_close_profiler(dsp) == ITRACE_RET_NOT_ATTACHED);
}

static void dsp_stalls(void) {
    two_calls();
    run(JOB_STALL, 1500);
    CHECK(itrace_flush_log(dsp) == ITRACE_RET_NOT_ATTACHED);
    run(JOB_READ, 0);
    OK(itrace_close_profiler(dsp));
}

static void host_dies(void) {
    two_calls();
    (void)raise(SIGKILL);
}

/* Starts the DSP on `link`, or on the first connection to it. It ends when this program does. */
static void start_dsp(int link, int is_listening) {
    if (fork() == 0) {
        link = is_listening ? accept(link, NULL, NULL) : link;
        CHECK(link >= 0 && dup2(link, 0) == 0 && dup2(link, 1) == 1);
        execlp("qemu-hexagon", "qemu-hexagon", "dsp.elf", NULL);
        _exit(1);
    }
}

static void over_a_socket(void) {
    const struct sockaddr_un address = {AF_UNIX, "dsp.socket"};
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(listener >= 0);
    CHECK(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, 1) == 0);
    start_dsp(listener, 1);
    CHECK(itrace_attach_domain(CDSP_DOMAIN_ID, "dsp.socket") == ITRACE_RET_BAD_PARAM);
    OK(itrace_attach_domain(CDSP_DOMAIN_ID, "unix:dsp.socket"));
    two_calls();
}

/* This DSP outlives its profiler, which is opened twice. */
static void over_a_terminal(void) {
    char address[64];
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    const int kept_open = open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC);
    CHECK(kept_open >= 0 && snprintf(address, sizeof address, "device:%s", ptsname(terminal)) > 0);
    start_dsp(terminal, 0);
    run(JOB_CHECK_CLOSED, 0);
    OK(itrace_attach_domain(CDSP_DOMAIN_ID, address));
    open_both(0);
    call_filter(1);
    OK(itrace_close_profiler(dsp));
    run(JOB_CHECK_CLOSED, 0);
    OK(itrace_open_profiler(logger, CDSP_DOMAIN_ID, 0, &dsp));
    call_filter(1);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenarios[] = {
    {"registration", registration},
    {"sections", sections},
    {"clocks", clocks},
    {"set-up", set_up},
    {"full-log", full_log},
    {"long-run", long_run},
    {"dsp-dies", dsp_dies},
    {"dsp-hangs", dsp_hangs},
    {"dsp-stalls", dsp_stalls},
    {"host-dies", host_dies},
    {"socket", over_a_socket},
    {"terminal", over_a_terminal},
};

int main(int argc, char **argv) {
    int pair[2];
    alarm(60);
    CHECK(argc == 2 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    jobs = fcntl(pair[0], F_DUPFD_CLOEXEC, JOB_SOCKET + 1);
    CHECK(dup2(pair[1], JOB_SOCKET) == JOB_SOCKET && fcntl(JOB_SOCKET, F_SETFD, 0) == 0);
    for (size_t at = 0; at < sizeof scenarios / sizeof *scenarios; at++) {
        if (strcmp(argv[1], scenarios[at].name) == 0) {
            scenarios[at].play();
            OK(itrace_close_logger(logger));
            return 0;
        }
    }
    return 2;
}
