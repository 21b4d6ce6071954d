#include "host/symbols/symbols.h"

#include "host/symbols/link_register.h"
#include "host/symbols/module_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The cache starts afresh at this size, so that stray addresses cannot fill memory. */
#define CACHED_MAX 100000u

struct module_file {
    bool was_sought;
    /* It belongs to the first process's `given` or `sought`. */
    struct elf_file *file;
};

struct sought_file {
    const struct module *module;
    /* NULL if none was found. */
    struct elf_file *file;
};

struct symbols {
    const struct metadata *metadata;
    struct diagnostics *diagnostics;
    /* The first process has the next three lists for all, so that each file is open only once. */
    struct symbols *first;
    LIST(struct symbols *) processes;
    LIST(struct elf_file *) given;
    LIST(struct sought_file) sought;
    struct module_file *modules;
    /* For places, and for functions. */
    struct id_map text_by_key[2];
    LIST(char *) texts;
    bool named_any;
};

static struct symbols *make_symbols(struct symbols *first, const struct recording *recording,
                                    struct diagnostics *diagnostics)
{
    struct symbols *symbols = allocate(1, sizeof *symbols);

    symbols->metadata = &recording->metadata;
    symbols->diagnostics = diagnostics;
    symbols->modules = allocate(recording->metadata.modules.count, sizeof *symbols->modules);
    symbols->first = first != NULL ? first : symbols;
    *LIST_ADD(symbols->first->processes) = symbols;
    return symbols;
}

struct symbols *symbols_open(const struct recording *recording, struct diagnostics *diagnostics)
{
    return make_symbols(NULL, recording, diagnostics);
}

struct symbols *symbols_open_beside(struct symbols *first, const struct recording *recording)
{
    return make_symbols(first, recording, first->diagnostics);
}

static void empty_cache(struct symbols *symbols)
{
    while (symbols->texts.count > 0)
        free(symbols->texts.items[--symbols->texts.count]);
    id_map_free(&symbols->text_by_key[0]);
    id_map_free(&symbols->text_by_key[1]);
}

void symbols_close(struct symbols *symbols)
{
    if (symbols == NULL)
        return;
    for (size_t i = 0; i < symbols->sought.count; i++)
        elf_file_close(symbols->sought.items[i].file);
    for (size_t i = 0; i < symbols->given.count; i++)
        elf_file_close(symbols->given.items[i]);
    empty_cache(symbols);
    free(symbols->texts.items);
    free(symbols->processes.items);
    free(symbols->given.items);
    free(symbols->sought.items);
    free(symbols->modules);
    free(symbols);
}

static struct elf_file *open_given(const char *path, struct diagnostics *diagnostics)
{
    const char *reason;
    struct elf_file *file = elf_file_open(path, &reason);

    if (file == NULL)
        fail_with(diagnostics, "cannot take names from %s: %s", path, reason);
    return file;
}

bool check_elf_file(const char *path, struct diagnostics *diagnostics)
{
    elf_file_close(open_given(path, diagnostics));
    return diagnostics->error == NULL;
}

static bool use_where_it_matches(struct symbols *symbols, struct elf_file *file, const char *path)
{
    bool matches = false;

    for (size_t i = 0; i < symbols->metadata->modules.count; i++) {
        if (is_file_of(&symbols->metadata->modules.items[i], file, path)) {
            symbols->modules[i] = (struct module_file){true, file};
            matches = true;
        }
    }
    return matches;
}

bool symbols_add_file(struct symbols *symbols, const char *path)
{
    struct elf_file *file = open_given(path, symbols->diagnostics);
    bool matches = false;
    bool has_modules = false;

    if (file == NULL)
        return false;
    *LIST_ADD(symbols->given) = file;
    for (size_t i = 0; i < symbols->processes.count; i++) {
        matches |= use_where_it_matches(symbols->processes.items[i], file, path);
        has_modules |= symbols->processes.items[i]->metadata->modules.count != 0;
    }
    if (!matches && has_modules)
        warn_user(
            symbols->diagnostics,
            "the build id of %s does not match any module of the recording, so it is not used",
            path);
    return true;
}

static struct elf_file *seek_once(struct symbols *first, const struct module *module)
{
    for (size_t i = 0; i < first->sought.count; i++) {
        if (is_same_module(first->sought.items[i].module, module))
            return first->sought.items[i].file;
    }

    struct elf_file *file = open_module(module, first->diagnostics);

    *LIST_ADD(first->sought) = (struct sought_file){module, file};
    return file;
}

struct elf_file *symbols_module_file(struct symbols *symbols, uint32_t module)
{
    struct module_file *found = &symbols->modules[module];

    if (!found->was_sought)
        *found = (struct module_file){
            true, seek_once(symbols->first, &symbols->metadata->modules.items[module])};
    return found->file;
}

static char *describe_by_offset(const struct module *module, uint64_t address)
{
    const char *slash = strrchr(module->path, '/');
    char *name = text_from_bytes(slash != NULL ? slash + 1 : module->path, KYMO_NAME_MAX);
    char *text = format_text("%s+0x%" PRIx64, name, address - module->bias);

    free(name);
    return text;
}

static char *describe_in_module(struct symbols *symbols, uint32_t index, uint64_t address,
                                bool is_function)
{
    const struct module *module = &symbols->metadata->modules.items[index];
    struct elf_file *file = symbols_module_file(symbols, index);
    char *text = file != NULL ? elf_file_describe(file, address - module->bias, is_function) : NULL;

    return text != NULL ? text : describe_by_offset(module, address);
}

static char *describe(struct symbols *symbols, uint64_t address, uint64_t ns, bool is_function)
{
    uint32_t module = module_at(symbols->metadata, address, ns);

    if (module != NO_INDEX)
        return describe_in_module(symbols, module, address, is_function);
    /* Firmware lists no modules, and runs where it was linked. */
    for (size_t i = 0; symbols->metadata->modules.count == 0 && i < symbols->given.count; i++) {
        char *text = elf_file_describe(symbols->given.items[i], address, is_function);

        if (text != NULL) {
            symbols->named_any = true;
            return text;
        }
    }
    return format_text("0x%" PRIx64, address);
}

const char *symbols_describe(struct symbols *symbols, uint64_t address, uint64_t ns,
                             bool is_function)
{
    uint64_t key = code_key(symbols->metadata, address, ns);
    uint32_t index = id_map_get(&symbols->text_by_key[is_function], key);

    if (index != NO_INDEX)
        return symbols->texts.items[index];
    if (symbols->texts.count >= CACHED_MAX / symbols->first->processes.count)
        empty_cache(symbols);

    char *text = describe(symbols, address, ns, is_function);

    id_map_put(&symbols->text_by_key[is_function], key, symbols->texts.count);
    return *LIST_ADD(symbols->texts) = text;
}

char *symbols_describe_caller(struct symbols *symbols, uint64_t address, uint64_t ns,
                              unsigned steps_out)
{
    uint32_t module = module_at(symbols->metadata, address, ns);
    struct elf_file *file = module != NO_INDEX ? symbols_module_file(symbols, module) : NULL;

    for (size_t i = 0; symbols->metadata->modules.count == 0 && i < symbols->given.count; i++) {
        char *text = elf_file_describe_caller(symbols->given.items[i], address, steps_out);

        if (text != NULL)
            return text;
    }
    if (file == NULL)
        return NULL;
    return elf_file_describe_caller(file, address - symbols->metadata->modules.items[module].bias,
                                    steps_out);
}

bool symbols_may_be_caller(const struct symbols *symbols, uint64_t pc, uint64_t call)
{
    for (size_t i = 0; i < symbols->given.count; i++) {
        if (!may_be_caller(symbols->given.items[i], pc, call))
            return false;
    }
    return true;
}

char *symbols_describe_data(struct symbols *symbols, uint64_t address, uint64_t ns)
{
    uint32_t index = module_at(symbols->metadata, address, ns);

    if (index == NO_INDEX)
        return format_text("0x%" PRIx64, address);

    const struct module *module = &symbols->metadata->modules.items[index];
    struct elf_file *file = symbols_module_file(symbols, index);
    char *text = file != NULL ? elf_file_describe_data(file, address - module->bias) : NULL;

    return text != NULL ? text : describe_by_offset(module, address);
}

void symbols_finish(const struct symbols *symbols)
{
    if (symbols->metadata->modules.count == 0 && symbols->given.count != 0 &&
        symbols->texts.count != 0 && !symbols->named_any)
        warn_user(symbols->diagnostics, "the file given with -e names none of the addresses; it is "
                                        "stripped, or not the program that was recorded");
}
