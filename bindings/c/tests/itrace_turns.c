/* Sets up from the default file, and waits for as many milliseconds as it is given. */
#include "itrace_check.h"

int main(int count, char **arguments) {
    itrace_logger_handle_t logger = NULL;
    CHECK(count == 2);
    OK(itrace_setup_from_file(&logger, NULL));
    sleep_ms((int)strtol(arguments[1], NULL, 10));
    return itrace_teardown(logger);
}
