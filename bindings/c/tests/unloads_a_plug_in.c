/* Loads the plug-in that it is given, and unloads it. It is killed if that hangs. */
#include <dlfcn.h>
#include <unistd.h>

#include "check.h"

int main(int count, char **arguments) {
    CHECK(count == 2);
    alarm(60);
    void *plug_in = dlopen(arguments[1], RTLD_NOW);
    CHECK(plug_in != NULL);
    sleep(1);
    return dlclose(plug_in);
}
