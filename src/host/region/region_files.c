#include "host/region/region_files.h"

#include "format/region_files.h"
#include "host/proc/processes.h"
#include "host/region/mirror.h"
#include "host/region/run_regions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

static char *users_folder_in(const char *parent)
{
    return format_text("%s/" KYMO_FOLDER_PREFIX "%u", parent, geteuid());
}

char *region_folder(void)
{
    const char *chosen = getenv("KYMO_DIR");

    return chosen != NULL && chosen[0] != '\0' ? format_text("%s", chosen)
                                               : users_folder_in(KYMO_DEFAULT_PARENT);
}

static int has_region_name(const struct dirent *entry)
{
    size_t stem = strspn(entry->d_name, "0123456789-");

    return stem != 0 && strcmp(entry->d_name + stem, KYMO_REGION_SUFFIX) == 0;
}

static void list_folder(path_list *paths, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, has_region_name, versionsort);

    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%s", folder, entries[i]->d_name);

        *LIST_ADD(*paths) = path;
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

path_list list_region_files(void)
{
    char *folder = region_folder();
    char *inner = users_folder_in(folder);
    path_list paths = {0};

    list_folder(&paths, folder);
    list_folder(&paths, inner);
    free(inner);
    free(folder);
    return paths;
}

void path_list_free(path_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
}

/* Each user has a folder that is named after the uid. */
static void list_others_files(path_list *paths)
{
    const char *chosen = getenv("KYMO_DIR");
    const char *parent = chosen != NULL && chosen[0] != '\0' ? chosen : KYMO_DEFAULT_PARENT;
    DIR *folders = opendir(parent);

    for (const struct dirent *entry; folders != NULL && (entry = readdir(folders)) != NULL;) {
        char *path = format_text("%s/%s", parent, entry->d_name);
        struct stat status = {0};

        lstat(path, &status);

        char *wanted = format_text(KYMO_FOLDER_PREFIX "%u", status.st_uid);

        if (S_ISDIR(status.st_mode) && status.st_uid != geteuid() &&
            strcmp(entry->d_name, wanted) == 0)
            list_folder(paths, path);
        free(wanted);
        free(path);
    }
    if (folders != NULL)
        closedir(folders);
}

path_list list_regions(bool of_all_users)
{
    path_list paths = list_region_files();

    if (of_all_users)
        list_others_files(&paths);
    list_run_regions(&paths, of_all_users);
    return paths;
}

char *region_name(const char *path)
{
    char *name = run_entry_name(path, NULL);

    return name != NULL ? name : format_text("%s", strrchr(path, '/') + 1);
}

static bool is_in_owners_folder(const char *path, uid_t owner)
{
    char *pattern = format_text("*/" KYMO_FOLDER_PREFIX "%u/+([!/])", owner);
    bool is_inside = fnmatch(pattern, path, FNM_EXTMATCH) == 0;

    free(pattern);
    return is_inside;
}

bool watch_listed_file(struct watch *watch, const char *path, struct diagnostics *diagnostics)
{
    if (is_run_region(path))
        return watch_run_region(watch, path, diagnostics);

    int descriptor = open(path, OPEN_FLAGS);
    struct stat status;

    if (descriptor >= 0 && fstat(descriptor, &status) == 0 &&
        (!S_ISREG(status.st_mode) ||
         !(status.st_uid == geteuid() || is_in_owners_folder(path, status.st_uid)))) {
        close(descriptor);
        *watch = (struct watch){0};
        return fail_with(diagnostics, "it is not a file of this user");
    }
    return watch_open(watch, descriptor, path, diagnostics);
}

static bool read_dead_region(int descriptor, struct dead_region *region)
{
    struct kymo_region_header header = {0};
    struct stat status;

    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        flock(descriptor, LOCK_SH | LOCK_NB) != 0)
        return false;

    enum kymo_file_state state = kymo_unlocked_file_state(
        &header, pread(descriptor, &header, sizeof header, 0), time(NULL) - status.st_mtime);

    region->size = (uint64_t)status.st_size;
    if (kymo_is_known_version(header.version))
        memcpy(region->name, header.process.name, sizeof region->name - 1);
    return state != KYMO_FILE_FOREIGN && state != KYMO_FILE_IN_USE;
}

bool is_dead_region(const char *path, struct dead_region *region)
{
    const char *name = strrchr(path, '/') + 1;
    int descriptor = kymo_is_region_name(name) ? open(path, OPEN_FLAGS) : -1;

    *region = (struct dead_region){.pid = strtoull(name, NULL, 10)};
    if (descriptor < 0)
        return false;

    bool is_left = read_dead_region(descriptor, region);

    close(descriptor);
    return is_left;
}

/* Finds the region through the process's mappings, which works in any folder or container. */
static bool watch_by_maps(struct watch *watch, pid_t pid, struct diagnostics *diagnostics)
{
    char *path = find_mapped_region(pid);
    /* A memory file is reached by a link in /proc. */
    int flags = path != NULL && kymo_is_region_name(strrchr(path, '/') + 1)
                    ? OPEN_FLAGS
                    : OPEN_FLAGS & ~O_NOFOLLOW;
    bool is_open = path != NULL && watch_open(watch, open(path, flags), path, diagnostics);

    free(path);
    /* A forked child may still map its parent's region. */
    if (is_open && is_process(pid, &watch->process)) {
        watch->local_pid = pid;
        return true;
    }
    watch_close(watch);
    return false;
}

/* Says why the region does not belong to the latest process with this pid, or returns NULL. */
static const char *mismatch(const struct watch *watch, struct process_status status)
{
    if (!is_of_this_boot(&watch->process))
        return "another boot";
    if (!is_of_this_namespace(&watch->process))
        return "another pid namespace";
    return status.start_time != 0 &&
                   !kymo_is_same_start(status.start_time, watch->process.start_time)
               ? "an earlier process with that pid"
               : NULL;
}

/* Returns why a file with that pid was refused, or NULL. The caller frees the text. */
static char *watch_by_name(struct watch *watch, pid_t pid, struct process_status status)
{
    path_list paths = list_region_files();
    char *refused = NULL;

    for (size_t i = paths.count; i-- > 0 && watch->path == NULL;) {
        const char *path = paths.items[i];
        struct diagnostics problems = {0};

        if (strtol(strrchr(path, '/') + 1, NULL, 10) != pid)
            continue;

        bool is_open = watch_listed_file(watch, path, &problems);
        const char *other = is_open ? mismatch(watch, status) : NULL;

        if (!is_open || other != NULL) {
            if (refused == NULL)
                refused = is_open ? format_text("; %s is of %s, and can be given as the source",
                                                path, other)
                                  : format_text("; as for %s, %s", path, problems.error);
            watch_close(watch);
        }
        diagnostics_free(&problems);
    }
    path_list_free(&paths);
    return refused;
}

pid_t parse_pid(const char *text)
{
    long number = text[strspn(text, "0123456789")] == '\0' ? strtol(text, NULL, 10) : 0;

    return number <= INT32_MAX ? (pid_t)number : 0;
}

bool watch_process(struct watch *watch, const char *pid, struct diagnostics *diagnostics)
{
    pid_t number = parse_pid(pid);

    *watch = (struct watch){0};
    if (number == 0)
        return fail_with(diagnostics, "that is not a process id; kymo ps lists them");
    if (watch_under_run(watch, number, false) || watch_by_maps(watch, number, diagnostics) ||
        diagnostics->error != NULL || watch_under_run(watch, number, true))
        return diagnostics->error == NULL;

    struct process_status status = process_status(number);
    char *refused = watch_by_name(watch, number, status);
    char *folder = region_folder();

    if (watch->path == NULL && status.is_alive)
        watch_from_outside(watch, number, diagnostics);
    else if (watch->path == NULL)
        fail_with(diagnostics, "there is no such process, and it left no region in %s%s", folder,
                  refused != NULL ? refused : "");
    free(folder);
    free(refused);
    return diagnostics->error == NULL;
}
