/* Finds the file that a recording's module was loaded from, and no other. */
#ifndef KYMO_HOST_SYMBOLS_MODULE_FILES_H
#define KYMO_HOST_SYMBOLS_MODULE_FILES_H

#include "host/decode/recording.h"
#include "host/symbols/elf_file.h"

/* By build id, or with none by size and time. */
bool is_file_of(const struct module *module, struct elf_file *file, const char *path);

bool is_same_module(const struct module *a, const struct module *b);

/* The module's own file or its debug file, or NULL after a warning. */
struct elf_file *open_module(const struct module *module, struct diagnostics *diagnostics);

#endif
