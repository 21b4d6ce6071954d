#include "host/region/run_entry.h"

#include "format/handover.h"
#include "format/region_files.h"
#include "host/util/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

/* The name goes on with a hash of the folder, a dash, and the name of a region's file. */
#define NAME_START KYMO_WATCHER_NAME "-entry-"
#define LINK_START "/memfd:" NAME_START
#define HASH_DIGITS 8u

#define NOTES_BYTES_MAX (64u << 20)
#define READ_TRIES 20u
#define RETRY_NS 1000000

/* The file is rewritten in place. The check tells a reader that came in between to read again. */
struct entry_file {
    uint32_t check;
    uint32_t entry_size;
    uint64_t notes_size;
    struct run_entry entry;
    /* As in a region's catalog. */
    uint8_t notes[];
};

static uint32_t check_of(const struct entry_file *file)
{
    return (uint32_t)crc32_z(0, (const uint8_t *)&file->entry_size,
                             sizeof *file - sizeof file->check + file->notes_size);
}

static unsigned long hash_of(const char *folder)
{
    return crc32_z(0, (const uint8_t *)folder, strlen(folder));
}

int open_run_entry(const struct run_entry *entry, const char *folder)
{
    char *name =
        format_text(NAME_START "%08lx-%" PRIu64 "-%" PRIu64 KYMO_REGION_SUFFIX, hash_of(folder),
                    entry->process.pid, kymo_uptime_to_ns(entry->started_uptime));
    int file = memfd_create(name, MFD_CLOEXEC);

    flock(file, LOCK_EX | LOCK_NB);
    free(name);
    return file;
}

void write_run_entry(int file, const struct run_entry *entry, const struct note_list *stalls)
{
    size_t size = 0;

    for (size_t i = 0; i < stalls->notes.count; i++)
        size += KYMO_CATALOG_LENGTH_SIZE + stalls->notes.items[i].size;

    struct entry_file *contents = allocate(1, sizeof *contents + size);
    uint8_t *next = contents->notes;

    *contents = (struct entry_file){0, sizeof *entry, size, *entry};
    for (size_t i = 0; i < stalls->notes.count; i++) {
        const struct made_note *note = &stalls->notes.items[i];

        *next++ = (uint8_t)note->size;
        *next++ = (uint8_t)(note->size >> 8);
        next = mempcpy(next, note->bytes, note->size);
    }
    contents->check = check_of(contents);
    write_at(file, contents, sizeof *contents + size, 0);
    free(contents);
}

/* NULL unless it is whole. */
static struct entry_file *read_once(int file)
{
    struct entry_file start;

    if (read_at(file, &start, sizeof start, 0) != sizeof start ||
        start.entry_size != sizeof start.entry || start.notes_size > NOTES_BYTES_MAX)
        return NULL;

    struct entry_file *contents = allocate(1, sizeof start + start.notes_size);

    *contents = start;
    read_at(file, contents->notes, start.notes_size, sizeof start);
    if (check_of(contents) == start.check)
        return contents;
    free(contents);
    return NULL;
}

bool read_run_entry(int file, struct run_entry *entry, struct note_list *stalls)
{
    struct entry_file *contents;
    struct kymo_note_parser note;

    for (unsigned tries = 1; (contents = read_once(file)) == NULL; tries++) {
        if (tries == READ_TRIES)
            return false;
        nanosleep(&(struct timespec){0, RETRY_NS}, NULL);
    }
    *entry = contents->entry;
    for (uint32_t at = 0;
         stalls != NULL &&
         !(note = kymo_catalog_note(contents->notes, (uint32_t)contents->notes_size, &at)).failed;)
        add_made_note(stalls, note.next, (size_t)(note.end - note.next));
    free(contents);
    return true;
}

char *run_entry_name(const char *link, const char *folder)
{
    char target[128] = "";
    const char *hash = target + strlen(LINK_START);
    const char *name = hash + HASH_DIGITS + 1;

    if (strncmp(link, "/proc/", strlen("/proc/")) != 0 ||
        readlink(link, target, sizeof target - 1) < 0 ||
        strncmp(target, LINK_START, strlen(LINK_START)) != 0 ||
        (folder != NULL && strtoul(hash, NULL, 16) != hash_of(folder)))
        return NULL;
    return format_text("%.*s", (int)strcspn(name, " "), name);
}
