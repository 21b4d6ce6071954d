/*
 * Loads a shared library at its first use. Linking those that few commands need would make
 * every command start more slowly and take more memory.
 *
 * The caller lists the functions in a macro, and expands that list twice: with LIBRARY_POINTER for
 * a struct of pointers, and with LIBRARY_SYMBOL for the names that load_library looks up.
 */
#ifndef KYMO_HOST_UTIL_LIBRARY_H
#define KYMO_HOST_UTIL_LIBRARY_H

#include "host/util/diagnostics.h"

#define LIBRARY_POINTER(prefix, name) __typeof__(prefix##name) *name;
#define LIBRARY_SYMBOL(prefix, name) #prefix #name,

/*
 * Fills the struct at `pointers` from `symbols`, which ends with NULL. On failure the error begins
 * with `need`, such as "serving needs libmicrohttpd". The library is never unloaded.
 */
bool load_library(const char *soname, const char *const *symbols, void *pointers, const char *need,
                  struct diagnostics *diagnostics);

/* The same for a library that the command can work without. A failure only prints a message. */
bool load_optional_library(const char *soname, const char *const *symbols, void *pointers,
                           const char *loss);

#endif
