/* The least that records spans and frames. With RECORD at 0, it is the same without them. */
#include <lateframe_firmware.h>

#ifndef RECORD
#define RECORD 1
#endif

int main(void) {
    if (RECORD) {
        static uint8_t buffer[1024];
        static lateframe_fw_run_t camera = LATEFRAME_FW_RUN("camera", 33000);
        lateframe_fw_config_t config = {.bits = 24, .counts_down = true, .hertz = 25000000};
        config.counter = lateframe_fw_start_systick();
        if (lateframe_fw_start(buffer, sizeof buffer, &config) != 0) {
            return 1;
        }
        uint32_t frame = lateframe_fw_begin_frame(&camera);
        LATEFRAME_FW_BEGIN_STAGE("inference", &camera, frame);
        LATEFRAME_FW_BEGIN("layer");
        lateframe_fw_end();
        lateframe_fw_end();
        lateframe_fw_finish_frame(&camera, frame);
    }
    return 0;
}
