/* Stands in for CUPTI where there is no GPU. The test makes the calls and supplies the records. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

enum { OK = 0, BAD_PARAMETER = 1, NO_MORE = 12, DRIVER_API = 1, IDS = 1024, SLOT = 256 };

typedef void (*Callback)(void *, uint32_t, uint32_t, const void *);
typedef void (*Request)(uint8_t **, size_t *, size_t *);
typedef void (*Complete)(void *, uint32_t, uint8_t *, size_t, size_t);

enum { MOST_HELD = 300 };

#ifndef VERSION
#define VERSION 130000
#endif
#ifndef SUBSCRIBE_STATUS
#define SUBSCRIBE_STATUS OK
#endif

uint32_t double_version = VERSION, double_subscribe_status = SUBSCRIBE_STATUS;
uint32_t double_enable_status, double_kinds;
/* Its subscription crashes, as on a Tegra whose profiling device is out of reach. */
uint32_t double_crashes;
/* While this is set, each record takes a buffer, and none is handed over. */
_Atomic uint32_t double_holds_buffers;
_Atomic uint32_t double_held, double_flushes, double_enables;
size_t double_dropped;
const char *double_names[IDS];
uint64_t (*double_clock)(void);

static uint32_t is_enabled[IDS];
static Callback callback;
static Request request;
static Complete complete;
static uint8_t *buffer;
static uint8_t *held[MOST_HELD];
static size_t capacity, filled;
static mtx_t lock;

uint32_t cuptiGetVersion(uint32_t *version) {
    *version = double_version;
    return OK;
}

uint32_t cuptiGetResultString(uint32_t result, const char **text) {
    *text = result == OK ? "CUPTI_SUCCESS" : "CUPTI_ERROR_UNKNOWN";
    return OK;
}

uint32_t cuptiSubscribe(void **subscriber, Callback function, void *data) {
    *subscriber = data;
    if (double_crashes)
        abort();
    if (double_subscribe_status)
        return double_subscribe_status;
    callback = function;
    return mtx_init(&lock, mtx_plain) == thrd_success ? OK : BAD_PARAMETER;
}

uint32_t cuptiUnsubscribe(void *subscriber) {
    (void)subscriber;
    callback = NULL;
    return OK;
}

uint32_t cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
    if (domain != DRIVER_API || id >= IDS || !double_names[id])
        return BAD_PARAMETER;
    *name = double_names[id];
    return OK;
}

uint32_t cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id) {
    (void)subscriber;
    if (domain != DRIVER_API || id >= IDS)
        return BAD_PARAMETER;
    is_enabled[id] = enable;
    return OK;
}

uint32_t cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void)) {
    double_clock = clock;
    return double_kinds ? BAD_PARAMETER : OK;
}

uint32_t cuptiActivityRegisterCallbacks(Request on_request, Complete on_complete) {
    request = on_request;
    complete = on_complete;
    return OK;
}

uint32_t cuptiActivityEnable(uint32_t kind) {
    if (double_enable_status)
        return double_enable_status;
    double_enables++;
    double_kinds |= 1U << kind;
    return OK;
}

uint32_t cuptiActivityDisable(uint32_t kind) {
    double_kinds &= ~(1U << kind);
    return OK;
}

uint32_t cuptiActivityGetNextRecord(uint8_t *records, size_t length, uint8_t **record) {
    *record = *record ? *record + SLOT : records;
    return *record < records + length ? OK : NO_MORE;
}

uint32_t cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped) {
    (void)context;
    (void)stream;
    *dropped = __atomic_exchange_n(&double_dropped, 0, __ATOMIC_RELAXED);
    return OK;
}

static void hand_over(void) {
    if (buffer)
        complete(NULL, 0, buffer, capacity, filled);
    buffer = NULL;
}

uint32_t cuptiActivityFlushAll(uint32_t flag) {
    (void)flag;
    (void)mtx_lock(&lock);
    if (!double_holds_buffers) {
        while (double_held > 0)
            complete(NULL, 0, held[--double_held], capacity, SLOT);
        hand_over();
    }
    double_flushes++;
    (void)mtx_unlock(&lock);
    return OK;
}

static void lend_other(uint8_t **records, size_t *length, size_t *most) {
    static _Alignas(8) uint8_t other[SLOT];
    *records = other;
    *length = sizeof other;
    *most = 0;
}

static void take_other(void *context, uint32_t stream, uint8_t *records, size_t size, size_t used) {
    (void)context;
    (void)stream;
    (void)size;
    memset(records, 0, used);
}

/* As Kineto does although it could not subscribe. A buffer that is out goes to it too. */
void double_take_over(void) {
    (void)mtx_lock(&lock);
    cuptiActivityRegisterCallbacks(lend_other, take_other);
    (void)mtx_unlock(&lock);
}

void double_call(uint32_t id, const void *data) {
    if (callback && is_enabled[id])
        callback(NULL, DRIVER_API, id, data);
}

void double_add(const uint8_t *record, size_t length) {
    size_t most = 0;
    (void)mtx_lock(&lock);
    if (buffer && filled + SLOT > capacity)
        hand_over();
    if (!buffer) {
        request(&buffer, &capacity, &most);
        filled = 0;
    }
    if (!buffer || (uintptr_t)buffer % 8 != 0 || length > SLOT)
        abort();
    memcpy(buffer + filled, record, length);
    filled += SLOT;
    if (double_holds_buffers) {
        if (double_held == MOST_HELD)
            abort();
        held[double_held++] = buffer;
        buffer = NULL;
    }
    (void)mtx_unlock(&lock);
}
