/* Records through the shared library, which it loads and unloads. */
#include <dlfcn.h>

#include "check.h"

int main(void) {
    for (int round = 0; round < 2; round++) {
        void *library = dlopen("liblateframe.so", RTLD_NOW);
        CHECK(library);
        void (*begin)(const char *) = NULL;
        void (*end)(void) = NULL;
        *(void **)&begin = dlsym(library, "lateframe_begin_text");
        *(void **)&end = dlsym(library, "lateframe_end");
        CHECK(begin && end);
        begin("loaded");
        end();
        CHECK_EQUAL(dlclose(library), 0);
    }
    return 0;
}
