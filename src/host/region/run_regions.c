#include "host/region/run_regions.h"

#include "format/handover.h"
#include "host/proc/maps.h"
#include "host/proc/processes.h"
#include "host/util/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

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

/* All that this user may read, with that folder of regions or, for NULL, with any. */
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

void list_run_regions(path_list *paths)
{
    char *folder = region_folder();
    path_list found = find_entries(folder);
    struct run_entry entry;

    /* A program that records by itself is listed once, by its own region. */
    for (size_t i = 0; i < found.count; i++) {
        char *path = found.items[i];

        if (is_of_user(path, geteuid()) && read_entry_at(path, &entry) && !entry.has_own &&
            (entry.slot.size != 0 || !is_among(paths, entry.inode)))
            *LIST_ADD(*paths) = path;
        else
            free(path);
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

/* Another user's watcher may claim anything, but cannot make a process map its memory. */
static bool may_believe(const char *path, pid_t pid, const struct run_entry *entry)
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
        struct diagnostics unheard = {0};

        if (!read_entry_at(paths.items[i], &entry) || (entry.slot.size != 0) != of_agent ||
            (local_pid_of(&entry) != pid && !is_process(pid, &entry.process)) ||
            !may_believe(paths.items[i], pid, &entry))
            continue;

        bool is_open = watch_run_region(watch, paths.items[i], &unheard);

        watch->local_pid = pid;
        if (!is_open || !is_live_ending(watch_ending(watch)))
            watch_close(watch);
        diagnostics_free(&unheard);
    }
    path_list_free(&paths);
    return watch->path != NULL;
}
