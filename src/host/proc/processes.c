#include "host/proc/processes.h"

#include "format/region_files.h"
#include "host/proc/maps.h"
#include "host/util/files.h"
#include "host/util/id_map.h"
#include "host/util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAT_FLAGS 9u
#define STAT_THREADS 20u

#define MEMORY_FILE_PATH "/memfd:" KYMO_MEMORY_FILE_NAME " (deleted)"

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

/* Returns 0 if the file does not exist. */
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
        .stack_start = kymo_stat_number(stat, KYMO_STAT_STACK_START),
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

/* The innermost id is the last on the thread's NSpid line. */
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
    /* A program that cannot see /proc records its namespace as 0. */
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

/* A path to a mapped region that is a memory file or was deleted, or NULL. */
static char *find_nameless_file(pid_t pid, const struct mapping *mapping)
{
    char *folder = format_text("/proc/%d/fd", pid);
    DIR *descriptors = opendir(folder);
    char *found = NULL;

    for (struct dirent *entry;
         descriptors != NULL && found == NULL && (entry = readdir(descriptors));) {
        char link[sizeof MEMORY_FILE_PATH] = "";
        struct stat status;

        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, MEMORY_FILE_PATH) == 0 &&
            fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 &&
            status.st_ino == mapping->inode)
            found = format_text("%s/%s", folder, entry->d_name);
    }
    if (descriptors != NULL)
        closedir(descriptors);
    free(folder);
    if (found != NULL)
        return found;

    /* The program has no descriptor of it. Root can still open the mapping itself. */
    found =
        format_text("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    if (access(found, R_OK) == 0)
        return found;
    free(found);
    return NULL;
}

/* The process's root may be a container's. After a plain chroot, the path is from our own root. */
static char *find_named_file(pid_t pid, const char *path)
{
    char *found = format_text("/proc/%d/root%s", pid, path);

    if (access(found, F_OK) == 0)
        return found;
    free(found);
    return format_text("%s", path);
}

char *find_mapped_region(pid_t pid)
{
    struct maps maps = read_maps(pid);
    char *found = NULL;

    for (size_t i = 0; i < maps.list.count && found == NULL; i++) {
        const struct mapping *mapping = &maps.list.items[i];
        const char *suffix = strrchr(mapping->path, '.');

        if (strcmp(mapping->rights, "rw-s") == 0 && suffix != NULL &&
            strcmp(suffix, KYMO_REGION_SUFFIX) == 0)
            found = mapping->is_deleted ? find_nameless_file(pid, mapping)
                                        : find_named_file(pid, mapping->path);
    }
    maps_free(&maps);
    return found;
}

static void add_children(pid_list *pids, struct id_map *known, pid_t pid, pid_t thread)
{
    char *name = format_text("task/%d/children", thread);
    char *children = read_proc(pid, name);
    char *next = children;

    for (long child; (child = strtol(next, &next, 10)) > 0;) {
        if (id_map_get(known, (uint64_t)child) != NO_INDEX)
            continue;
        id_map_put(known, (uint64_t)child, 0);
        *LIST_ADD(*pids) = (pid_t)child;
    }
    free(children);
    free(name);
}

void add_descendants(pid_list *pids)
{
    struct id_map known = {0};

    for (size_t i = 0; i < pids->count; i++)
        id_map_put(&known, (uint64_t)pids->items[i], 0);
    for (size_t i = 0; i < pids->count; i++) {
        pid_list threads = list_proc_numbers(pids->items[i], "task");

        for (size_t j = 0; j < threads.count; j++)
            add_children(pids, &known, pids->items[i], threads.items[j]);
        free(threads.items);
    }
    id_map_free(&known);
}

#define STAT_EXIT_CODE 52u

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct pid_information {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};

#define GET_PID_INFORMATION _IOWR(0xff, 11, struct pid_information)
#define INFORMATION_OF_EXIT 0x8u

static int status_of_zombie(pid_t pid, uint64_t start_time)
{
    char *path = format_text("/proc/%d", pid);
    int folder = open(path, O_PATH | O_CLOEXEC);
    int file = openat(folder, "stat", O_RDONLY | O_CLOEXEC);
    char text[1024] = "";
    char link[64];

    if (file >= 0) {
        read_at(file, text, sizeof text - 1, 0);
        close(file);
    }

    /* Without ptrace permission, the exit code reads as 0. Reading this link tests for that. */
    bool is_told = readlinkat(folder, "ns/pid", link, sizeof link) > 0 &&
                   *kymo_stat_field(text, KYMO_STAT_STATE) == 'Z' &&
                   kymo_is_same_start(kymo_start_time(text, own_clock_offsets()), start_time);

    if (folder >= 0)
        close(folder);
    free(path);
    return is_told ? (int)kymo_stat_number(text, STAT_EXIT_CODE) : STATUS_UNKNOWN;
}

int find_exit_status(pid_t pid, uint64_t start_time, int pidfd)
{
    struct pid_information information = {.mask = INFORMATION_OF_EXIT};
    int status = status_of_zombie(pid, start_time);

    if (status == STATUS_UNKNOWN && pidfd >= 0 &&
        ioctl(pidfd, GET_PID_INFORMATION, &information) == 0 &&
        (information.mask & INFORMATION_OF_EXIT) != 0)
        return information.exit_code;
    return status;
}

pid_list list_proc_numbers(pid_t pid, const char *folder)
{
    char *path = format_text("/proc/%d/%s", pid, folder);
    DIR *entries = opendir(path);
    pid_list numbers = {0};

    for (const struct dirent *entry; entries != NULL && (entry = readdir(entries)) != NULL;) {
        if (entry->d_name[0] != '.')
            *LIST_ADD(numbers) = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    if (entries != NULL)
        closedir(entries);
    free(path);
    return numbers;
}
