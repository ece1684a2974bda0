/* A camera task hands 50 frames a second to an inference task, among other people's tasks.
 *
 * It makes two recordings of each fault, which strikes frames 3, 9 and 15: FAULT.bin is a stream,
 * and FAULT-worst.bin the worst frames in 4 KB.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "semphr.h"
#include "task.h"

enum { FRAMES = 20, STRIKE_EVERY = 6, FIRST_STRUCK = 3, STACK = configMINIMAL_STACK_SIZE };
enum { LOGGER = 1, DISPLAY, INFER, CAMERA, RADIO };
enum fault {
    NONE,
    RIVAL,
    RIVAL_BETWEEN,
    LONG_INTERRUPT,
    STORM,
    DEFERRED_STORM,
    INVERSION,
    UNBOUNDED_INVERSION,
    SLEEP,
    DEVICE,
    SLOW_LAYER,
    CLOCK_STOPS,
    CLOCK_STOPS_TO_INTERRUPT,
    SUSPENDED_SCHEDULER,
    RELAYED_DEVICE,
    HANDED_ON,
    TWIN,
    NO_TRACK,
    FAULTS
};
static const char *const names[FAULTS] = {"none",
                                          "rival",
                                          "rival-between",
                                          "long-interrupt",
                                          "storm",
                                          "deferred-storm",
                                          "inversion",
                                          "unbounded-inversion",
                                          "sleep",
                                          "device",
                                          "slow-layer",
                                          "clock-stops",
                                          "clock-stops-to-interrupt",
                                          "suspended-scheduler",
                                          "relayed-device",
                                          "handed-on",
                                          "twin",
                                          "no-track"};

static uint8_t buffer[4096];
static lateframe_fw_config_t config;
static lateframe_fw_run_t run = LATEFRAME_FW_RUN("camera", 13000);
static enum fault fault;
static int file;
static volatile uint32_t interrupts_left;
static QueueHandle_t frames;
static SemaphoreHandle_t mutex, semaphore, transferred;
static TaskHandle_t radio_task, logger_task;

static enum fault fault_of(uint32_t frame) {
    return frame % STRIKE_EVERY == FIRST_STRUCK ? fault : NONE;
}

static SemaphoreHandle_t bus(void) { return fault == UNBOUNDED_INVERSION ? semaphore : mutex; }

static void raise_interrupts(uint32_t count, uint32_t period_us) {
    interrupts_left = count;
    board_interrupt_every(period_us);
}

void TIMER1_IRQHandler(void) {
    traceISR_ENTER();
    BaseType_t has_woken = pdFALSE;
    board_acknowledge();
    if (--interrupts_left == 0) {
        board_interrupt_every(0);
    }
    if (fault == DEFERRED_STORM || fault == RELAYED_DEVICE) {
        vTaskNotifyGiveFromISR(radio_task, &has_woken);
    } else if (fault == DEVICE || fault == CLOCK_STOPS_TO_INTERRUPT) {
        xSemaphoreGiveFromISR(transferred, &has_woken);
    } else {
        work_us(fault == STORM ? 130 : 8000);
    }
    if (has_woken) {
        portYIELD_FROM_ISR(has_woken);
    }
}

static void radio(void *unused) {
    (void)unused;
    for (;;) {
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
        if (fault == RELAYED_DEVICE) {
            xSemaphoreGive(transferred);
            continue;
        }
        if (fault == HANDED_ON) {
            xSemaphoreTake(mutex, portMAX_DELAY);
        }
        LATEFRAME_FW_BEGIN("transmit");
        work_us(fault == DEFERRED_STORM ? 400 : 8000);
        lateframe_fw_end();
        if (fault == HANDED_ON) {
            xSemaphoreGive(mutex);
        }
    }
}

/* It is deleted with its span open, and the next has its name. */
static void short_lived(void *unused) {
    (void)unused;
    LATEFRAME_FW_BEGIN("scan");
    work_us(8000);
    vTaskDelete(NULL);
}

static void dormant(void *unused) {
    (void)unused;
    vTaskSuspend(NULL);
}

static void logger(void *unused) {
    (void)unused;
    for (;;) {
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
        if (fault == SUSPENDED_SCHEDULER) {
            vTaskSuspendAll();
            work_us(9000);
            xTaskResumeAll();
            continue;
        }
        vTaskDelay(8);
        xSemaphoreTake(bus(), portMAX_DELAY);
        LATEFRAME_FW_BEGIN("flash write");
        work_us(fault == INVERSION ? 9500 : 3500);
        if (fault == HANDED_ON) {
            xTaskNotifyGive(radio_task);
        }
        work_us(500);
        lateframe_fw_end();
        xSemaphoreGive(bus());
    }
}

static void display(void *unused) {
    (void)unused;
    work_us(6000);
    vTaskDelete(NULL);
}

static void strike(enum fault struck) {
    if (struck == RIVAL) {
        xTaskNotifyGive(radio_task);
    } else if (struck == LONG_INTERRUPT) {
        raise_interrupts(1, 100);
    } else if (struck == STORM) {
        raise_interrupts(40, 250);
    } else if (struck == DEFERRED_STORM) {
        raise_interrupts(12, 900);
    } else if (struck == SLEEP || struck == CLOCK_STOPS) {
        vTaskDelay(9);
    } else if (struck == DEVICE || struck == CLOCK_STOPS_TO_INTERRUPT || struck == RELAYED_DEVICE) {
        raise_interrupts(1, 8000);
        xSemaphoreTake(transferred, portMAX_DELAY);
    } else if (struck == SUSPENDED_SCHEDULER) {
        xTaskNotifyGive(logger_task);
    } else if (struck == SLOW_LAYER) {
        work_us(8000);
    } else if (struck == TWIN || struck == NO_TRACK) {
        xTaskCreate(short_lived, "radio", STACK, NULL, RADIO, NULL);
    }
}

static void infer(void *unused) {
    (void)unused;
    for (uint32_t frame; xQueueReceive(frames, &frame, portMAX_DELAY);) {
        LATEFRAME_FW_BEGIN_STAGE("infer", &run, frame);
        if (fault_of(frame) == UNBOUNDED_INVERSION) {
            xTaskCreate(display, "display", STACK, NULL, DISPLAY, NULL);
        }
        LATEFRAME_FW_BEGIN("load weights");
        xSemaphoreTake(bus(), portMAX_DELAY);
        work_us(500);
        xSemaphoreGive(bus());
        lateframe_fw_end();
        LATEFRAME_FW_BEGIN("conv");
        work_us(1500);
        strike(fault_of(frame));
        work_us(4700);
        lateframe_fw_end();
        /* Every frame sleeps a little, which explains none of them. */
        vTaskDelay(2);
        lateframe_fw_end();
        lateframe_fw_finish_frame(&run, frame);
    }
}

static void send(void *unused, const uint8_t *bytes, size_t length) {
    (void)unused;
    if (write(file, bytes, length) != (ssize_t)length) {
        _Exit(2);
    }
}

void vApplicationIdleHook(void) { lateframe_fw_drain(send, NULL); }

static void record(bool keeps_worst) {
    char path[40];
    snprintf(path, sizeof path, "%s%s.bin", names[fault], keeps_worst ? "-worst" : "");
    file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (keeps_worst ? lateframe_fw_start_worst_frames(buffer, sizeof buffer, &config, 3)
                    : lateframe_fw_start(buffer, sizeof buffer, &config)) {
        _Exit(3);
    }
    TickType_t last = xTaskGetTickCount();
    for (uint32_t frame = 0; frame < FRAMES; frame++) {
        xTaskDelayUntil(&last, 20);
        lateframe_fw_begin_frame_with_id(&run, frame);
        LATEFRAME_FW_BEGIN_STAGE("capture", &run, frame);
        work_us(500);
        lateframe_fw_end();
        xQueueSend(frames, &frame, 0);
        if (fault_of(frame) == RIVAL_BETWEEN) {
            xTaskNotifyGive(radio_task);
        }
        enum fault next = fault_of(frame + 1);
        if (next == INVERSION || next == UNBOUNDED_INVERSION || next == HANDED_ON) {
            vTaskDelay(10);
            xTaskNotifyGive(logger_task);
        }
    }
    vTaskDelay(20);
    while (lateframe_fw_flush(send, NULL) != 0) {
        vTaskDelay(1);
    }
    lateframe_fw_stop();
    close(file);
}

/* Prints the instructions of a switch through the port, with those of this loop. */
static void time_switches(void) {
    enum { SWITCHES = 2000 };
    config.mode = LATEFRAME_FW_RING;
    if (config.counter != NULL && lateframe_fw_start(buffer, sizeof buffer, &config) == 0) {
        portDISABLE_INTERRUPTS();
        uint32_t start = *config.counter;
        for (uint32_t count = 0; count < SWITCHES; count++) {
            lateframe_freertos_switch(2 + count % 2);
        }
        uint32_t ns = (start - *config.counter) * (1000000000 / BOARD_HERTZ);
        printf("%u\n", (unsigned)(ns / 64 / SWITCHES));
        fflush(stdout);
    }
}

static void camera(void *unused) {
    (void)unused;
    for (fault = NONE; fault < FAULTS; fault++) {
        board_clock_stops = fault == CLOCK_STOPS || fault == CLOCK_STOPS_TO_INTERRUPT;
        if (fault == NO_TRACK) {
            xTaskCreate(dormant, "dormant", STACK, NULL, RADIO, NULL);
        }
        record(false);
        record(true);
    }
    time_switches();
    _Exit(0);
}

int main(void) {
    config = board_start_clock();
    config.mode = LATEFRAME_FW_STREAM;
    frames = xQueueCreate(4, sizeof(uint32_t));
    mutex = xSemaphoreCreateMutex();
    semaphore = xSemaphoreCreateBinary();
    transferred = xSemaphoreCreateBinary();
    xSemaphoreGive(semaphore);
    xTaskCreate(camera, "camera", STACK + 100, NULL, CAMERA, NULL);
    xTaskCreate(infer, "infer", STACK, NULL, INFER, NULL);
    xTaskCreate(radio, "radio", STACK, NULL, RADIO, &radio_task);
    xTaskCreate(logger, "logger", STACK, NULL, LOGGER, &logger_task);
    vTaskStartScheduler();
}
