/* Stands in for NVML: two GPUs that each draw 50 W. NVML_DOUBLE names an older case. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MILLIWATTS = 50000, AVERAGE_MILLIWATTS = 20000, POWER_INSTANT = 186, NOT_SUPPORTED = 3 };

typedef struct {
    uint32_t id, scope;
    int64_t times[2];
    uint32_t type, status, value, rest;
} Field;

static int is_case(const char *word) {
    const char *words = getenv("NVML_DOUBLE");
    return words && strstr(words, word);
}

int nvmlInit_v2(void) { return 0; }

const char *nvmlErrorString(int status) { return status ? "Unknown Error" : "Success"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *device) {
    *device = index + 1;
    return 0;
}

int nvmlDeviceGetCudaComputeCapability(uintptr_t device, int *major, int *minor) {
    *major = 8;
    *minor = is_case("GA100") ? 0 : 6;
    return !device;
}

int nvmlDeviceGetFieldValues(uintptr_t device, int count, Field *field) {
    int is_known = field->id == POWER_INSTANT && field->scope == 0 && !is_case("old driver");
    field->type = 1;
    field->status = is_known ? 0 : NOT_SUPPORTED;
    field->value = is_known ? MILLIWATTS : 0;
    field->rest = UINT32_MAX;
    return !device || count != 1;
}

int nvmlDeviceGetPowerUsage(uintptr_t device, unsigned *milliwatts) {
    *milliwatts = is_case("GA100") ? MILLIWATTS : AVERAGE_MILLIWATTS;
    return !device;
}

int nvmlDeviceGetTotalEnergyConsumption(uintptr_t device, uint64_t *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = ((uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000) * MILLIWATTS / 1000000;
    return !device;
}
