/* C++ names. */
#ifndef KYMO_HOST_SYMBOLS_DEMANGLE_H
#define KYMO_HOST_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

/* Both take NULL. */
bool is_mangled(const char *name);

/* NULL unless it could be demangled. The caller frees the result. */
char *demangle(const char *name);

#endif
