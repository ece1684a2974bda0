/* Loads the plug-in in its folder, and unloads it. It is killed if that hangs. */
#include <dlfcn.h>
#include <unistd.h>

#include "check.h"

int main(void) {
    alarm(60);
    void *plug_in = dlopen("./plug_in.so", RTLD_NOW);
    CHECK(plug_in != NULL);
    sleep(1);
    return dlclose(plug_in);
}
