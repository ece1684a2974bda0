/* Knows nothing of lateframe. It touches pages for a while, and exits with 7. With `children`, it
 * first has a forked child exit, and runs itself twice at once. With `daemon`, it becomes one. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { ROUNDS = 50, PAGES_A_ROUND = 100, STATUS = 7 };

static void touch_pages(void) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, PAGES_A_ROUND * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    for (size_t at = 0; at < PAGES_A_ROUND; at++) {
        ((volatile char *)pages)[at * page] = 1;
    }
    munmap(pages, PAGES_A_ROUND * page);
}

static void start_children(void) {
    for (int child = 0; child < 3; child++) {
        if (fork() == 0) {
            if (child > 0) {
                execl("/proc/self/exe", "child", (char *)NULL);
            }
            exit(child == 0 ? STATUS : 1);
        }
    }
    for (int status = 0; wait(&status) > 0;) {
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == STATUS);
    }
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "children") == 0) {
        start_children();
    }
    if (count > 1 && strcmp(arguments[1], "daemon") == 0) {
        char folder[2];
        CHECK(daemon(0, 1) == 0 && getcwd(folder, sizeof folder) != NULL);
    }
    for (int round = 0; round < ROUNDS; round++) {
        touch_pages();
        usleep(8000);
    }
    puts("done");
    return STATUS;
}
