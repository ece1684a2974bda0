/* An application of syn_prof.h, whose inferences also leave by the console as a trace. */
#include <lateframe_firmware.h>
#include <math.h>
#include <stdio.h>
#include <synaptic/syn_prof.h>

enum { WIDTH = 32, LAYERS = 3, INFERENCES = 8, SLOW_INFERENCE = 5 };

static uint8_t buffer[2048];
static float weights[WIDTH][WIDTH], arena[LAYERS + 1][WIDTH];
static uint32_t arena_used, arena_peak;

/* ---- The board ---- */

static void log_line(const char *line) { printf("<inf> syn_prof: %s\n", line); }

static void print_line(void *context, const char *line) { fprintf(context, "%s\n", line); }

static void read_arena(uint32_t *used, uint32_t *peak) {
    *used = arena_used;
    *peak = arena_peak;
}

static int start_board(void) {
    lateframe_fw_config_t config = {0};
    config.counter = lateframe_fw_start_systick();
    config.bits = 24;
    config.counts_down = true;
    config.hertz = 25000000;
    config.mode = LATEFRAME_FW_STREAM;
    config.domain = "m4";
    syn_prof_port_t port = {.log = log_line, .arena = read_arena};
    return lateframe_fw_start(buffer, sizeof buffer, &config) || syn_prof_set_port(&port);
}

/* ---- The runtime, which places the marks ---- */

static float *allocate(void) {
    float *tensor = arena[arena_used / sizeof arena[0]];
    arena_used += sizeof arena[0];
    arena_peak = arena_used > arena_peak ? arena_used : arena_peak;
    return tensor;
}

static void dense(const float *input, float *output) {
    for (int row = 0; row < WIDTH; row++) {
        float sum = 0;
        for (int column = 0; column < WIDTH; column++) {
            sum += weights[row][column] * input[column];
        }
        output[row] = fmaxf(sum, 0);
    }
}

static double infer(int number) {
    syn_prof_mark_start();
    arena_used = 0;
    float *tensor = allocate();
    for (int at = 0; at < WIDTH; at++) {
        tensor[at] = (float)((at + number) % 5);
    }
    syn_prof_mark_preprocess_done();

    for (uint32_t layer = 0; layer < LAYERS; layer++) {
        syn_prof_mark_layer_start(layer);
        float *output = allocate();
        for (int pass = number == SLOW_INFERENCE && layer == 1 ? 10 : 1; pass > 0; pass--) {
            dense(tensor, output);
        }
        tensor = output;
        syn_prof_mark_layer_done();
    }
    syn_prof_mark_npu_done();

    double squares = 0; /* In software, by the toolchain's own routines. */
    for (int at = 0; at < WIDTH; at++) {
        squares += (double)tensor[at] * tensor[at];
    }
    double length = sqrt(squares);
    syn_prof_mark_end();
    return length;
}

/* ---- The application ---- */

static void show_last(void) {
    syn_prof_result_t prof;
    if (syn_prof_get_last(&prof) == 0) {
        printf("total %u us (pre %u, npu %u, post %u), peak %u B\n", (unsigned)prof.total_us,
               (unsigned)prof.preprocess_us, (unsigned)prof.npu_us, (unsigned)prof.postprocess_us,
               (unsigned)prof.mem_peak_bytes);
    } else {
        syn_prof_print_summary();
    }
}

int main(void) {
    if (start_board() != 0 || syn_prof_get_last(NULL) != -EINVAL) {
        return 1;
    }
    for (int at = 0; at < WIDTH; at++) {
        weights[at][at] = 2;
    }
    syn_prof_enable();
    syn_prof_enable_layer_trace();
    show_last();
    for (int number = 0; number < INFERENCES; number++) {
        printf("output %.3f\n", infer(number));
        show_last();
        lateframe_fw_drain_lines(print_line, stdout);
    }
    for (uint32_t layer = 0, us = 0; syn_prof_get_layer_time(layer, &us) == 0; layer++) {
        printf("layer %u: %u us\n", (unsigned)layer, (unsigned)us);
    }
    syn_prof_command("last", print_line, stdout);
    lateframe_fw_flush_lines(print_line, stdout);
    return 0;
}
