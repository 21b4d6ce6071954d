#include "host/export/metrics/http_library.h"

#include <dlfcn.h>

bool load_http_library(struct http_library *library, struct diagnostics *diagnostics)
{
    void *handle = dlopen(KYMO_HTTP_LIBRARY, RTLD_LAZY);
    bool is_whole = handle != NULL;

#define FIND_CALL(name)                                                                            \
    library->name = is_whole ? (__typeof__(library->name))dlsym(handle, "MHD_" #name) : NULL;      \
    is_whole = library->name != NULL;
    EACH_HTTP_CALL(FIND_CALL)
    return is_whole || fail_with(diagnostics, "serving needs libmicrohttpd: %s", dlerror());
}
