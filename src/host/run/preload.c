#include "host/run/preload.h"

#include "format/cycle_counter.h"
#include "host/proc/processes.h"
#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#define AGENT_NAME "libkymo-agent"
#define WITNESS_NAME "signal-witness"

/*
 * AddressSanitizer's shared runtime ends a program in which the first library's path does not hold
 * "libasan.so". Its static runtime ends one that has mapped a file whose real path does. So the
 * agent is preloaded through a link of this name.
 */
#define LINK_SUFFIX "-before-libasan.so"

/* The loader splits LD_PRELOAD at a space or a colon, and expands a dollar. None can be escaped. */
#define LOADER_CHARACTERS " :$"

const char *const event_class_names[KYMO_EVENT_CLASSES] = {
    [KYMO_LOCK_EVENTS] = "locks",
    [KYMO_HEAP_EVENTS] = "heap",
    [KYMO_SOCKET_EVENTS] = "sockets",
    [KYMO_THREAD_EVENTS] = "threads",
};

static char *find_agent_folder(struct diagnostics *diagnostics)
{
    /* Relative to the executable: first where it is installed, then where the build puts it. */
    static const char *const places[] = {KYMO_AGENT_PATH, "agent"};
    char *own = realpath("/proc/self/exe", NULL);
    char *found = NULL;

    if (own == NULL) {
        fail_with(diagnostics, "cannot find the agent without /proc: %s", strerror(errno));
        return NULL;
    }
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places) && found == NULL; i++) {
        char *folder = format_text("%s/%s", own, places[i]);
        char *agent = format_text("%s/" AGENT_NAME LINK_SUFFIX, folder);

        found = access(agent, R_OK) == 0 ? realpath(folder, NULL) : NULL;
        free(agent);
        free(folder);
    }
    if (found == NULL)
        fail_with(diagnostics, "the agent is missing: there is no %s/%s/" AGENT_NAME LINK_SUFFIX,
                  own, places[0]);
    free(own);
    return found;
}

static bool is_world_readable(const char *path)
{
    char *part = format_text("%s", path);
    struct stat status;
    bool is_readable = stat(part, &status) == 0 && (status.st_mode & S_IROTH) != 0;

    for (char *slash; is_readable && (slash = strrchr(part, '/')) != part && slash != NULL;) {
        *slash = '\0';
        is_readable = stat(part, &status) == 0 && (status.st_mode & S_IXOTH) != 0;
    }
    free(part);
    return is_readable;
}

static bool fits_ld_preload(const char *path)
{
    return path[0] == '/' && strpbrk(path, LOADER_CHARACTERS) == NULL;
}

/* A program that root starts may switch to any user before it calls exec. */
static bool is_preloadable(const char *path)
{
    return fits_ld_preload(path) && (geteuid() != 0 || is_world_readable(path));
}

/* Returns a folder under `parent` that only this user can change, or NULL. */
static char *open_folder_for_copies(const char *parent)
{
    struct statvfs system;
    struct stat status;

    if (parent == NULL || !is_preloadable(parent) || statvfs(parent, &system) != 0 ||
        (system.f_flag & ST_NOEXEC) != 0)
        return NULL;

    char *folder = format_text("%s/kymo-agent-%u", parent, geteuid());

    if (mkdir(folder, 0755) == 0)
        chmod(folder, 0755);
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        (status.st_mode & 0777) == 0755)
        return folder;
    free(folder);
    return NULL;
}

static bool write_copy(const char *path, const void *bytes, size_t size)
{
    char *temporary = format_text("%s.XXXXXX", path);
    int file = mkostemp(temporary, O_CLOEXEC);
    bool is_written = file >= 0 && write_at(file, bytes, size, 0) && fchmod(file, 0644) == 0 &&
                      rename(temporary, path) == 0;

    if (file >= 0 && !is_written)
        unlink(temporary);
    if (file >= 0)
        close(file);
    free(temporary);
    return is_written;
}

/* The copy is named by its checksum and never removed, since the program may outlive kymo. */
static char *copy_for_loader(const char *path, const char *name)
{
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    size_t size = file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    uint8_t *bytes = allocate(1, size + 1);
    bool is_read = size != 0 && read_at(file, bytes, size, 0) == (ssize_t)size;
    char *copy = NULL;

    for (size_t i = 0; is_read && copy == NULL && i < COUNT_OF(parents); i++) {
        char *folder = open_folder_for_copies(parents[i]);

        if (folder != NULL)
            copy = format_text("%s/%08lx-%s.so", folder, crc32_z(0, bytes, size), name);
        if (copy != NULL && (stat(copy, &status) != 0 || (size_t)status.st_size != size) &&
            !write_copy(copy, bytes, size)) {
            free(copy);
            copy = NULL;
        }
        free(folder);
    }
    if (file >= 0)
        close(file);
    free(bytes);
    return copy;
}

/* Returns the path of the link, or NULL. Frees `copy`, which may be NULL. */
static char *link_to_copy(char *copy)
{
    if (copy == NULL)
        return NULL;

    char *link = format_text("%.*s" LINK_SUFFIX, (int)(strrchr(copy, '.') - copy), copy);

    if (symlink(strrchr(copy, '/') + 1, link) != 0 && errno != EEXIST) {
        free(link);
        link = NULL;
    }
    free(copy);
    return link;
}

static void append(char **list, const char *more)
{
    char *before = *list;

    *list = before != NULL ? format_text("%s:%s", before, more) : format_text("%s", more);
    free(before);
}

static void add_library(char **list, const char *folder, const char *event_class,
                        struct diagnostics *diagnostics)
{
    bool is_agent = event_class == NULL;
    char *name = is_agent ? format_text(AGENT_NAME) : format_text(AGENT_NAME "-%s", event_class);
    char *path = format_text("%s/%s%s", folder, name, is_agent ? LINK_SUFFIX : ".so");
    char *copy = is_preloadable(path) ? NULL : copy_for_loader(path, name);

    if (is_agent)
        copy = link_to_copy(copy);
    if (access(path, R_OK) != 0)
        fail_with(diagnostics, "cannot read the agent's %s: %s", path, strerror(errno));
    else if (copy == NULL && !fits_ld_preload(path))
        fail_with(diagnostics,
                  "LD_PRELOAD cannot name %s, and there is no folder for a copy; set TMPDIR", path);
    append(list, copy != NULL ? copy : path);
    free(copy);
    free(path);
    free(name);
}

struct agent_files find_agent_files(unsigned classes, struct diagnostics *diagnostics)
{
    const char *others = getenv("LD_PRELOAD");
    char *folder = find_agent_folder(diagnostics);
    char *list = NULL;

    if (folder == NULL)
        return (struct agent_files){0};
    add_library(&list, folder, NULL, diagnostics);
    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++) {
        if (classes >> i & 1)
            add_library(&list, folder, event_class_names[i], diagnostics);
    }
    if (others != NULL && others[0] != '\0')
        append(&list, others);

    struct agent_files files = {list, format_text("%s/" WITNESS_NAME, folder)};

    free(folder);
    if (diagnostics->error != NULL) {
        free(list);
        files.preloads = NULL;
    }
    return files;
}

static uint64_t count_seccomp_filters(void)
{
    char *status = read_own_proc("status");
    uint64_t count = 0;

    for (const char *line = status; line != NULL; line = strchr(line, '\n')) {
        line += *line == '\n';
        kymo_count_filters(line, &count);
    }
    free(status);
    return count;
}

void measure_machine(struct agent_settings *settings)
{
    settings->numbers[KYMO_RUN_SAFE_FILTERS] = count_seccomp_filters();
    settings->numbers[KYMO_RUN_CYCLE_FREQUENCY] = kymo_measure_cycle_frequency();
    settings->numbers[KYMO_RUN_ONLINE_PROCESSORS] = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

void put_agent_settings(void *context, pid_t watcher)
{
    struct agent_settings *settings = context;
    char *value = format_text("%s:%s", settings->registry->name, settings->registry->token);

    settings->numbers[KYMO_RUN_WATCHER] = (uint64_t)watcher;
    for (unsigned i = 0; i < KYMO_RUN_SETTINGS; i++) {
        char *longer = format_text("%s:%" PRIu64, value, settings->numbers[i]);

        free(value);
        value = longer;
    }
    setenv(KYMO_RUN_VARIABLE, value, 1);
    if (settings->preloads != NULL)
        setenv("LD_PRELOAD", settings->preloads, 1);
    free(value);
}
