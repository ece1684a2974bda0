/* Checks that say where they failed, and end the program. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(found, expected) check_equal(found, expected, #found, __FILE__, __LINE__)

static inline void check_equal(long long found, long long expected, const char *what,
                               const char *file, int line) {
    if (found != expected) {
        fprintf(stderr, "%s:%d: %s is %lld, and not %lld\n", file, line, what, found, expected);
        exit(1);
    }
}

#endif
