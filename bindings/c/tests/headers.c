/* Every header and every macro, to be compiled as strict C and as strict C++. */
#include <lateframe_firmware.h>
#include <profiler.h>
#include <synaptic/syn_prof.h>

typedef char result_is_seven_words[sizeof(syn_prof_result_t) == 28 ? 1 : -1];
typedef char header_is_one_word[sizeof(struct profiler_region) == 4 ? 1 : -1];

int main(void) {
    static uint32_t region[1];
    static lateframe_fw_run_t run = LATEFRAME_FW_RUN("run", 0);
    LATEFRAME_FW_BEGIN("span");
    LATEFRAME_FW_BEGIN_STAGE("stage", &run, 0);
    LATEFRAME_FW_MARKER("marker");
    LATEFRAME_FW_COUNTER("counter", -1);
    profiler_init(region);
    profiler_write_entry(PROFILER_ENTER | 1);
    profiler_write_entry_disable_fiq(PROFILER_ENTER | PROFILER_N_HEADER_WORDS);
    profiler_write_entry_disable_irq_fiq(PROFILER_EXIT | 1);
    return 0;
}
