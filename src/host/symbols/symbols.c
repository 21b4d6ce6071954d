#include "host/symbols/symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A file, and the first of the recording's modules that it was opened for. */
struct found_module {
    const struct loaded_module *loaded;
    struct module *module;
};

struct symbols {
    const struct metadata *metadata;
    struct diagnostics *diagnostics;
    /* Indexed by module number, and filled on demand. The lists of `first` own the modules. */
    struct module **modules;

    /* Only the first process has the rest, so that each file is opened once. */
    struct symbols *first;
    LIST(struct symbols *) processes;
    LIST(struct module *) given;
    LIST(struct found_module) found;
    /* It stands for the addresses that are in no module. */
    struct module *nowhere;
    bool has_missed;
    bool has_named;
};

struct symbols *symbols_open(const struct recording *recording, struct symbols *first,
                             struct diagnostics *diagnostics)
{
    struct symbols *symbols = allocate(1, sizeof *symbols);

    symbols->metadata = &recording->metadata;
    symbols->diagnostics = diagnostics;
    symbols->modules = allocate(recording->metadata.modules.count, sizeof *symbols->modules);
    symbols->first = first != NULL ? first : symbols;
    symbols->nowhere = module_open(NULL, "", NULL);
    *LIST_ADD(symbols->first->processes) = symbols;
    return symbols;
}

void symbols_close(struct symbols *symbols)
{
    if (symbols == NULL)
        return;
    for (size_t i = 0; i < symbols->found.count; i++)
        module_close(symbols->found.items[i].module);
    free(symbols->found.items);
    LIST_FREE_EACH(symbols->given, module_close);
    module_close(symbols->nowhere);
    free(symbols->processes.items);
    free(symbols->modules);
    free(symbols);
}

/* Compares build ids or, if there are none, the file's size and modification time. */
static bool is_file_of(const struct loaded_module *loaded, const struct elf_file *file,
                       const char *path)
{
    struct stat status;

    if (loaded->build_id[0] != '\0' || file->build_id[0] != '\0')
        return strcmp(loaded->build_id, file->build_id) == 0;
    return stat(path, &status) == 0 && (uint64_t)status.st_size == loaded->file_size &&
           (uint64_t)status.st_mtim.tv_sec * 1000000000u + (uint64_t)status.st_mtim.tv_nsec ==
               loaded->file_time_ns;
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

/* Uses the user's file for each module that it matches, and gives it that module's path. */
static void use_where_it_matches(struct symbols *symbols, struct module *given, const char *path)
{
    const struct metadata *metadata = symbols->metadata;
    const char *recorded = NULL;

    for (size_t i = 0; i < metadata->modules.count; i++) {
        if (metadata->modules.items[i].path != NULL &&
            is_file_of(&metadata->modules.items[i], given->file, path)) {
            symbols->modules[i] = given;
            recorded = metadata->modules.items[i].path;
        }
    }
    /* The sampler also sees libraries that were loaded too late for the recorder to note them. */
    for (size_t i = 0; i < metadata->frames.count; i++) {
        const struct frame *frame = metadata->frames.items[i];

        if (frame != NULL && frame->build_id != NULL &&
            strcmp(frame->build_id, given->build_id) == 0)
            recorded = frame->module;
    }
    if (given->path == NULL)
        given->path = copy_text(recorded);
}

bool symbols_add_file(struct symbols *first, const char *path)
{
    struct elf_file *file = open_given(path, first->diagnostics);
    bool has_modules = false;

    if (file == NULL)
        return false;

    struct module *given = *LIST_ADD(first->given) = module_open(NULL, file->build_id, file);

    for (size_t i = 0; i < first->processes.count; i++) {
        use_where_it_matches(first->processes.items[i], given, path);
        has_modules |= first->processes.items[i]->metadata->modules.count != 0;
    }
    if (given->path == NULL && has_modules)
        warn_user(
            first->diagnostics,
            "the build id of %s does not match any module of the recording, so it is not used",
            path);
    return true;
}

/* Returns NULL and a reason unless the file at `path` matches the module. */
static struct elf_file *open_if_it_matches(const struct loaded_module *loaded, const char *path,
                                           const char **reason)
{
    struct elf_file *file = elf_file_open(path, reason);

    if (file == NULL || is_file_of(loaded, file, path))
        return file;
    elf_file_close(file);
    *reason = loaded->build_id[0] != '\0'
                  ? "its build id does not match the recording's"
                  : "it has changed since the recording, and has no build id to match";
    return NULL;
}

static struct elf_file *find_file(const struct loaded_module *loaded,
                                  struct diagnostics *diagnostics)
{
    const char *reason;
    struct elf_file *file = open_if_it_matches(loaded, loaded->path, &reason);
    /* This is where debuggers keep debug files, which may outlast the module itself. */
    char *debug_path = format_text("/usr/lib/debug/.build-id/%.2s/%s.debug", loaded->build_id,
                                   loaded->build_id + strnlen(loaded->build_id, 2));

    if (file == NULL)
        file = open_if_it_matches(loaded, debug_path, &(const char *){NULL});
    if (file == NULL)
        warn_user(diagnostics, "addresses in %s have no names: %s; -e takes the right file",
                  loaded->path, reason);
    free(debug_path);
    return file;
}

static bool is_same_module(const struct loaded_module *a, const struct loaded_module *b)
{
    return strcmp(a->build_id, b->build_id) == 0 && a->file_size == b->file_size &&
           a->file_time_ns == b->file_time_ns && strcmp(a->path, b->path) == 0;
}

static struct module *find_module(struct symbols *symbols, uint32_t number)
{
    const struct loaded_module *loaded = &symbols->metadata->modules.items[number];
    struct module **module = &symbols->modules[number];
    struct symbols *first = symbols->first;

    for (size_t i = 0; *module == NULL && i < first->found.count; i++) {
        if (is_same_module(first->found.items[i].loaded, loaded))
            *module = first->found.items[i].module;
    }
    if (*module == NULL) {
        *module =
            module_open(loaded->path, loaded->build_id, find_file(loaded, first->diagnostics));
        *LIST_ADD(first->found) = (struct found_module){loaded, *module};
    }
    return *module;
}

struct elf_file *symbols_module_file(struct symbols *symbols, uint32_t module)
{
    return find_module(symbols, module)->file;
}

static bool is_named(const struct stack *frames)
{
    return frames->frames[0]->function != NULL || frames->frames[0]->file != NULL;
}

const struct stack *symbols_frames(struct symbols *symbols, struct code_point code,
                                   enum address_kind kind)
{
    const struct metadata *metadata = symbols->metadata;
    uint32_t number = module_at(metadata, code.address, code.ns);

    if (number != NO_INDEX)
        return module_frames(find_module(symbols, number),
                             code.address - metadata->modules.items[number].bias, kind);
    /* Firmware lists no modules, and runs where it was linked. */
    for (size_t i = 0; metadata->modules.count == 0 && i < symbols->given.count; i++) {
        const struct stack *frames = module_frames(symbols->given.items[i], code.address, kind);

        symbols->has_named |= is_named(frames);
        if (is_named(frames))
            return frames;
        symbols->has_missed = true;
    }
    return module_frames(symbols->first->nowhere, code.address, kind);
}

const struct frame *symbols_event_frame(struct symbols *symbols, const struct event *event)
{
    bool is_function = event->role == ROLE_FUNCTION_ENTRY || event->role == ROLE_FUNCTION_EXIT;

    return symbols_frames(symbols, (struct code_point){event->data, event->ns},
                          is_function ? ADDRESS_OF_FUNCTION : ADDRESS_OF_PLACE)
        ->frames[0];
}

char *symbols_variable(struct symbols *symbols, uint64_t address)
{
    uint32_t number = module_at(symbols->metadata, address, UINT64_MAX - 1);

    if (number == NO_INDEX)
        return format_text("0x%" PRIx64, address);

    const struct loaded_module *loaded = &symbols->metadata->modules.items[number];
    char *name = module_variable(find_module(symbols, number), address - loaded->bias);

    return name != NULL
               ? name
               : format_text("%s+0x%" PRIx64, basename(loaded->path), address - loaded->bias);
}

/* The user's file for the frame's module, or NULL. */
static struct module *find_given(const struct symbols *first, const struct frame *frame)
{
    for (size_t i = 0; frame->module != NULL && i < first->given.count; i++) {
        struct module *given = first->given.items[i];

        if (frame->build_id != NULL ? strcmp(frame->build_id, given->build_id) == 0
                                    : given->path != NULL && given->build_id[0] == '\0' &&
                                          strcmp(frame->module, given->path) == 0)
            return given;
    }
    return NULL;
}

void symbols_rename(struct symbols *symbols, const struct stack **stack)
{
    const struct stack *old = *stack;
    frame_list frames = {0};
    size_t varying = 0;

    if (old == NULL || symbols->first->given.count == 0)
        return;
    for (size_t i = 0; i < whole_stack(old)->count; i++) {
        const struct frame *frame = whole_stack(old)->frames[i];
        /* A frame with a line was named from debug information, and has nothing to gain. */
        struct module *given = frame->file == NULL && (frame->flags & FRAME_IS_INLINED) == 0
                                   ? find_given(symbols->first, frame)
                                   : NULL;
        const struct stack *named =
            given != NULL ? module_frames(given, frame->offset,
                                          frame->flags & FRAME_IS_FUNCTION ? ADDRESS_IN_FUNCTION
                                                                           : ADDRESS_OF_PLACE)
                          : NULL;

        if (named == NULL || !is_named(named))
            *LIST_ADD(frames) = frame_retain(frame);
        for (size_t at = 0; named != NULL && is_named(named) && at < named->count; at++)
            *LIST_ADD(frames) = frame_with_flags(
                named->frames[at], frame->flags & (FRAME_IS_RUNTIME | FRAME_IS_PACKAGE));
        varying = i < old->varying ? frames.count : varying;
    }
    *stack =
        stack_make(frames, old->flags, old->unfolded != NULL ? old->varying : (uint32_t)varying);
    stack_release(old);
}

struct elf_file *symbols_given_file_at(const struct symbols *symbols, uint64_t address)
{
    for (size_t i = 0; i < symbols->given.count; i++) {
        if (elf_file_read(symbols->given.items[i]->file, address, &(uint8_t){0}, 1))
            return symbols->given.items[i]->file;
    }
    return NULL;
}

bool symbols_may_be_caller(const struct symbols *symbols, uint64_t pc, uint64_t call)
{
    for (size_t i = 0; i < symbols->given.count; i++) {
        if (!may_be_caller(symbols->given.items[i]->file, pc, call))
            return false;
    }
    return true;
}

void symbols_finish(struct symbols *symbols)
{
    if (symbols->has_missed && !symbols->has_named)
        warn_user(symbols->diagnostics, "the file given with -e names none of the addresses; it is "
                                        "stripped, or not the program that was recorded");
    symbols->has_named |= symbols->has_missed;
}
