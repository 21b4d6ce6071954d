#include "host/symbols/module.h"

#include "host/util/text.h"

#include <demangle.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The cache starts afresh at this size, so that stray addresses cannot fill memory. */
#define CACHED_MAX 16384u

struct module *module_open(const char *path, const char *build_id, struct elf_file *file)
{
    struct module *module = allocate(1, sizeof *module);

    *module = (struct module){copy_text(path), copy_text(build_id), .file = file};
    return module;
}

static void empty_cache(struct module *module)
{
    LIST_FREE_EACH(module->cache, stack_release);
    id_map_free(&module->position_by_address);
}

void module_close(struct module *module)
{
    empty_cache(module);
    elf_file_close(module->file);
    free(module->path);
    free(module->build_id);
    free(module);
}

bool is_runtime_path(const char *path)
{
    static const char *const starts[] = {"libc.so", "libc-2.", "libpthread", "ld-linux",
                                         "ld-musl", "libkymo", "libasan",    "[vdso]"};

    for (size_t i = 0; path != NULL && i < COUNT_OF(starts); i++) {
        if (strncmp(basename(path), starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

/* Strips a symbol's version and demangles it. Returns NULL for NULL. */
static char *readable_name(const char *symbol)
{
    char *plain = symbol != NULL ? format_text("%.*s", (int)strcspn(symbol, "@"), symbol) : NULL;
    char *demangled =
        is_mangled(plain)
            ? cplus_demangle(plain, DMGL_AUTO | DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP)
            : NULL;

    if (demangled == NULL)
        return plain;
    free(plain);
    return demangled;
}

/* A function with no name is known by its module and where it starts. */
static uint32_t identify_function(const struct module *module, const char *name, uint64_t offset)
{
    uint64_t start = 0;

    if (name == NULL && module->file != NULL)
        elf_file_function_start(module->file, offset, &start);
    return (uint32_t)(hash_text(start, name != NULL           ? name
                                       : module->path != NULL ? basename(module->path)
                                                              : "") >>
                      32);
}

static const struct stack *find_frames(const struct module *module, uint64_t offset,
                                       enum address_kind kind)
{
    struct source_place places[INLINED_CALLS_MAX + 1] = {{0}};
    bool is_function = kind == ADDRESS_OF_FUNCTION || kind == ADDRESS_IN_FUNCTION;
    frame_list frames = {0};
    size_t count = 1;

    if (module->file != NULL && kind == ADDRESS_IN_SYMBOL)
        places[0].function = elf_file_find_function(module->file, offset, &(uint64_t){0});
    else if (module->file != NULL)
        count = elf_file_locate(module->file, offset, is_function, places);
    for (size_t i = 0; i < count; i++) {
        const struct source_place *place = &places[i];
        bool has_line = place->file != NULL && place->line > 0 && kind != ADDRESS_IN_FUNCTION;
        char *function = readable_name(place->function);
        char *file = !has_line ? NULL
                     : place->file[0] == '/' || place->folder == NULL
                         ? copy_text(place->file)
                         : format_text("%s/%s", place->folder, place->file);

        *LIST_ADD(frames) = frame_make((struct frame){
            function, file, has_line ? (uint32_t)place->line : 0, module->path, module->build_id,
            offset, LANGUAGE_NATIVE,
            (is_runtime_path(module->path) ? FRAME_IS_RUNTIME : 0u) |
                (i + 1 < count ? FRAME_IS_INLINED : 0u) | (is_function ? FRAME_IS_FUNCTION : 0u),
            .function_id = identify_function(module, function, offset)});
        free(file);
        free(function);
    }
    return stack_make(frames, 0, 0);
}

const struct stack *module_frames(struct module *module, uint64_t offset, enum address_kind kind)
{
    uint64_t key = offset * ADDRESS_KINDS + kind;
    uint32_t position = id_map_get(&module->position_by_address, key);

    /* Two stray addresses can have the same key. */
    if (position != NO_INDEX && module->cache.items[position]->frames[0]->offset == offset)
        return module->cache.items[position];
    if (module->cache.count == CACHED_MAX)
        empty_cache(module);
    id_map_put(&module->position_by_address, key, module->cache.count);
    return *LIST_ADD(module->cache) = find_frames(module, offset, kind);
}

char *module_variable(struct module *module, uint64_t offset)
{
    uint64_t start = 0;
    char *name = readable_name(
        module->file != NULL ? elf_file_find_variable(module->file, offset, &start) : NULL);
    char *text = name != NULL
                     ? format_text(offset != start ? "%s+0x%" PRIx64 : "%s", name, offset - start)
                     : NULL;

    free(name);
    return text;
}
