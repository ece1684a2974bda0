/* Each mistake gets its code, and the one section around them all comes out whole. */
#include "itrace_check.h"

static void no_call_takes_profiler(itrace_profiler_handle_t bad) {
    itrace_event_t event = {.event_id = ITRACE_CPU_EVENT_MEMORY};
    char version[ITRACE_MAX_LENGTH_DSP_VERSION];
    uint32_t number = 0;
    int count = 0;
    write_file("good.txt", "memory\n");
    const itrace_return_t codes[] = {
        itrace_close_profiler(bad),
        itrace_set_default_profiler(bad),
        itrace_flush_log(bad),
        itrace_get_domain(bad, &number),
        itrace_get_dsp_version(bad, version),
        itrace_get_itrace_version(bad, &number),
        itrace_add_event(bad, &event),
        itrace_add_event_by_id(bad, ITRACE_CPU_EVENT_MEMORY),
        itrace_add_events(bad, &event, 1),
        itrace_add_events_from_file(bad, "good.txt"),
        itrace_add_all_pmu_events(bad),
        itrace_add_event_set(bad, "set"),
        itrace_remove_all_events(bad),
        itrace_register_events(bad, NULL, NULL),
        itrace_deregister_events(bad),
        itrace_get_num_events_left_to_register(bad, &count),
        itrace_get_registered_events(bad, NULL, &count),
        itrace_set_processing_mode(bad, ITRACE_PM_RAW),
        itrace_set_stid(bad, &number),
        itrace_configure_pmu_policy(bad, 1, 4, 0),
        itrace_start_section(bad, "bad", NULL),
        itrace_start_section_with_section_id(bad, 1, NULL),
        itrace_end_section(bad, NULL),
        itrace_read_events(bad, NULL),
        itrace_add_marker(bad, "bad"),
        itrace_register_thread(bad, "bad"),
        itrace_start_periodic_events_reader(bad, 0, 0),
        itrace_end_periodic_events_reader(bad),
    };
    for (size_t at = 0; at < sizeof codes / sizeof codes[0]; at++) {
        RETURNS(codes[at], BAD_HANDLE);
    }
}

static void no_call_takes_logger(itrace_logger_handle_t bad) {
    itrace_profiler_handle_t profiler = NULL;
    RETURNS(itrace_open_profiler(bad, CPU_DOMAIN_ID, 0, &profiler), BAD_HANDLE);
    RETURNS(itrace_flush_logs(bad), BAD_HANDLE);
    RETURNS(itrace_set_root_filename(bad, "bad"), BAD_HANDLE);
    RETURNS(itrace_set_target_files(bad, ITRACE_ALL_FILES), BAD_HANDLE);
    RETURNS(itrace_start_periodic_logs_flusher(bad, 0), BAD_HANDLE);
    RETURNS(itrace_end_periodic_logs_flusher(bad), BAD_HANDLE);
    RETURNS(itrace_teardown(bad), BAD_HANDLE);
    RETURNS(itrace_close_logger(bad), BAD_HANDLE);
    ERROR_SAYS("the logger's handle is");
    CHECK(profiler == NULL);
}

static void arguments_are_checked(itrace_logger_handle_t logger) {
    void *handle = NULL;
    itrace_stid_t stid = 77;
    itrace_event_t events[] = {{.event_id = ITRACE_CPU_EVENT_MEMORY}, {.processing_mode = 4}};
    const itrace_return_t codes[] = {
        itrace_open_logger(CPU_DOMAIN_ID, NULL),
        itrace_open_logger(77, &handle),
        itrace_open_profiler(logger, 77, 0, &handle),
        itrace_open_profiler(logger, CPU_DOMAIN_ID, 0, NULL),
        itrace_setup_from_file(NULL, NULL),
        itrace_set_root_filename(logger, NULL),
        itrace_set_root_filename(logger, ""),
        itrace_set_root_filename(logger, "folder/"),
        itrace_set_target_files(logger, 8),
        itrace_start_periodic_logs_flusher(logger, 1),
        itrace_add_event(NULL, NULL),
        itrace_add_events(NULL, events, -1),
        itrace_add_events(NULL, events, 2),
        itrace_add_events_from_file(NULL, NULL),
        itrace_add_events_from_file(NULL, "/dev/zero"),
        itrace_get_num_events_left_to_register(NULL, NULL),
        itrace_get_domain(NULL, NULL),
        itrace_get_dsp_version(NULL, NULL),
        itrace_get_itrace_version(NULL, NULL),
        itrace_set_processing_mode(NULL, 99),
        itrace_set_stid(NULL, NULL),
        itrace_set_stid(NULL, &stid),
        itrace_configure_pmu_policy(NULL, 0, 0, 0),
        itrace_start_section(NULL, NULL, NULL),
        itrace_add_marker(NULL, NULL),
        itrace_start_periodic_events_reader(NULL, 1, 0),
    };
    for (size_t at = 0; at < sizeof codes / sizeof codes[0]; at++) {
        RETURNS(codes[at], BAD_PARAM);
    }
    RETURNS(itrace_open_logger(CDSP_DOMAIN_ID, &handle), NOT_SUPPORTED);
    RETURNS(itrace_open_profiler(logger, CDSP_DOMAIN_ID, 0, &handle), NOT_ATTACHED);
    CHECK(handle == NULL && stid == 77 && events_left(NULL) == 0);

    RETURNS(itrace_end_periodic_events_reader(NULL), BAD_STATE);
    OK(itrace_start_periodic_events_reader(NULL, 0, 0));
    RETURNS(itrace_start_periodic_events_reader(NULL, 0, 0), BAD_STATE);
}

static void unknown_events_are_refused(void) {
    RETURNS(itrace_add_events_from_file(NULL, "absent.txt"), FILE_ERROR);
    write_file("typo.txt", "memory\n\nITRACE_CPU_EVENT_CYCELS\n");
    RETURNS(itrace_add_events_from_file(NULL, "typo.txt"), INVALID_EVENT);
    ERROR_SAYS("typo.txt, line 3: no event is named \"ITRACE_CPU_EVENT_CYCELS\"");
    RETURNS(itrace_load_event_table("typo.txt"), BAD_PARAM);
    ERROR_SAYS("line 1");
    CHECK_EQUAL(events_left(NULL), 0);

    itrace_event_t attempted[ITRACE_MAX_NUM_REGISTERED_EVENTS];
    int count = 0;
    OK(itrace_add_event_by_id(NULL, ITRACE_DSP_EVENT_CUSTOM));
    for (uint32_t at = 0; at < 40; at++) {
        OK(itrace_add_event_by_id(NULL, 0xffffffffU - at));
    }
    RETURNS(itrace_register_events(NULL, attempted, &count), EVENT_SET_OVERFLOW);
    CHECK(count == 32 && attempted[0].status == ITRACE_RS_INVALID_EVENT);
    RETURNS(itrace_register_events(NULL, attempted, &count), PARTIAL_REGISTRATION);
    CHECK(count == 9 && attempted[8].status == ITRACE_RS_INVALID_EVENT);
    OK(itrace_get_registered_events(NULL, NULL, &count));
    CHECK_EQUAL(count, 0);
}

int main(void) {
    CHECK(strcmp(itrace_get_last_error(), "") == 0);
    no_call_takes_profiler(NULL);
    no_call_takes_logger(NULL);

    itrace_profiler_handle_t closed;
    itrace_profiler_handle_t cpu;
    itrace_logger_handle_t closed_logger = open_as("earlier", &closed);
    OK(itrace_read_events(closed, NULL));
    OK(itrace_close_logger(closed_logger));
    no_call_takes_profiler(closed);
    no_call_takes_profiler(NULL);

    itrace_logger_handle_t logger = open_as("bad", &cpu);
    RETURNS(itrace_end_section(cpu, NULL), BAD_STATE);
    OK(itrace_start_section(cpu, "whole", NULL));
    itrace_end_section_no_events();
    OK(itrace_open_profiler(logger, CPU_DOMAIN_ID, 1, &closed));
    OK(itrace_read_events(closed, NULL));
    OK(itrace_close_profiler(closed));
    no_call_takes_profiler(closed);
    no_call_takes_profiler(logger);
    no_call_takes_profiler((void *)&cpu);
    no_call_takes_logger(closed_logger);
    no_call_takes_logger(cpu);
    arguments_are_checked(logger);
    unknown_events_are_refused();
    OK(itrace_add_marker(cpu, "caf\xe9"));
    OK(itrace_end_section(cpu, NULL));
    RETURNS(itrace_end_section(cpu, NULL), BAD_STATE);
    OK(itrace_close_logger(logger));
    return 0;
}
