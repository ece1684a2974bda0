/* Stands in for NVML: two GPUs that each draw 50 W. */
#include <stdint.h>
#include <time.h>

enum { MILLIWATTS = 50000 };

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

int nvmlDeviceGetPowerUsage(uintptr_t device, unsigned *milliwatts) {
    *milliwatts = MILLIWATTS;
    return !device;
}

int nvmlDeviceGetTotalEnergyConsumption(uintptr_t device, uint64_t *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = ((uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000) * MILLIWATTS / 1000000;
    return !device;
}
