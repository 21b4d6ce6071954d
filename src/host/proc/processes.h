/* Reads the state of other processes from /proc. */
#ifndef KYMO_HOST_PROC_PROCESSES_H
#define KYMO_HOST_PROC_PROCESSES_H

#include "format/process_text.h"
#include "format/region.h"
#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* All of a file of /proc/PID, or "" if it cannot be read. The caller frees it. */
char *read_proc(pid_t pid, const char *name);

/* The same for this process. */
char *read_own_proc(const char *name);

/* -1 if the process is gone, or the kernel is older than Linux 5.3. */
int open_pidfd(pid_t pid);

/* Whether the process has ended. A zombie counts as ended. */
bool is_process_gone(pid_t pid);

struct process_status {
    /* The process exists, and is neither a zombie nor exiting. */
    bool is_alive;
    bool is_stopped;
    /* Zero if the process does not exist, even as a zombie. */
    uint64_t start_time;
    pid_t parent;
    /* Its first thread has ended, but others go on. */
    bool has_other_threads;
    /* It has not called exec since its fork. */
    bool is_bare_fork;
    /* From kymo_program_mark. */
    uint64_t program_mark;
    /* Where its first thread's stack began, or 0 without the right to know. */
    uint64_t stack_start;
    char name[16];
};

struct process_status process_status(pid_t pid);

/* False where /proc is that of another pid namespace, so that its numbers mean other processes. */
bool is_proc_of_this_namespace(void);

/* Returns the inode of the namespace, or 0 if it cannot be read. */
uint64_t pid_namespace_of(pid_t pid);

/* Returns a thread's id in its own pid namespace, or 0 if it is gone. */
uint64_t innermost_id(pid_t pid, pid_t thread);

bool is_of_this_boot(const struct kymo_process_identity *process);
bool is_of_this_namespace(const struct kymo_process_identity *process);

/* Whether `pid`, which may be in an inner pid namespace, is the process with this identity. */
bool is_process(pid_t pid, const struct kymo_process_identity *process);

struct kymo_clock_offsets own_clock_offsets(void);

/* `pid` must be in this process's pid namespace. */
bool has_thread(pid_t pid, uint32_t thread);

/* Translates a thread's id in its own pid namespace to this one. Returns 0 if none has it. */
pid_t find_thread(pid_t pid, uint32_t own_id);

/* Returns a path to the region that `pid` has mapped, or NULL. The caller frees it. */
char *find_mapped_region(pid_t pid);

typedef LIST(pid_t) pid_list;

/* The numbers in a folder of /proc/PID, such as "task". The caller frees the items. */
pid_list list_proc_numbers(pid_t pid, const char *folder);

/* Appends the descendants of the listed processes, without duplicates. */
void add_descendants(pid_list *pids);

#define STATUS_UNKNOWN (-1)

/*
 * Returns the wait status, or STATUS_UNKNOWN. Before Linux 6.15 it can be read only until the
 * parent reaps the process. `pidfd` may be -1.
 */
int find_exit_status(pid_t pid, uint64_t start_time, int pidfd);

#endif
