#include "host/symbols/demangle.h"

#include <dlfcn.h>
#include <string.h>

bool is_mangled(const char *name)
{
    return name != NULL && strncmp(name, "_Z", 2) == 0;
}

char *demangle(const char *name)
{
    static char *(*demangler)(const char *, char *, size_t *, int *);
    static void *library;
    int status;

    if (!is_mangled(name))
        return NULL;
    /* Loaded only now, since it would add to the start of every command. */
    if (library == NULL && (library = dlopen("libstdc++.so.6", RTLD_LAZY)) != NULL)
        *(void **)&demangler = dlsym(library, "__cxa_demangle");
    return demangler != NULL ? demangler(name, NULL, NULL, &status) : NULL;
}
