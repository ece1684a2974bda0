/* The system's sqrt sets errno, and the one that comes with Rust does not. */
#include <errno.h>
#include <lateframe.h>
#include <math.h>

#include "check.h"

int main(void) {
    volatile double negative = -1;
    LATEFRAME_MARKER("linked");
    errno = 0;
    CHECK(isnan(sqrt(negative)));
    CHECK_EQUAL(errno, EDOM);
    return 0;
}
