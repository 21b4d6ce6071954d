#include "host/symbols/code_map.h"

#include "format/monotonic.h"
#include "host/util/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beyond this many files, those without a user are closed. */
#define FILES_KEPT 128u
#define FILES_OF_PROCESS_MAX 512u

/* The most that is copied of a file which is only in the process's memory. */
#define COPIED_BYTES_MAX (64u << 20)

static void close_file(struct code_file *file)
{
    elf_file_close(file->elf);
    module_close(file->module);
    free(file);
}

void code_files_free(code_files *files)
{
    LIST_FREE_EACH(*files, close_file);
}

static struct elf_file *open_elf(const char *path, bool is_runtime)
{
    struct elf_file *elf = path != NULL ? elf_file_open(path, &(const char *){NULL}) : NULL;

    /* The C library's source lines are of little use, and would take most of kymo's memory. */
    if (elf != NULL)
        elf->skips_dwarf = is_runtime;
    return elf;
}

/* `path` is where the file can be opened from here, or NULL. */
static struct code_file *add_file(code_files *files, struct file_identity identity,
                                  const struct mapping *mapping, const char *path)
{
    struct code_file *file = allocate(1, sizeof *file);

    file->identity = identity;
    file->is_runtime = is_runtime_path(mapping->path);
    file->elf = open_elf(path, file->is_runtime);
    file->module = module_open(mapping->path, file->elf != NULL ? file->elf->build_id : "",
                               open_elf(path, file->is_runtime));
    for (size_t i = files->count; i-- > 0 && files->count >= FILES_KEPT;) {
        if (files->items[i]->users == 0) {
            close_file(files->items[i]);
            files->items[i] = files->items[--files->count];
        }
    }
    return *LIST_ADD(*files) = file;
}

static uint64_t hash_code_ranges(const struct maps *maps)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < maps->list.count; i++) {
        const struct mapping *mapping = &maps->list.items[i];

        if (mapping->rights[2] == 'x' && mapping->inode != 0)
            hash = hash_bytes(hash + mapping->inode, &mapping->start, sizeof mapping->start);
    }
    return hash;
}

void code_map_read(struct code_map *map, struct thread_id reader)
{
    struct maps maps = read_maps(reader.thread);

    map->reader = reader;
    map->read_ns = monotonic_ns();
    if (maps.list.count == 0) {
        maps_free(&maps);
        return;
    }
    if (hash_code_ranges(&maps) != hash_code_ranges(&map->maps))
        jump_cache_free(&map->jumps);
    maps_free(&map->maps);
    free(map->ranges);
    map->maps = maps;
    map->ranges = allocate(maps.list.count, sizeof *map->ranges);
}

/* A path to the very file that is mapped, or NULL. The caller frees it. */
static char *find_path(pid_t thread, const struct mapping *mapping, struct stat *status)
{
    /* The plain path is first, since separate debug files are looked for beside it. */
    char *paths[] = {
        copy_text(mapping->path),
        format_text("/proc/%d/root%s", thread, mapping->path),
        format_text("/proc/%d/exe", thread),
        format_text("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, mapping->start,
                    mapping->end),
    };
    char *found = NULL;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        /* On overlayfs and btrfs, the map has another device than stat gives. */
        if (found == NULL && stat(paths[i], status) == 0 && status->st_ino == mapping->inode &&
            (status->st_dev == mapping->device || i != 0))
            found = paths[i];
        else
            free(paths[i]);
    }
    return found;
}

/* Copies each mapped part of the file out of the process. Returns whether there was any. */
static bool copy_mapped_file(const struct code_map *map, const struct mapping *code, int copy)
{
    int memory = open_thread_file(map->reader, "mem");
    uint64_t copied = 0;

    for (size_t i = 0; memory >= 0 && i < map->maps.list.count; i++) {
        const struct mapping *part = &map->maps.list.items[i];
        /* A page that two segments share matches the file only in the first of them. */
        uint64_t skipped = copied > part->offset ? copied - part->offset : 0;
        uint64_t size = part->end - part->start;

        if (part->inode != code->inode || strcmp(part->path, code->path) != 0 || skipped >= size ||
            part->offset > COPIED_BYTES_MAX || size > COPIED_BYTES_MAX - part->offset)
            continue;

        uint8_t *bytes = allocate(1, size);
        ssize_t got = pread(memory, bytes, size - skipped, (off_t)(part->start + skipped));

        if (got > 0 && write_at(copy, bytes, (size_t)got, part->offset + skipped))
            copied = part->offset + skipped + (uint64_t)got;
        free(bytes);
    }
    if (memory >= 0)
        close(memory);
    return copied != 0;
}

/* Copies the vdso, or a file that cannot be opened, from memory. That has its unwind rules too. */
static struct code_file *add_copied_file(struct code_map *map, const struct mapping *mapping,
                                         struct file_identity identity)
{
    int copy = memfd_create("kymo", MFD_CLOEXEC);
    char *path = format_text("/proc/self/fd/%d", copy);
    /* A failed copy gets no identity, so that other processes do not reuse it. */
    struct code_file *file = copy_mapped_file(map, mapping, copy)
                                 ? add_file(map->files, identity, mapping, path)
                                 : add_file(map->files, (struct file_identity){0}, mapping, NULL);

    if (copy >= 0)
        close(copy);
    free(path);
    return file;
}

static struct code_file *find_file(struct code_map *map, const struct mapping *mapping)
{
    struct stat status;
    char *path = mapping->inode != 0 ? find_path(map->reader.thread, mapping, &status) : NULL;
    /* An inode is used again once nothing maps it, so a copy serves only its own process. */
    struct file_identity identity = {mapping->device, mapping->inode,
                                     mapping->inode != 0 ? (uint64_t)map->reader.process : 1};
    struct code_file *file = NULL;

    if (path != NULL)
        identity.changed_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000u + (uint64_t)status.st_mtim.tv_nsec;
    for (size_t i = 0; file == NULL && i < map->files->count; i++) {
        if (memcmp(&map->files->items[i]->identity, &identity, sizeof identity) == 0)
            file = map->files->items[i];
    }
    if (file == NULL && map->used.count < FILES_OF_PROCESS_MAX)
        file = path != NULL ? add_file(map->files, identity, mapping, path)
                            : add_copied_file(map, mapping, identity);
    free(path);
    return file;
}

static struct code_range describe_range(struct code_map *map, const struct mapping *mapping)
{
    bool has_file = mapping->inode != 0 || strcmp(mapping->path, "[vdso]") == 0;
    struct code_file *file = has_file ? find_file(map, mapping) : NULL;
    uint64_t address = mapping->offset;
    size_t known = 0;

    if (file == NULL)
        return (struct code_range){.is_known = true};
    while (known < map->used.count && map->used.items[known] != file)
        known++;
    if (known == map->used.count) {
        *LIST_ADD(map->used) = file;
        file->users++;
    }
    if (file->elf != NULL)
        elf_file_address_at(file->elf, mapping->offset, mapping->end - mapping->start, &address);
    return (struct code_range){file, mapping->start - address, true};
}

const struct code_range *code_map_find(struct code_map *map, uint64_t address)
{
    const struct mapping *mapping = find_mapping(&map->maps, address);

    if (mapping == NULL || mapping->rights[2] != 'x')
        return NULL;

    struct code_range *range = &map->ranges[mapping - map->maps.list.items];

    if (!range->is_known)
        *range = describe_range(map, mapping);
    return range;
}

/* A file's variables follow its code, and those that start as zeros may be in no file. */
struct data_place code_map_find_data(struct code_map *map, uint64_t address)
{
    const struct mapping *mapping = find_mapping(&map->maps, address);

    for (unsigned steps = 0; mapping != NULL && mapping->rights[2] != 'x' && steps < 5; steps++)
        mapping = mapping != map->maps.list.items && mapping[-1].inode != 0 ? mapping - 1 : NULL;

    const struct code_range *range = mapping != NULL ? code_map_find(map, mapping->start) : NULL;

    return range != NULL && range->file != NULL
               ? (struct data_place){range->file->module, address - range->bias}
               : (struct data_place){NULL, address};
}

void code_map_free(struct code_map *map)
{
    for (size_t i = 0; i < map->used.count; i++)
        map->used.items[i]->users--;
    jump_cache_free(&map->jumps);
    free(map->used.items);
    free(map->ranges);
    maps_free(&map->maps);
}
