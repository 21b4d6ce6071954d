#include "host/util/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool load_library(const char *soname, const char *const *symbols, void *pointers, const char *need,
                  struct diagnostics *diagnostics)
{
    void *library = dlopen(soname, RTLD_LAZY);
    void *function = library;

    for (; function != NULL && *symbols != NULL; symbols++) {
        function = dlsym(library, *symbols);
        pointers = mempcpy(pointers, &function, sizeof function);
    }
    return function != NULL || fail_with(diagnostics, "%s: %s", need, dlerror());
}

bool load_optional_library(const char *soname, const char *const *symbols, void *pointers,
                           const char *loss)
{
    struct diagnostics diagnostics = {0};
    bool is_loaded = load_library(soname, symbols, pointers, loss, &diagnostics);

    if (!is_loaded)
        fprintf(stderr, "kymo: %s\n", diagnostics.error);
    diagnostics_free(&diagnostics);
    return is_loaded;
}
