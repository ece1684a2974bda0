/* Sets up from the default file, and waits for so many milliseconds, and then so many paused. */
#include <lateframe.h>

#include "itrace_check.h"

int main(int count, char **arguments) {
    itrace_logger_handle_t logger = NULL;
    CHECK(count == 3);
    OK(itrace_setup_from_file(&logger, NULL));
    sleep_ms((int)strtol(arguments[1], NULL, 10));
    lateframe_pause();
    sleep_ms((int)strtol(arguments[2], NULL, 10));
    lateframe_resume();
    return itrace_teardown(logger);
}
