/* Linux's system calls, and the routines that a Hexagon toolchain's libraries would bring. */
#include "system.h"

enum { READ = 63, WRITE = 64, PPOLL = 73, EXIT = 94, CLOCK_GETTIME = 113 };
enum { MONOTONIC = 1, CAN_READ = 1 };

struct time {
    uint32_t seconds, ns;
};

static int call(int number, uintptr_t first, uintptr_t second, uintptr_t third) {
    register uintptr_t r0 __asm__("r0") = first;
    register uintptr_t r1 __asm__("r1") = second;
    register uintptr_t r2 __asm__("r2") = third;
    register uintptr_t r3 __asm__("r3") = 0;
    register int r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r6) : "memory");
    return (int)r0;
}

uint64_t monotonic_ns(void) {
    struct time now = {0, 0};
    call(CLOCK_GETTIME, MONOTONIC, (uintptr_t)&now, 0);
    return ((uint64_t)now.seconds * 1000000000) + now.ns;
}

int wait_for(int first, int second, uint32_t timeout_us) {
    struct {
        int file;
        short wanted, found;
    } files[2] = {{first, CAN_READ, 0}, {second, CAN_READ, 0}};
    struct time timeout = {timeout_us / 1000000, timeout_us % 1000000 * 1000};
    call(PPOLL, (uintptr_t)files, 2, (uintptr_t)&timeout);
    if (files[0].found) {
        return first;
    }
    return files[1].found ? second : -1;
}

void sleep_us(uint32_t us) { wait_for(-1, -1, us); }

int read_some(int file, void *bytes, size_t capacity) {
    return call(READ, file, (uintptr_t)bytes, capacity);
}

void write_all(int file, const void *bytes, size_t length) {
    for (size_t sent = 0; sent < length;) {
        const int more = call(WRITE, file, (uintptr_t)bytes + sent, length - sent);
        if (more <= 0) {
            quit(2);
        }
        sent += more;
    }
}

void quit(int status) {
    for (;;) {
        call(EXIT, status, 0, 0);
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): compilers call these. */
int main(void);

void _start(void) { quit(main()); }

void *memmove(void *to, const void *from, size_t length) {
    for (size_t done = 0; done < length; done++) {
        const size_t at = to < from ? done : length - 1 - done;
        ((volatile uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t length) { return memmove(to, from, length); }

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from,
                                                           size_t length) {
    memmove(to, from, length);
}

void *memset(void *to, int byte, size_t length) {
    for (size_t at = 0; at < length; at++) {
        ((volatile uint8_t *)to)[at] = byte;
    }
    return to;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (((const volatile char *)text)[length]) {
        length++;
    }
    return length;
}

uint64_t __hexagon_udivdi3(uint64_t number, uint64_t divisor) {
    uint64_t quotient = 0;
    for (int bit = 63; bit >= 0; bit--) {
        if (number >> bit >= divisor) {
            number -= divisor << bit;
            quotient |= (uint64_t)1 << bit;
        }
    }
    return quotient;
}

uint32_t __hexagon_udivsi3(uint32_t number, uint32_t divisor) {
    return __hexagon_udivdi3(number, divisor);
}
/* NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage) */
