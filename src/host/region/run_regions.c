#include "host/region/run_regions.h"

#include "format/handover.h"
#include "format/region_files.h"
#include "host/proc/maps.h"
#include "host/proc/processes.h"
#include "host/util/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

/* A hash of the folder, a dash and the name of a region file follow this prefix. */
#define NAME_START KYMO_WATCHER_NAME "-entry-"
#define LINK_START "/memfd:" NAME_START
#define HASH_DIGITS 8u

#define NOTES_BYTES_MAX (64u << 20)
#define READ_TRIES 20u
#define RETRY_NS 1000000

/* The file is rewritten in place. A reader that sees a wrong checksum reads it again. */
struct entry_file {
    uint32_t check;
    uint32_t entry_size;
    uint64_t notes_size;
    struct run_entry entry;
    /* The notes are laid out as in a region's catalog. */
    uint8_t notes[];
};

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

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
        const struct encoded_note *note = &stalls->notes.items[i];

        *next++ = (uint8_t)note->size;
        *next++ = (uint8_t)(note->size >> 8);
        next = mempcpy(next, note->bytes, note->size);
    }
    contents->check = check_of(contents);
    write_at(file, contents, sizeof *contents + size, 0);
    free(contents);
}

/* Returns NULL if the entry is incomplete or is being rewritten. */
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
        add_encoded_note(stalls, note.next, (size_t)(note.end - note.next));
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

bool is_run_region(const char *path)
{
    char *name = run_entry_name(path, NULL);

    free(name);
    return name != NULL;
}

static bool is_of_user(const char *path, uid_t user)
{
    struct stat status;

    return lstat(path, &status) == 0 && status.st_uid == user;
}

static void add_entries_of(path_list *paths, pid_t watcher, const char *folder)
{
    char *links = format_text("/proc/%d/fd", watcher);
    DIR *descriptors = opendir(links);

    for (const struct dirent *link; descriptors != NULL && (link = readdir(descriptors));) {
        char *path = format_text("%s/%s", links, link->d_name);
        char *name = run_entry_name(path, folder);

        if (name != NULL)
            *LIST_ADD(*paths) = path;
        else
            free(path);
        free(name);
    }
    if (descriptors != NULL)
        closedir(descriptors);
    free(links);
}

/* Lists the entries that this user may read. A `folder` that is not NULL must match theirs. */
static path_list find_entries(const char *folder)
{
    DIR *processes = opendir("/proc");
    path_list paths = {0};

    for (const struct dirent *entry; processes != NULL && (entry = readdir(processes));) {
        pid_t pid = parse_pid(entry->d_name);
        char *name = pid != 0 ? read_proc(pid, "comm") : NULL;

        if (name != NULL && strcmp(name, KYMO_WATCHER_NAME "\n") == 0)
            add_entries_of(&paths, pid, folder);
        free(name);
    }
    if (processes != NULL)
        closedir(processes);
    return paths;
}

static bool read_entry_at(const char *path, struct run_entry *entry)
{
    int file = open(path, OPEN_FLAGS);
    bool is_read = file >= 0 && read_run_entry(file, entry, NULL);

    if (file >= 0)
        close(file);
    return is_read;
}

static bool is_among(const path_list *paths, uint64_t inode)
{
    struct stat status;

    for (size_t i = 0; i < paths->count; i++) {
        if (stat(paths->items[i], &status) == 0 && status.st_ino == inode)
            return true;
    }
    return false;
}

void list_run_regions(path_list *paths, bool of_all_users)
{
    char *folder = region_folder();
    const char *chosen = getenv("KYMO_DIR");
    /* Each user has another folder by default. */
    bool takes_any = of_all_users && (chosen == NULL || chosen[0] == '\0');
    path_list found = find_entries(takes_any ? NULL : folder);
    struct run_entry entry;

    /* A program that records by itself is listed once, by its own region. */
    for (size_t i = 0; i < found.count; i++) {
        char *path = found.items[i];
        char *name = is_of_user(path, geteuid()) || of_all_users
                         ? run_entry_name(path, is_of_user(path, geteuid()) ? folder : NULL)
                         : NULL;

        if (name != NULL && read_entry_at(path, &entry) && !entry.has_own &&
            (entry.slot.size != 0 || !is_among(paths, entry.inode)))
            *LIST_ADD(*paths) = path;
        else
            free(path);
        free(name);
    }
    free(found.items);
    free(folder);
}

/* The watcher may have closed that descriptor since, and have another file under its number. */
static int open_memory(const char *entry_path, const struct run_entry *entry)
{
    char *path = format_text("%.*s/%" PRId32, (int)(strrchr(entry_path, '/') - entry_path),
                             entry_path, entry->descriptor);
    struct stat status;
    int memory =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == entry->inode
            ? open(path, OPEN_FLAGS)
            : -1;

    free(path);
    return memory;
}

/* Zero if the watcher is in another pid namespace. */
static pid_t local_pid_of(const struct run_entry *entry)
{
    return entry->watcher_namespace == pid_namespace_of(getpid()) ? entry->pid : 0;
}

bool watch_run_region(struct watch *watch, const char *path, struct diagnostics *diagnostics)
{
    int file = open(path, OPEN_FLAGS);
    struct run_entry entry;
    int memory = file >= 0 && read_run_entry(file, &entry, NULL) ? open_memory(path, &entry) : -1;

    if (memory < 0) {
        if (file >= 0)
            close(file);
        *watch = (struct watch){0};
        return fail_with(diagnostics, "its process has ended, or is under another version of kymo");
    }

    bool is_open = watch_open_at(watch, memory, &entry.slot, path, diagnostics);

    watch->has_entry = true;
    watch->entry = file;
    watch->started_uptime = entry.started_uptime;
    watch_identify(watch, &entry.process, local_pid_of(&entry));
    return is_open;
}

/* Another user's entry could be forged, so it is trusted only if the process maps its file. */
static bool is_trusted(const char *path, pid_t pid, const struct run_entry *entry)
{
    if (is_of_user(path, geteuid()))
        return true;

    struct maps maps = read_maps(pid);
    bool is_mapped = false;

    for (size_t i = 0; i < maps.list.count; i++)
        is_mapped |= maps.list.items[i].inode == entry->inode;
    maps_free(&maps);
    return is_mapped;
}

bool watch_under_run(struct watch *watch, pid_t pid, bool of_agent)
{
    path_list paths = find_entries(NULL);
    struct run_entry entry;

    for (size_t i = 0; i < paths.count && watch->path == NULL; i++) {
        struct diagnostics ignored = {0};

        if (!read_entry_at(paths.items[i], &entry) || (entry.slot.size != 0) != of_agent ||
            (local_pid_of(&entry) != pid && !is_process(pid, &entry.process)) ||
            !is_trusted(paths.items[i], pid, &entry))
            continue;

        bool is_open = watch_run_region(watch, paths.items[i], &ignored);

        watch->local_pid = pid;
        if (!is_open || !is_live_ending(watch_ending(watch)))
            watch_close(watch);
        diagnostics_free(&ignored);
    }
    path_list_free(&paths);
    return watch->path != NULL;
}
