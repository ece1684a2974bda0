/* `syn prof enable|disable|last` and `lateframe flush`. This has not been built yet. */
#include "port.h"

#include <synaptic/syn_prof.h>
#include <zephyr/shell/shell.h>

static void print_line(void *sh, const char *line) {
    shell_print((const struct shell *)sh, "%s", line);
}

static int run_prof(const struct shell *sh, size_t argc, char **argv) {
    return syn_prof_command(argc > 1 ? argv[1] : NULL, print_line, (void *)sh);
}

static int run_flush(const struct shell *sh, size_t argc, char **argv) {
    (void)argc;
    (void)argv;
    if (lateframe_zephyr_status != 0) {
        shell_error(sh, "not recording: %s", lateframe_fw_error(lateframe_zephyr_status));
        return -ENODEV;
    }
    uint32_t left = lateframe_fw_flush_lines(print_line, (void *)sh);
    if (left > 0) {
        shell_warn(sh, "another flush is under way, and will send up to %u bytes more", left);
    }
    return 0;
}

SHELL_STATIC_SUBCMD_SET_CREATE(syn_commands,
                               SHELL_CMD_ARG(prof, NULL, "enable|disable|last", run_prof, 1, 1),
                               SHELL_SUBCMD_SET_END);
SHELL_CMD_REGISTER(syn, &syn_commands, "Profile inferences", NULL);

SHELL_STATIC_SUBCMD_SET_CREATE(lateframe_commands,
                               SHELL_CMD_ARG(flush, NULL, "Print it as hex lines", run_flush, 1, 0),
                               SHELL_SUBCMD_SET_END);
SHELL_CMD_REGISTER(lateframe, &lateframe_commands, "The recording", NULL);
