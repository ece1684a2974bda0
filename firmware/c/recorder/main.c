/* All of lateframe_firmware.h, mostly on a clock that the program moves, so that times are exact.
 * Each recording goes to a file of its own. */
#include <lateframe_firmware.h>
#include <stdio.h>
#include <stdlib.h>

static uint8_t buffer[4096];
static uint32_t ticks, readings, depth, locks, core;
static lateframe_fw_run_t camera = LATEFRAME_FW_RUN("camera", 1000);

/* It moves by itself only at first, for the start to see that it is not stuck. */
static uint32_t read_clock(void) { return readings++ == 1 ? ++ticks : ticks; }
static uint32_t this_core(void) { return core; }

static uint32_t lock(void) {
    locks++;
    return depth++;
}

static void unlock(uint32_t key) {
    if (--depth != key) {
        exit(2);
    }
}

static void write_bytes(void *file, const uint8_t *bytes, size_t length) {
    fwrite(bytes, 1, length, file);
}

static void print_line(void *file, const char *line) { fprintf(file, "[log] %s\n", line); }

static lateframe_fw_config_t fresh_config(void) {
    ticks = readings = 0;
    return (lateframe_fw_config_t){.read = read_clock, .bits = 16, .hertz = 1000000};
}

static void show(const char *what, int status) {
    printf("%s: %d, %s\n", what, status, lateframe_fw_error(status));
}

static void finish(FILE *file) {
    lateframe_fw_flush(write_bytes, file);
    lateframe_fw_stop();
    fclose(file);
}

static void refuse_bad_starts(void) {
    lateframe_fw_config_t config = fresh_config();
    show("a small buffer", lateframe_fw_start(buffer, 64, &config));
    show("no buffer", lateframe_fw_start(NULL, 4096, &config));
    show("no configuration", lateframe_fw_start(buffer, sizeof buffer, NULL));
    config.mode = 3;
    show("an unknown mode", lateframe_fw_start(buffer, sizeof buffer, &config));
    config = fresh_config();
    config.lock = lock;
    show("half a lock", lateframe_fw_start(buffer, sizeof buffer, &config));
    config = fresh_config();
    config.read = NULL;
    show("no clock", lateframe_fw_start(buffer, sizeof buffer, &config));
    config.counter = lateframe_fw_start_dwt(); /* QEMU's never counts. */
    show("DWT", lateframe_fw_start(buffer, sizeof buffer, &config));
}

static void record_every_event(void) {
    static lateframe_fw_name_t detect = LATEFRAME_FW_NAME("detect");
    static lateframe_fw_name_t full = LATEFRAME_FW_NAME("queue full");
    static lateframe_fw_name_t dma = LATEFRAME_FW_NAME("dma");
    lateframe_fw_name_t worker = lateframe_fw_name("worker");
    lateframe_fw_config_t config = fresh_config();
    config.mode = LATEFRAME_FW_STREAM;
    config.lock = lock;
    config.unlock = unlock;
    show("a stream", lateframe_fw_start(buffer, sizeof buffer, &config));
    show("another", lateframe_fw_start(buffer, sizeof buffer, &config));

    FILE *file = fopen("events.bin", "wb");
    lateframe_fw_switch_task(&worker);
    for (int32_t count = 0; count < 200; count++) {
        uint32_t frame = lateframe_fw_begin_frame(&camera);
        lateframe_fw_ready_for(&detect, &camera, frame);
        ticks += 50;
        lateframe_fw_begin_stage(&detect, &camera, frame);
        LATEFRAME_FW_BEGIN("convolve");
        ticks += count == 7 ? 2000 : 300;
        lateframe_fw_end();
        uint32_t entered = lateframe_fw_enter_interrupt(&dma);
        LATEFRAME_FW_BEGIN("copy");
        ticks += 20;
        lateframe_fw_end();
        lateframe_fw_leave_interrupt(entered);
        lateframe_fw_end();
        LATEFRAME_FW_COUNTER("depth", -count);
        lateframe_fw_finish_frame(&camera, frame);
        lateframe_fw_drain(write_bytes, file);
    }
    lateframe_fw_begin_frame_with_id(&camera, 1000);
    LATEFRAME_FW_MARKER("overrun");
    lateframe_fw_discard_frame(&full, &camera, 1000);
    finish(file);
    printf("the lock was %s\n", locks > 0 && depth == 0 ? "taken and released" : "misused");
}

static void follow_the_clock(void) {
    lateframe_fw_config_t config = fresh_config();
    config.mode = LATEFRAME_FW_STOP_WHEN_FULL;
    show("stop when full", lateframe_fw_start(buffer, sizeof buffer, &config));
    LATEFRAME_FW_BEGIN("kept");
    for (int step = 0; step < 10; step++) {
        ticks += 30000;
        lateframe_fw_keep_time();
    }
    lateframe_fw_end();

    lateframe_fw_keep_time();
    ticks = 0;
    lateframe_fw_clock_changed(config.hertz);
    LATEFRAME_FW_BEGIN("wrapped");
    for (int turn = 0; turn < 3; turn++) {
        ticks += 65536;
        lateframe_fw_clock_wrapped();
    }
    lateframe_fw_end();

    lateframe_fw_keep_time();
    lateframe_fw_clock_changed(config.hertz / 4);
    LATEFRAME_FW_BEGIN("slowed");
    ticks += 1000;
    lateframe_fw_end();
    LATEFRAME_FW_BEGIN("slept");
    lateframe_fw_begin_sleep();
    lateframe_fw_end_sleep(65536, 32768);
    lateframe_fw_end();
    finish(fopen("clock.bin", "wb"));
}

static void keep_the_worst_across_a_restart(void) {
    lateframe_fw_config_t config = fresh_config();
    config.names = 8;
    show("worst frames", lateframe_fw_start_worst_frames(buffer, sizeof buffer, &config, 2));
    for (int count = 0; count < 1000; count++) {
        uint32_t frame = lateframe_fw_begin_frame(&camera);
        LATEFRAME_FW_BEGIN_STAGE("detect", &camera, frame);
        ticks += count == 100 ? 5000 : 500;
        lateframe_fw_end();
        lateframe_fw_finish_frame(&camera, frame);
    }
    lateframe_fw_stop();

    FILE *bytes = fopen("worst.bin", "wb");
    FILE *lines = fopen("worst.log", "w");
    bool sent = lateframe_fw_send_previous(buffer, sizeof buffer, write_bytes, bytes) &&
                lateframe_fw_send_previous_lines(buffer, sizeof buffer, print_line, lines);
    bool sent_nothing = !lateframe_fw_send_previous(buffer + 2048, 2048, write_bytes, bytes);
    printf("sent the previous recording: %d, and nothing else: %d\n", sent, sent_nothing);
    fclose(bytes);
    fclose(lines);
}

/* One core plays both, and messages take 10 ticks each way. */
static void exchange_messages(void) {
    static lateframe_fw_name_t link = LATEFRAME_FW_NAME("mailbox");
    for (core = 0; core < 2; core++) {
        lateframe_fw_config_t config = fresh_config();
        config.this_core = this_core;
        config.domain = core == 0 ? "host" : "npu";
        ticks = 5000 * core;
        show(config.domain, lateframe_fw_start(core ? buffer + 2048 : buffer, 2048, &config));
    }
    for (uint32_t number = 0; number < 20; number++) {
        core = number % 2;
        lateframe_fw_sent(&link, number / 2);
        ticks += 10;
        core = 1 - core;
        lateframe_fw_received(&link, number / 2);
        ticks += 1000;
    }
    FILE *file = fopen("cores.log", "w");
    for (core = 0; core < 2; core++) {
        lateframe_fw_flush_lines(print_line, file);
    }
    fclose(file);

    lateframe_fw_config_t config = fresh_config();
    config.this_core = this_core;
    core = 4;
    show("a fifth core", lateframe_fw_start(buffer, sizeof buffer, &config));
}

int main(void) {
    LATEFRAME_FW_BEGIN("before the start");
    lateframe_fw_end();
    refuse_bad_starts();
    record_every_event();
    follow_the_clock();
    keep_the_worst_across_a_restart();
    exchange_messages();
    return 0;
}
