/* Adding and registering events, and what their modes make of them. It has a fixture for sysfs. */
#include "itrace_check.h"

static itrace_profiler_handle_t cpu;
static itrace_event_t attempted[ITRACE_MAX_NUM_REGISTERED_EVENTS];
static int count;

static itrace_return_t register_next(void) {
    return itrace_register_events(cpu, attempted, &count);
}

static int registered(void) {
    OK(itrace_get_registered_events(cpu, attempted, &count));
    return count;
}

static uint32_t id_of(const char *name) {
    uint32_t id = 0;
    OK(itrace_get_event_id(name, &id));
    return id;
}

static void the_headers_and_the_library_agree(void) {
#define SAME_AS(name, counter) CHECK(id_of(#name) == (name) && id_of(counter) == (name))
    SAME_AS(ITRACE_CPU_EVENT_CYCLES, "cycles");
    SAME_AS(ITRACE_CPU_EVENT_L1_DCACHE_LOAD_MISSES, "l1-dcache-load-misses");
    SAME_AS(ITRACE_CPU_EVENT_TASK_CLOCK, "Task-Clock");
    SAME_AS(ITRACE_CPU_EVENT_MEMORY_DATA, "memory.data");
    SAME_AS(ITRACE_CPU_EVENT_ENERGY, "energy");
    SAME_AS(ITRACE_CPU_EVENT_CORE_15_CLK_FREQ_HZ, "frequency.15");
    SAME_AS(ITRACE_DSP_EVENT_PCYCLES, "0x10001");
    SAME_AS(ITRACE_DSP_EVENT_PMU_COMMITTED_PKT_ANY, "committed_pkt_any");
    SAME_AS(ITRACE_DSP_EVENT_PMU_HVX_ACTIVE, "0x80CC");
    CHECK_EQUAL(id_of("frequency.200"), ITRACE_CPU_EVENT_CORE_CLK_FREQ_HZ(200));

    uint32_t number = 0;
    OK(itrace_get_itrace_version(cpu, &number));
    CHECK_EQUAL(number, ITRACE_VERSION_MAJOR << 16 | ITRACE_VERSION_MINOR);
    OK(itrace_get_domain(NULL, &number));
    CHECK_EQUAL(number, CPU_DOMAIN_ID);
    char version[ITRACE_MAX_LENGTH_DSP_VERSION] = "untouched";
    RETURNS(itrace_get_dsp_version(cpu, version), NOT_SUPPORTED);
    CHECK(strcmp(version, "untouched") == 0);

    write_file("table.txt", "# name, id, opcode\r\nITRACE_DSP_EVENT_PMU_MINE, 0x8123, 0x2a\r\n");
    OK(itrace_load_event_table("table.txt"));
    CHECK_EQUAL(id_of("itrace_dsp_event_pmu_mine"), 0x8123);
}

static void sets_are_registered_one_at_a_time(void) {
    itrace_event_t two[2] = {{.event_id = ITRACE_CPU_EVENT_MEMORY, .status = ITRACE_RS_REGISTERED},
                             {.event_id = ITRACE_CPU_EVENT_MEMORY_VIRTUAL}};
    OK(itrace_add_events(cpu, two, 2));
    CHECK_EQUAL(two[0].status, ITRACE_RS_NOT_REGISTERED_YET);
    OK(itrace_add_event_set(cpu, "second"));
    OK(itrace_add_event_by_id(cpu, ITRACE_CPU_EVENT_MEMORY_DATA));
    OK(itrace_add_event_set(cpu, NULL));
    OK(itrace_add_event_by_id(cpu, ITRACE_CPU_EVENT_MEMORY_SHARED));
    CHECK(events_left(cpu) == 4 && registered() == 0);

    OK(register_next());
    CHECK(count == 2 && attempted[1].status == ITRACE_RS_REGISTERED && events_left(cpu) == 2);
    CHECK(registered() == 2 && attempted[1].event_id == ITRACE_CPU_EVENT_MEMORY_VIRTUAL);
    OK(itrace_register_events(cpu, NULL, NULL));
    CHECK(registered() == 1 && attempted[0].event_id == ITRACE_CPU_EVENT_MEMORY_DATA);

    OK(itrace_remove_all_events(cpu));
    OK(register_next());
    CHECK(count == 0 && events_left(cpu) == 0 && registered() == 1);
    OK(itrace_deregister_events(cpu));
    itrace_measured_events_t measured = {.num_events = 9};
    OK(itrace_read_events(cpu, &measured));
    CHECK(registered() == 0 && measured.num_events == 0);
}

/* This holds whether or not the machine has a PMU. */
static void the_policy_cuts_a_set(void) {
    OK(itrace_configure_pmu_policy(cpu, ITRACE_BYPASS_PMU_ARBITRATION, 6, -1));
    OK(itrace_add_event_by_id(cpu, ITRACE_CPU_EVENT_MEMORY));
    OK(itrace_add_all_pmu_events(cpu));
    CHECK_EQUAL(events_left(cpu), 16);
    RETURNS(register_next(), EVENT_SET_OVERFLOW);
    CHECK(count == 7 && attempted[1].event_id == ITRACE_CPU_EVENT_CYCLES && events_left(cpu) == 9);
    RETURNS(register_next(), EVENT_SET_OVERFLOW);
    CHECK(count == 6 && attempted[0].event_id == ITRACE_CPU_EVENT_STALLED_CYCLES_FRONTEND);
    CHECK(register_next() <= ITRACE_RET_PARTIAL_REGISTRATION && count == 3);
    CHECK_EQUAL(events_left(cpu), 0);
}

static void sensors_read_as_the_fixture_says(void) {
    write_file("events.txt", "\xef\xbb\xbf"
                             "itrace_cpu_event_core_1_clk_freq_hz // a comment\r\n"
                             "\r\n"
                             "\t temperature.gpu  # another\r\n"
                             "ITRACE_CPU_EVENT_CORE_9_CLK_FREQ_HZ\r\n"
                             "ITRACE_DSP_EVENT_PMU_COMMITTED_FPS\r\n"
                             "ITRACE_CPU_EVENT_ENERGY");
    OK(itrace_add_events_from_file(NULL, "events.txt"));
    RETURNS(register_next(), PARTIAL_REGISTRATION);
    ERROR_SAYS("frequency.9 is unavailable");
    CHECK(count == 5 && attempted[2].status == ITRACE_RS_FAILED_REGISTRATION);
    CHECK(attempted[3].status == ITRACE_RS_INVALID_EVENT && registered() == 3);

    itrace_measured_events_t start;
    itrace_measured_events_t end;
    OK(itrace_start_section(cpu, "throttled", &start));
    write_file("sys/devices/system/cpu/cpu1/cpufreq/scaling_cur_freq", "600000\n");
    write_file("sys/class/powercap/intel-rapl:0/energy_uj", "3500000\n");
    OK(itrace_end_section(cpu, &end));
    CHECK(end.num_events == 3 && end.time_ns > start.time_ns);
    CHECK_EQUAL(end.events[0].event_id, ITRACE_CPU_EVENT_CORE_1_CLK_FREQ_HZ);
    CHECK_EQUAL(end.events[0].quality, ITRACE_VALUE_EXACT);
    CHECK_EQUAL(start.events[0].value, 2400000000);
    CHECK_EQUAL(end.events[0].value, 600000000);
    CHECK_EQUAL(end.events[1].value, -5500);
    CHECK_EQUAL(end.events[2].value - start.events[2].value, 2500000);
}

static void each_mode_has_its_values(void) {
    static uint64_t number = 1000;
    static uint64_t large = (1ULL << 60) + 1;
    itrace_event_t events[] = {
        custom(read_number, &number, ITRACE_PM_DEFAULT),
        custom(read_number, &number, ITRACE_PM_DELTA | ITRACE_PM_STID_FILTERING),
        custom(read_number, &number, ITRACE_PM_NORMALIZED),
        custom(read_number, &large, ITRACE_PM_DELTA)};
    OK(itrace_add_event(cpu, &events[0]));
    OK(itrace_add_events(cpu, events + 1, 3));
    OK(itrace_set_processing_mode(cpu, ITRACE_PM_RAW));
    OK(register_next());
    OK(itrace_set_processing_mode(cpu, ITRACE_PM_DEFAULT));
    CHECK(registered() == 4 && attempted[0].processing_mode == ITRACE_PM_RAW);
    CHECK(attempted[0].client_method == read_number && attempted[0].client_handle == &number);

    itrace_measured_events_t start;
    itrace_measured_events_t end;
    OK(itrace_read_events(cpu, NULL));
    number += 5;
    OK(itrace_start_section(cpu, "modes", &start));
    number += 30;
    OK(itrace_read_events(cpu, &end));
    CHECK_EQUAL(end.events[1].value, 1035);
    number += 200;
    OK(itrace_end_section(cpu, &end));
    CHECK_EQUAL(end.events[3].value, (1LL << 60) + 1);
    printf("%llu\n", (unsigned long long)(end.time_ns - start.time_ns));
}

static void a_deregistered_function_is_not_called(void) {
    static uint64_t calls;
    itrace_event_t event = custom(count_calls, &calls, ITRACE_PM_RAW);
    OK(itrace_start_periodic_events_reader(cpu, 0, 0));
    OK(itrace_add_event(cpu, &event));
    OK(register_next());
    AWAIT(read_number(&calls) >= 10);
    OK(itrace_start_section(cpu, "outlives its events", NULL));
    OK(itrace_deregister_events(cpu));
    const uint64_t before = read_number(&calls);
    sleep_ms(10);
    OK(itrace_end_section(cpu, NULL));
    CHECK(read_number(&calls) == before);
    OK(itrace_end_periodic_events_reader(cpu));
}

int main(void) {
    itrace_logger_handle_t logger = open_as("events", &cpu);
    the_headers_and_the_library_agree();
    sets_are_registered_one_at_a_time();
    the_policy_cuts_a_set();
    sensors_read_as_the_fixture_says();
    each_mode_has_its_values();
    a_deregistered_function_is_not_called();
    OK(itrace_close_profiler(cpu));
    OK(itrace_close_logger(logger));
    return 0;
}
