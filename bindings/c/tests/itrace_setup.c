/* Sets up from the default file, and prints the return code with the last error. Given words, it
 * then waits until a periodic flush has put them in the JSON. */
#include "itrace_check.h"

int main(int count, char **arguments) {
    itrace_logger_handle_t logger = NULL;
    const itrace_return_t code = itrace_setup_from_file(&logger, NULL);
    printf("%d %s\n", code, itrace_get_last_error());
    CHECK_EQUAL(logger != NULL, code == ITRACE_RET_SUCCESS);
    if (!logger) {
        RETURNS(itrace_teardown(NULL), BAD_HANDLE);
        return 0;
    }
    OK(itrace_start_section(NULL, "work", NULL));
    OK(itrace_end_section(NULL, NULL));
    for (int at = 1; at < count; at++) {
        AWAIT(file_has("itrace_results/json/itrace_output.json", arguments[at]));
    }

    itrace_logger_handle_t same = logger;
    write_file("more.txt", "# It asks for nothing more.\n");
    OK(itrace_setup_from_file(&same, "more.txt"));
    CHECK(same == logger);
    OK(itrace_teardown(NULL));
    RETURNS(itrace_teardown(logger), BAD_HANDLE);
    return 0;
}
