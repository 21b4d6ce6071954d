#include "host/symbols/code_files.h"

#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Beyond this many, files without a user are closed. */
#define FILES_KEPT 128u

/* A file's names start afresh at this many. */
#define PLACES_MAX 16384u

#define FRAME_TEXT_MAX 1000u

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash + ((const uint8_t *)bytes)[i] + 1) * UINT64_C(0x9e3779b97f4a7c15) ^ hash >> 29;
    return hash;
}

void add_stall_frame(struct stall_stack *stack, struct stall_frame frame)
{
    frame.text = format_text("%.*s", (int)text_prefix_size(frame.text, FRAME_TEXT_MAX), frame.text);
    *LIST_ADD(stack->frames) = frame;
}

void stall_stack_free(struct stall_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++)
        free(stack->frames.items[i].text);
    free(stack->frames.items);
    *stack = (struct stall_stack){0};
}

static void forget_places(struct code_file *file)
{
    while (file->places.count > 0)
        stall_stack_free(&file->places.items[--file->places.count]);
    id_map_free(&file->place_by_address);
}

static void close_file(struct code_file *file)
{
    forget_places(file);
    elf_file_close(file->elf);
    free(file->places.items);
    free(file->name);
    free(file);
}

struct code_file *find_code_file(const struct code_files *files, struct file_identity identity)
{
    for (size_t i = 0; i < files->list.count; i++) {
        if (memcmp(&files->list.items[i]->identity, &identity, sizeof identity) == 0)
            return files->list.items[i];
    }
    return NULL;
}

static void make_room(struct code_files *files)
{
    for (size_t i = files->list.count; i-- > 0 && files->list.count >= FILES_KEPT;) {
        if (files->list.items[i]->users == 0) {
            close_file(files->list.items[i]);
            files->list.items[i] = files->list.items[--files->list.count];
        }
    }
}

static bool is_runtime(const char *name)
{
    static const char *const starts[] = {"libc.so", "libc-2.", "libpthread", "ld-linux",
                                         "ld-musl", "libkymo", "libasan",    "[vdso]"};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static struct elf_file *open_offline(const char *path)
{
    struct elf_file *elf = elf_file_open(path, &(const char *){NULL});

    if (elf != NULL)
        elf_file_stay_offline(elf);
    return elf;
}

struct code_file *add_code_file(struct code_files *files, struct file_identity identity,
                                const char *name, const char *path)
{
    struct code_file *file = allocate(1, sizeof *file);

    file->identity = identity;
    file->name = text_from_bytes(name, KYMO_NAME_MAX);
    file->elf = path != NULL ? open_offline(path) : NULL;
    file->is_runtime = is_runtime(name);
    if (file->is_runtime && file->elf != NULL)
        elf_file_skip_dwarf(file->elf);
    make_room(files);
    return *LIST_ADD(files->list) = file;
}

void code_files_free(struct code_files *files)
{
    for (size_t i = 0; i < files->list.count; i++)
        close_file(files->list.items[i]);
    free(files->list.items);
}

static void add_named_frame(struct stall_stack *place, const struct code_file *file, char *text,
                            uint64_t function_hash)
{
    add_stall_frame(place,
                    (struct stall_frame){text, (uint32_t)(function_hash >> 32), file->is_runtime});
    free(text);
}

static void describe_place(const struct code_file *file, uint64_t address, bool is_function,
                           struct stall_stack *place)
{
    /* The C library's lines tell nothing, and take longer to unpack than the next stall may last.
     */
    char *text = file->elf == NULL  ? NULL
                 : file->is_runtime ? elf_file_symbol(file->elf, address)
                                    : elf_file_describe(file->elf, address, is_function);
    uint64_t start = 0;

    for (unsigned steps = 1; text != NULL; steps++) {
        char *line = strstr(text, " at ");
        size_t name_size = line != NULL ? (size_t)(line - text) : strlen(text);

        if (is_function) {
            text[name_size] = '\0';
            line = NULL;
        }

        /* Only a place with a line can have been inlined. */
        char *caller = line != NULL ? elf_file_describe_caller(file->elf, address, steps) : NULL;

        add_named_frame(place, file, text, hash_bytes(0, text, name_size));
        text = caller;
    }
    if (place->frames.count != 0)
        return;
    if (file->elf != NULL)
        elf_file_function_start(file->elf, address, &start);
    add_named_frame(place, file, format_text("%s+0x%" PRIx64, file->name, address),
                    hash_bytes(start, file->name, strlen(file->name)));
}

const struct stall_stack *name_place(struct code_file *file, uint64_t address, bool is_function)
{
    uint64_t key = address << 1 | is_function;
    uint32_t index = id_map_get(&file->place_by_address, key);

    if (index != NO_INDEX)
        return &file->places.items[index];
    if (file->places.count == PLACES_MAX)
        forget_places(file);
    id_map_put(&file->place_by_address, key, file->places.count);

    struct stall_stack *place = LIST_ADD(file->places);

    describe_place(file, address, is_function, place);
    return place;
}
