/* What qemu-hexagon offers in place of an RTOS. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stddef.h>
#include <stdint.h>

uint64_t monotonic_ns(void);
void sleep_us(uint32_t us);
/* Returns the first of the two that can be read, or -1 after the timeout. */
int wait_for(int first, int second, uint32_t timeout_us);
/* Returns the number of bytes, which is 0 or less at the end. */
int read_some(int file, void *bytes, size_t capacity);
void write_all(int file, const void *bytes, size_t length);
_Noreturn void quit(int status);

#endif
