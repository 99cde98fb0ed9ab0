#include "formats/base/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifdef __APPLE__
#define FILE_NAME "lib%s.%d.dylib"
#else
#define FILE_NAME "lib%s.so.%d"
#endif

int library_load(void *table, const char *name, int version, const char *const *functions,
                 size_t count, const char *purpose, error *err)
{
    char file[64];

    snprintf(file, sizeof file, FILE_NAME, name, version);

    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *function = library;
    for (size_t i = 0; function && i < count; i++) {
        function = dlsym(library, functions[i]);
        memcpy((char *)table + i * sizeof function, (void *)&function, sizeof function);
    }
    if (!function) {
        error_set(err, "could not load %s, which is needed for %s", file, purpose);
        error_detail(err, "%s", dlerror());
    }
    if (library)
        dlclose(library);
    return function ? 0 : -1;
}
