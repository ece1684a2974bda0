/* Qualcomm's itrace interface, over lateframe. docs/itrace.md is its manual.
 *
 * A NULL profiler is the default one of the domain that the caller runs on. Names are copied.
 * On a host the calls may come from any thread, but not from a signal handler.
 */
#ifndef ITRACE_H
#define ITRACE_H

#include "itrace_cpu_events.h"
#include "itrace_dsp_events_pmu.h"
#include "itrace_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ITRACE_VERSION_MAJOR 0
#define ITRACE_VERSION_MINOR 1

#define ITRACE_DEFAULT_ROOT_FILENAME "itrace_output"
#define ITRACE_DEFAULT_EVENTS_READER_PERIOD_US 1000
#define ITRACE_DEFAULT_LOGS_FLUSHER_PERIOD_US 100000
/* With its closing zero. */
#define ITRACE_MAX_LENGTH_DSP_VERSION 32
#define ITRACE_BYPASS_PMU_ARBITRATION 0xffffffffu

/* For itrace_set_target_files. lateframe's own trace is always written. */
#define ITRACE_JSON_FILE 1
#define ITRACE_CSV_FILE 2
#define ITRACE_FLAMEGRAPH_FILE 4
#define ITRACE_ALL_FILES 7

/* ---- Loggers, on the CPU only ---- */

itrace_return_t itrace_open_logger(uint32_t domain, itrace_logger_handle_t *logger_handle_ptr);
/* Closes its profilers, and writes the outputs. Exit does the same for a logger that is open. */
itrace_return_t itrace_close_logger(itrace_logger_handle_t logger_handle);
/* Brings the outputs up to date, while recording goes on. */
itrace_return_t itrace_flush_logs(itrace_logger_handle_t logger_handle);
/* The outputs become itrace_results/json/NAME.json and so on. FOLDER/NAME has them in FOLDER. */
itrace_return_t itrace_set_root_filename(itrace_logger_handle_t logger_handle,
                                         const char *root_filename);
itrace_return_t itrace_set_target_files(itrace_logger_handle_t logger_handle, uint32_t files);
/* A period of 0 is the default one. Ending it flushes once more. */
itrace_return_t itrace_start_periodic_logs_flusher(itrace_logger_handle_t logger_handle,
                                                   uint32_t flushing_period_us);
itrace_return_t itrace_end_periodic_logs_flusher(itrace_logger_handle_t logger_handle);

/* Sets up the logger at the pointer if that is open, and else a new one. A NULL name is
 * itrace_instrumentation_config.txt. A file with a mistake opens no profiler. */
itrace_return_t itrace_setup_from_file(itrace_logger_handle_t *logger_handle_ptr,
                                       const char *setup_filename);
/* Closes a logger. NULL is the one that itrace_setup_from_file set up last. */
itrace_return_t itrace_teardown(itrace_logger_handle_t logger_handle);

/* ---- Profilers ---- */

/* The first on a domain becomes its default. A size of 0 is the default one. */
itrace_return_t itrace_open_profiler(itrace_logger_handle_t logger_handle, uint32_t domain,
                                     size_t log_size,
                                     itrace_profiler_handle_t *profiler_handle_ptr);
itrace_return_t itrace_close_profiler(itrace_profiler_handle_t profiler_handle);
itrace_return_t itrace_set_default_profiler(itrace_profiler_handle_t profiler_handle);
itrace_return_t itrace_flush_log(itrace_profiler_handle_t profiler_handle);
itrace_return_t itrace_get_domain(itrace_profiler_handle_t profiler_handle, uint32_t *domain_id);
/* Fills in up to ITRACE_MAX_LENGTH_DSP_VERSION bytes. The CPU has none. */
itrace_return_t itrace_get_dsp_version(itrace_profiler_handle_t profiler_handle, char *dsp_version);
/* The major number is in the high 16 bits, and the minor in the low. */
itrace_return_t itrace_get_itrace_version(itrace_profiler_handle_t profiler_handle,
                                          uint32_t *version);

/* ---- Events are added to a queue, and registered from it a set at a time ---- */

itrace_return_t itrace_add_event(itrace_profiler_handle_t profiler_handle, itrace_event_t *event);
itrace_return_t itrace_add_event_by_id(itrace_profiler_handle_t profiler_handle, uint32_t event_id);
itrace_return_t itrace_add_events(itrace_profiler_handle_t profiler_handle, itrace_event_t *events,
                                  int num_events);
/* A name or an opcode on each line. A file with a mistake adds nothing. */
itrace_return_t itrace_add_events_from_file(itrace_profiler_handle_t profiler_handle,
                                            const char *events_filename);
itrace_return_t itrace_add_all_pmu_events(itrace_profiler_handle_t profiler_handle);
/* What is added next starts a new set. A marker shows its name, if any, when it is registered. */
itrace_return_t itrace_add_event_set(itrace_profiler_handle_t profiler_handle,
                                     const char *set_name);
/* Empties the queue. What is registered stays so. */
itrace_return_t itrace_remove_all_events(itrace_profiler_handle_t profiler_handle);

/* Puts the next set in place of the registered one. Either pointer may be NULL. The array gets each
 * event that was attempted, with its status: up to ITRACE_MAX_NUM_REGISTERED_EVENTS. */
itrace_return_t itrace_register_events(itrace_profiler_handle_t profiler_handle,
                                       itrace_event_t *attempted_to_register_events,
                                       int *num_attempted_to_register_events);
itrace_return_t itrace_deregister_events(itrace_profiler_handle_t profiler_handle);
itrace_return_t itrace_get_num_events_left_to_register(itrace_profiler_handle_t profiler_handle,
                                                       int *num_events_left_to_register);
itrace_return_t itrace_get_registered_events(itrace_profiler_handle_t profiler_handle,
                                             itrace_event_t *registered_events,
                                             int *num_registered_events);

/* For the events with ITRACE_PM_DEFAULT that are registered from now on. */
itrace_return_t itrace_set_processing_mode(itrace_profiler_handle_t profiler_handle,
                                           itrace_processing_mode_t processing_mode);
/* Gives back the STID that it assigned, if it assigned one. */
itrace_return_t itrace_set_stid(itrace_profiler_handle_t profiler_handle, itrace_stid_t *stid);
/* The CPU heeds only the maximum. A timeout of -1 is one attempt. */
itrace_return_t itrace_configure_pmu_policy(itrace_profiler_handle_t profiler_handle,
                                            uint32_t min_num_pmu_events_to_register,
                                            uint32_t max_num_pmu_events_to_register,
                                            uint32_t pmu_registration_timeout_us);

/* ---- Measuring. Sections nest, and end on their own thread. `measured_events` may be NULL ---- */

itrace_return_t itrace_start_section(itrace_profiler_handle_t profiler_handle,
                                     const char *section_name,
                                     itrace_measured_events_t *measured_events);
itrace_return_t itrace_start_section_with_section_id(itrace_profiler_handle_t profiler_handle,
                                                     itrace_section_id_t section_id,
                                                     itrace_measured_events_t *measured_events);
itrace_return_t itrace_end_section(itrace_profiler_handle_t profiler_handle,
                                   itrace_measured_events_t *measured_events);
/* The cheapest kind, on the default profiler. Without one they do nothing. */
void itrace_start_section_no_events(itrace_section_id_t section_id);
void itrace_end_section_no_events(void);

itrace_return_t itrace_read_events(itrace_profiler_handle_t profiler_handle,
                                   itrace_measured_events_t *measured_events);
itrace_return_t itrace_add_marker(itrace_profiler_handle_t profiler_handle,
                                  const char *marker_name);
/* Names the calling thread. NULL leaves its name as it is. */
itrace_return_t itrace_register_thread(itrace_profiler_handle_t profiler_handle,
                                       const char *thread_name);
/* 0 is the default, for the period and for the priority. */
itrace_return_t itrace_start_periodic_events_reader(itrace_profiler_handle_t profiler_handle,
                                                    uint32_t events_reader_period_us,
                                                    uint32_t thread_priority);
itrace_return_t itrace_end_periodic_events_reader(itrace_profiler_handle_t profiler_handle);

/* ---- lateframe's additions, on hosts only ---- */

/* Why this thread's last call that did not succeed did not. It lasts until the next such call. */
const char *itrace_get_last_error(void);
/* For any name that an events file takes. */
itrace_return_t itrace_get_event_id(const char *event_name, uint32_t *event_id);
/* Names DSP PMU events, with `NAME ID OPCODE` on each line. */
itrace_return_t itrace_load_event_table(const char *table_filename);
/* Says where a DSP is, in place of its variable such as LATEFRAME_CDSP, for the profilers that are
 * opened from now on: exec:COMMAND, unix:PATH or device:PATH. docs/remote.md describes them. */
itrace_return_t itrace_attach_domain(uint32_t domain, const char *address);

#ifdef __cplusplus
}
#endif

#endif
