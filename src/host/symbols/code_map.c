#include "host/symbols/code_map.h"

#include "format/monotonic.h"
#include "host/util/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define USED_MAX 512u

/* The most that is copied of a file which is only in the process's memory. */
#define IMAGE_BYTES_MAX (64u << 20)

bool visit_ranges(struct thread_id reader, range_visitor *visit, void *context)
{
    int descriptor = open_thread_file(reader, "maps");
    FILE *maps = descriptor >= 0 ? require_memory(fdopen(descriptor, "r")) : NULL;
    char *line = NULL;
    size_t room = 0;
    bool has_any = false;

    while (maps != NULL && getline(&line, &room, maps) > 0) {
        struct code_range range = {0};
        char rights[5];
        unsigned major;
        unsigned minor;
        int path_at = 0;

        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                   &range.start, &range.end, rights, &range.offset, &major, &minor, &range.inode,
                   &path_at) != 7)
            continue;

        char *tail = line + strlen(line) - strlen(DELETED);

        range.device = makedev(major, minor);
        range.path = line + path_at;
        range.is_deleted = tail > range.path && strcmp(tail, DELETED) == 0;
        if (range.is_deleted)
            *tail = '\0';
        visit(context, range, rights);
        has_any = true;
    }
    if (maps != NULL)
        fclose(maps);
    free(line);
    return has_any;
}

static void keep_if_code(void *context, struct code_range range, const char *rights)
{
    struct code_map *map = context;

    if (strchr(rights, 'x') != NULL) {
        range.path = format_text("%s", range.path);
        *LIST_ADD(map->ranges) = range;
    }
}

static void free_ranges(struct code_map *map)
{
    for (size_t i = 0; i < map->ranges.count; i++)
        free(map->ranges.items[i].path);
    free(map->ranges.items);
}

void code_map_read(struct code_map *map, struct thread_id reader)
{
    struct code_map fresh = {0};

    map->reader = reader;
    map->read_ns = monotonic_ns();
    if (visit_ranges(reader, keep_if_code, &fresh)) {
        free_ranges(map);
        map->ranges = fresh.ranges;
    }
}

/* A path to the very file that is mapped, or NULL. The caller frees it. */
static char *find_path(struct thread_id reader, const struct code_range *range, struct stat *status)
{
    /* The plain path is first, as separate debug files are looked for beside it. */
    char *paths[] = {
        format_text("%s", range->path),
        format_text("/proc/%d/root%s", reader.thread, range->path),
        format_text("/proc/%d/exe", reader.thread),
        format_text("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, reader.thread, range->start,
                    range->end),
    };
    char *found = NULL;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        /* On overlayfs and btrfs, the map has another device than stat gives. */
        if (found == NULL && stat(paths[i], status) == 0 && status->st_ino == range->inode &&
            (status->st_dev == range->device || i != 0))
            found = paths[i];
        else
            free(paths[i]);
    }
    return found;
}

struct image {
    const struct code_range *code;
    int memory;
    int copy;
    /* How far the copy reaches. */
    uint64_t size;
};

static void copy_if_of_file(void *context, struct code_range range, const char *rights)
{
    struct image *image = context;
    /* A page that two segments share is as the file has it only in the first. */
    uint64_t skipped = image->size > range.offset ? image->size - range.offset : 0;
    uint64_t size = range.end - range.start;

    (void)rights;
    if (range.inode != image->code->inode || strcmp(range.path, image->code->path) != 0 ||
        skipped >= size || range.offset > IMAGE_BYTES_MAX || size > IMAGE_BYTES_MAX - range.offset)
        return;

    uint8_t *bytes = allocate(1, size);
    ssize_t got = pread(image->memory, bytes, size - skipped, (off_t)(range.start + skipped));

    if (got > 0 && write_at(image->copy, bytes, (size_t)got, range.offset + skipped))
        image->size = range.offset + skipped + (uint64_t)got;
    free(bytes);
}

/* For the vdso, and a file that was deleted or is out of reach: its rules are loaded with it. */
static struct code_file *add_image(struct code_map *map, const struct code_range *range,
                                   struct file_identity identity, const char *name)
{
    struct image image = {range, open_thread_file(map->reader, "mem"),
                          memfd_create("kymo", MFD_CLOEXEC), 0};
    char *path = format_text("/proc/self/fd/%d", image.copy);

    visit_ranges(map->reader, copy_if_of_file, &image);

    /* Other processes are not to get an empty file because this one has just ended. */
    struct code_file *file =
        add_code_file(map->files, image.size != 0 ? identity : (struct file_identity){0}, name,
                      image.size != 0 ? path : NULL);

    if (image.memory >= 0)
        close(image.memory);
    if (image.copy >= 0)
        close(image.copy);
    free(path);
    return file;
}

static struct code_file *open_file(struct code_map *map, const struct code_range *range)
{
    const char *slash = strrchr(range->path, '/');
    const char *name = slash != NULL ? slash + 1 : range->path;
    struct stat status;
    char *path = range->inode != 0 ? find_path(map->reader, range, &status) : NULL;
    /* An inode is used again once nothing maps it, so an image serves only its own process. */
    struct file_identity identity = {range->device, range->inode,
                                     range->inode != 0 ? (uint64_t)map->reader.process : 1};

    if (path != NULL)
        identity.changed_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000u + (uint64_t)status.st_mtim.tv_nsec;

    struct code_file *file = find_code_file(map->files, identity);

    if (file == NULL && map->used.count < USED_MAX)
        file = path != NULL ? add_code_file(map->files, identity, name, path)
                            : add_image(map, range, identity, name);
    free(path);
    return file;
}

static void seek_file(struct code_map *map, struct code_range *range)
{
    uint64_t address = range->offset;
    size_t known = 0;

    range->was_sought = true;
    if (range->inode != 0 || strcmp(range->path, "[vdso]") == 0)
        range->file = open_file(map, range);
    if (range->file == NULL)
        return;
    while (known < map->used.count && map->used.items[known] != range->file)
        known++;
    if (known == map->used.count) {
        *LIST_ADD(map->used) = range->file;
        range->file->users++;
    }
    if (range->file->elf != NULL)
        elf_file_address_at(range->file->elf, range->offset, range->end - range->start, &address);
    range->bias = range->start - address;
}

static int compare_to_range(const void *address, const void *item)
{
    const struct code_range *range = item;

    return *(const uint64_t *)address < range->start ? -1
                                                     : *(const uint64_t *)address >= range->end;
}

const struct code_range *code_map_find(struct code_map *map, uint64_t address)
{
    struct code_range *range = map->ranges.count != 0
                                   ? bsearch(&address, map->ranges.items, map->ranges.count,
                                             sizeof *range, compare_to_range)
                                   : NULL;

    if (range != NULL && !range->was_sought)
        seek_file(map, range);
    return range;
}

void code_map_free(struct code_map *map)
{
    for (size_t i = 0; i < map->used.count; i++)
        map->used.items[i]->users--;
    free(map->used.items);
    free_ranges(map);
}
