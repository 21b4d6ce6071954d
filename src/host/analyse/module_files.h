/* Finds the file that a recording's module was loaded from, and no other. */
#ifndef KYMO_HOST_MODULE_FILES_H
#define KYMO_HOST_MODULE_FILES_H

#include "host/analyse/elf_file.h"
#include "host/decode/recording.h"

/* By build id, or with none by size and time. */
bool is_file_of(const struct module *module, struct elf_file *file, const char *path);

bool is_same_module(const struct module *a, const struct module *b);

/* The module's own file or its debug file, or NULL after a warning. */
struct elf_file *open_module(const struct module *module, struct diagnostics *diagnostics);

#endif
