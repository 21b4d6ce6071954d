#include "host/source/processes.h"

#include "format/region_files.h"
#include "host/base/files.h"
#include "host/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAT_FLAGS 9u
#define STAT_THREADS 20u

#define MEMORY_FILE_PATH "/memfd:" KYMO_MEMORY_FILE_NAME " (deleted)"
#define DELETED_ENDING KYMO_REGION_SUFFIX " (deleted)\n"

/* From the kernel's include/linux/sched.h. */
#define PF_EXITING 0x4u
#define PF_FORKNOEXEC 0x40u

static char *read_path(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    bool is_read = file != NULL && getdelim(&text, &(size_t){0}, '\0', file) > 0;

    if (file != NULL)
        fclose(file);
    if (is_read)
        return text;
    free(text);
    return allocate(1, 1);
}

char *read_proc(pid_t pid, const char *name)
{
    char *path = format_text("/proc/%d/%s", pid, name);
    char *text = read_path(path);

    free(path);
    return text;
}

char *read_own_proc(const char *name)
{
    char *path = format_text("/proc/self/%s", name);
    char *text = read_path(path);

    free(path);
    return text;
}

int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool is_process_gone(pid_t pid)
{
    if (!is_proc_of_this_namespace())
        return kill(pid, 0) != 0 && errno == ESRCH;

    struct process_status status = process_status(pid);

    return !status.is_alive && !status.has_other_threads;
}

/* Zero if it is not there. */
static uint64_t inode_in_proc(pid_t pid, const char *name)
{
    char *path = format_text("/proc/%d/%s", pid, name);
    struct stat status;
    uint64_t inode = stat(path, &status) == 0 ? status.st_ino : 0;

    free(path);
    return inode;
}

struct process_status process_status(pid_t pid)
{
    char *stat = read_proc(pid, "stat");
    char state = *kymo_stat_field(stat, KYMO_STAT_STATE);
    uint64_t flags = kymo_stat_number(stat, STAT_FLAGS);
    const char *name = strchr(stat, '(');
    struct process_status status = {
        .is_alive = state != '\0' && (flags & PF_EXITING) == 0,
        .is_stopped = state == 'T' || state == 't',
        .start_time = kymo_start_time(stat, own_clock_offsets()),
        .parent = (pid_t)kymo_stat_number(stat, KYMO_STAT_PARENT),
        .has_other_threads = (flags & PF_EXITING) != 0 && kymo_stat_number(stat, STAT_THREADS) > 1,
        .is_bare_fork = (flags & PF_FORKNOEXEC) != 0,
        .program_mark = kymo_program_mark(stat),
    };

    if (name != NULL)
        snprintf(status.name, sizeof status.name, "%.*s", (int)(strrchr(name, ')') - name - 1),
                 name + 1);
    free(stat);
    return status;
}

bool is_proc_of_this_namespace(void)
{
    char self[16] = "";

    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

uint64_t pid_namespace_of(pid_t pid)
{
    return inode_in_proc(pid, "ns/pid");
}

bool is_of_this_boot(const struct kymo_process_identity *process)
{
    uint8_t id[sizeof process->boot_id] = {0};
    char *text = read_path(KYMO_BOOT_ID_PATH);

    kymo_parse_boot_id(text, id);
    free(text);
    return memcmp(id, process->boot_id, sizeof id) == 0;
}

bool is_of_this_namespace(const struct kymo_process_identity *process)
{
    return process->pid_namespace == pid_namespace_of(getpid());
}

/* It is the last on the thread's NSpid line. */
uint64_t innermost_id(pid_t pid, pid_t thread)
{
    char *name = format_text("task/%d/status", thread);
    char *status = read_proc(pid, name);
    const char *line = strstr(status, "\nNSpid:");
    const char *last = line != NULL ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    uint64_t id = last != NULL ? strtoul(last, NULL, 10) : status[0] != '\0' ? (uint64_t)thread : 0;

    free(status);
    free(name);
    return id;
}

bool is_process(pid_t pid, const struct kymo_process_identity *process)
{
    /* A program that cannot see /proc knows no namespace. */
    return process->pid == innermost_id(pid, pid) &&
           (process->pid_namespace == 0 || process->pid_namespace == pid_namespace_of(pid));
}

struct kymo_clock_offsets own_clock_offsets(void)
{
    static _Thread_local struct kymo_clock_offsets offsets;
    static _Thread_local bool is_known;

    if (!is_known) {
        char *text = read_path(KYMO_CLOCK_OFFSETS_PATH);

        offsets = kymo_parse_clock_offsets(text);
        is_known = true;
        free(text);
    }
    return offsets;
}

bool has_thread(pid_t pid, uint32_t thread)
{
    char *name = format_text("task/%u", thread);
    bool is_there = inode_in_proc(pid, name) != 0;

    free(name);
    return is_there;
}

/* In a line of /proc/PID/maps. */
static uint64_t inode_before(const char *line, const char *path)
{
    while (path > line && path[-1] == ' ')
        path--;
    while (path > line && path[-1] != ' ')
        path--;
    return strtoull(path, NULL, 10);
}

pid_t find_thread(pid_t pid, uint32_t own_id)
{
    if (innermost_id(pid, (pid_t)own_id) == own_id)
        return (pid_t)own_id;

    char *path = format_text("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    pid_t found = 0;

    for (struct dirent *entry; threads != NULL && found == 0 && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

        found = innermost_id(pid, thread) == own_id ? thread : 0;
    }
    if (threads != NULL)
        closedir(threads);
    free(path);
    return found;
}

/* For a line of /proc/PID/maps whose region is a memfd or was deleted: a path to it, or NULL. */
static char *find_nameless_file(pid_t pid, const char *line, const char *mapped_path)
{
    uint64_t inode = inode_before(line, mapped_path);
    char *folder = format_text("/proc/%d/fd", pid);
    DIR *descriptors = opendir(folder);
    char *found = NULL;

    for (struct dirent *entry;
         descriptors != NULL && found == NULL && (entry = readdir(descriptors));) {
        char link[sizeof MEMORY_FILE_PATH] = "";
        struct stat status;

        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, MEMORY_FILE_PATH) == 0 &&
            fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 && status.st_ino == inode)
            found = format_text("%s/%s", folder, entry->d_name);
    }
    if (descriptors != NULL)
        closedir(descriptors);
    free(folder);
    if (found != NULL)
        return found;

    /* The program has no descriptor of it. Root can still open the mapping itself. */
    found = format_text("/proc/%d/map_files/%.*s", pid, (int)strcspn(line, " "), line);
    if (access(found, R_OK) == 0)
        return found;
    free(found);
    return NULL;
}

char *find_mapped_region(pid_t pid)
{
    static const char ending[] = KYMO_REGION_SUFFIX "\n";
    char *name = format_text("/proc/%d/maps", pid);
    FILE *maps = fopen(name, "re");
    char *line = NULL;
    char *found = NULL;
    size_t room = 0;

    for (ssize_t size; maps != NULL && found == NULL && (size = getline(&line, &room, maps)) > 0;) {
        char *path = strchr(line, '/');
        char *tail = line + size - (sizeof ending - 1);
        bool is_writable = strncmp(line + strcspn(line, " "), " rw-s ", 6) == 0;

        if (path != NULL && strstr(path, DELETED_ENDING) != NULL && is_writable)
            found = find_nameless_file(pid, line, path);
        if (path == NULL || tail < path || strcmp(tail, ending) != 0 || !is_writable)
            continue;
        line[size - 1] = '\0';
        /* Its root may be a container's. After a plain chroot, the path is from this one's. */
        found = format_text("/proc/%d/root%s", pid, path);
        if (access(found, F_OK) != 0) {
            free(found);
            found = format_text("%s", path);
        }
    }
    if (maps != NULL)
        fclose(maps);
    free(line);
    free(name);
    return found;
}
