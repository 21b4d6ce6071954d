#include "host/symbols/module_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

bool is_file_of(const struct module *module, struct elf_file *file, const char *path)
{
    const uint8_t *build_id = NULL;
    size_t size = elf_file_build_id(file, &build_id);
    struct stat status;

    if (size != module->build_id_size)
        return false;
    if (size != 0)
        return memcmp(build_id, module->build_id, size) == 0;
    return stat(path, &status) == 0 && (uint64_t)status.st_size == module->file_size &&
           (uint64_t)status.st_mtim.tv_sec * 1000000000u + (uint64_t)status.st_mtim.tv_nsec ==
               module->file_time_ns;
}

/* Where debuggers keep debug files, which may outlast the module itself. */
static struct elf_file *open_by_build_id(const struct module *module)
{
    char digits[2 * KYMO_BUILD_ID_MAX + 1] = "";
    const char *reason;

    if (module->build_id_size < 2)
        return NULL;
    for (size_t i = 0; i < module->build_id_size; i++)
        snprintf(digits + 2 * i, 3, "%02x", module->build_id[i]);

    char *path = format_text("/usr/lib/debug/.build-id/%.2s/%s.debug", digits, digits + 2);
    struct elf_file *file = elf_file_open(path, &reason);

    if (file != NULL && !is_file_of(module, file, path)) {
        elf_file_close(file);
        file = NULL;
    }
    free(path);
    return file;
}

struct elf_file *open_module(const struct module *module, struct diagnostics *diagnostics)
{
    const char *reason;
    struct elf_file *file = elf_file_open(module->path, &reason);

    if (file != NULL && is_file_of(module, file, module->path))
        return file;
    if (file != NULL)
        reason = module->build_id_size != 0
                     ? "its build id does not match the recording's"
                     : "it has changed since the recording, and has no build id to match";
    elf_file_close(file);
    file = open_by_build_id(module);
    if (file == NULL)
        warn_user(diagnostics, "addresses in %s have no names: %s; -e takes the right file",
                  module->path, reason);
    return file;
}

bool is_same_module(const struct module *a, const struct module *b)
{
    return a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
           a->file_size == b->file_size && a->file_time_ns == b->file_time_ns &&
           strcmp(a->path, b->path) == 0;
}
