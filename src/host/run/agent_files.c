#include "host/run/agent_files.h"

#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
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
#define LINK_ENDING "-before-libasan.so"

/* The loader splits its list at the first two and expands the third, and has no escape. */
#define LOADER_CHARACTERS " :$"

const char *const event_class_names[KYMO_EVENT_CLASSES] = {
    [KYMO_LOCK_EVENTS] = "locks",
    [KYMO_HEAP_EVENTS] = "heap",
    [KYMO_SOCKET_EVENTS] = "sockets",
    [KYMO_THREAD_EVENTS] = "threads",
};

static char *find_agent_folder(struct diagnostics *diagnostics)
{
    /* Installed, and then in the build's folder. */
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
        char *agent = format_text("%s/" AGENT_NAME LINK_ENDING, folder);

        found = access(agent, R_OK) == 0 ? realpath(folder, NULL) : NULL;
        free(agent);
        free(folder);
    }
    if (found == NULL)
        fail_with(diagnostics, "the agent is missing: there is no %s/%s/" AGENT_NAME LINK_ENDING,
                  own, places[0]);
    free(own);
    return found;
}

static bool is_open_to_all(const char *path)
{
    char *part = format_text("%s", path);
    struct stat status;
    bool is_open = stat(part, &status) == 0 && (status.st_mode & S_IROTH) != 0;

    for (char *slash; is_open && (slash = strrchr(part, '/')) != part && slash != NULL;) {
        *slash = '\0';
        is_open = stat(part, &status) == 0 && (status.st_mode & S_IXOTH) != 0;
    }
    free(part);
    return is_open;
}

static bool can_be_listed(const char *path)
{
    return path[0] == '/' && strpbrk(path, LOADER_CHARACTERS) == NULL;
}

/* Root's program may become any user before it calls exec. */
static bool suits_loader(const char *path)
{
    return can_be_listed(path) && (geteuid() != 0 || is_open_to_all(path));
}

/* A folder that only this user can change, or NULL. */
static char *open_folder_for_copies(const char *parent)
{
    struct statvfs system;
    struct stat status;

    if (parent == NULL || !suits_loader(parent) || statvfs(parent, &system) != 0 ||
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

/* It is named by its content and left there, since the program may outlive the command. */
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

/* Takes over the copy's path, which may be NULL. */
static char *link_to_copy(char *copy)
{
    if (copy == NULL)
        return NULL;

    char *link = format_text("%.*s" LINK_ENDING, (int)(strrchr(copy, '.') - copy), copy);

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
    char *path = format_text("%s/%s%s", folder, name, is_agent ? LINK_ENDING : ".so");
    char *copy = suits_loader(path) ? NULL : copy_for_loader(path, name);

    if (is_agent)
        copy = link_to_copy(copy);
    if (access(path, R_OK) != 0)
        fail_with(diagnostics, "cannot read the agent's %s: %s", path, strerror(errno));
    else if (copy == NULL && !can_be_listed(path))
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
