/* The emulated machine's first process. It runs each line of /commands in /out, with tabs between
 * the words, prints each status and then the files in /out, and switches the machine off. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { MOST_WORDS = 64, LONGEST_LINE = 4096 };

static void attach(const char *kind, const char *folder) {
    mkdir(folder, 0777);
    if (mount(kind, folder, kind, 0, NULL) != 0) {
        perror(folder);
    }
}

static int run(char *line) {
    char *words[MOST_WORDS + 1] = {strtok(line, "\t\n")};
    for (int at = 1; at < MOST_WORDS && words[at - 1]; at++) {
        words[at] = strtok(NULL, "\t\n");
    }
    const pid_t child = words[0] ? fork() : -1;
    if (child == 0) {
        execvp(words[0], words);
        perror(words[0]);
        _exit(127);
    }
    /* Orphans come to this process, and tests wait for them to be gone. */
    int status = -1;
    for (pid_t ended = 0; ended != child && ended >= 0;) {
        ended = wait(&status);
    }
    return status;
}

static void send(const char *name) {
    FILE *file = fopen(name, "rb");
    if (!file) {
        return;
    }
    printf("@file %s ", name);
    for (int byte = getc(file); byte != EOF; byte = getc(file)) {
        printf("%02x", byte);
    }
    printf("\n");
    fclose(file);
}

int main(void) {
    /* It also stands in for `true`. */
    if (getpid() != 1) {
        return 0;
    }
    attach("proc", "/proc");
    attach("sysfs", "/sys");
    attach("devtmpfs", "/dev");
    attach("tmpfs", "/dev/shm");
    /* A mount would hide the tests, if they were built there. */
    mkdir("/tmp", S_IRWXU | S_IRWXG | S_IRWXO);
    attach("tmpfs", "/out");
    setenv("PATH", "/bin", 1);

    FILE *commands = chdir("/out") == 0 ? fopen("/commands", "re") : NULL;
    if (!commands) {
        return 1;
    }
    for (char line[LONGEST_LINE]; fgets(line, sizeof line, commands);) {
        printf("\n@status %d\n", run(line));
        fflush(stdout);
    }
    fclose(commands);

    DIR *folder = opendir(".");
    for (const struct dirent *entry = folder ? readdir(folder) : NULL; entry;
         entry = readdir(folder)) {
        if (entry->d_type == DT_REG) {
            send(entry->d_name);
        }
    }
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
    return reboot(RB_POWER_OFF);
}
