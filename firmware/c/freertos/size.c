/* The least that records a frame under FreeRTOS. With UNRECORDED, it is the same without that. */
#include "FreeRTOS.h"
#include "semphr.h"
#include "task.h"

#ifdef UNRECORDED
#define RECORD 0
#else
#define RECORD 1
#endif

static SemaphoreHandle_t bus;

static void infer(void *unused) {
    (void)unused;
    static lateframe_fw_run_t camera = LATEFRAME_FW_RUN("camera", 33000);
    for (;;) {
        uint32_t frame = RECORD ? lateframe_fw_begin_frame(&camera) : 0;
        if (RECORD) {
            LATEFRAME_FW_BEGIN_STAGE("inference", &camera, frame);
            LATEFRAME_FW_BEGIN("layer");
        }
        xSemaphoreTake(bus, portMAX_DELAY);
        xSemaphoreGive(bus);
        if (RECORD) {
            lateframe_fw_end();
            lateframe_fw_end();
            lateframe_fw_finish_frame(&camera, frame);
        }
        vTaskDelay(33);
    }
}

void vApplicationIdleHook(void) {}

int main(void) {
    static uint8_t buffer[1024];
    lateframe_fw_config_t config = board_start_clock();
    if (RECORD && lateframe_fw_start(buffer, sizeof buffer, &config) != 0) {
        return 1;
    }
    bus = xSemaphoreCreateMutex();
    xTaskCreate(infer, "infer", configMINIMAL_STACK_SIZE, NULL, 1, NULL);
    vTaskStartScheduler();
}
