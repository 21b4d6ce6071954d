/* What the kernel says of another process's thread. None of this wakes or stops it. */
#ifndef KYMO_HOST_PROC_THREAD_STATE_H
#define KYMO_HOST_PROC_THREAD_STATE_H

#include "host/model/stall.h"

#include <sys/types.h>

/* The ids are those in this process's /proc. */
struct thread_id {
    pid_t process;
    pid_t thread;
};

enum activity {
    /* On a processor, or waiting for one. */
    ACTIVITY_RUNNABLE,
    ACTIVITY_ASLEEP,
    /* By a signal, a debugger or a cgroup's freezer. */
    ACTIVITY_STOPPED
};

struct thread_state {
    uint64_t read_ns;
    enum activity activity;
    /* The thread's total time on a processor and in a run queue, and how often it has slept. */
    uint64_t running_ns;
    uint64_t queued_ns;
    uint64_t sleeps;
};

/* Returns false if the thread is gone. */
bool read_thread_state(struct thread_id id, struct thread_state *state);

#define NO_CALL (-1)

/* Where a thread that is not runnable entered the kernel. */
struct kernel_entry {
    /* The number of a system call, or NO_CALL. */
    long call;
    uint64_t arguments[6];
    uint64_t stack_pointer;
    uint64_t pc;
};

enum entry_result {
    ENTRY_FOUND,
    ENTRY_IS_RUNNABLE,
    /* The thread is gone, or this user may not inspect it. */
    ENTRY_HIDDEN
};

enum entry_result find_kernel_entry(struct thread_id id, struct kernel_entry *entry);

/* The same from the text of the thread's syscall file. */
enum entry_result parse_kernel_entry(const char *text, struct kernel_entry *entry);

/* A thread's counts in its schedstat. A kernel that keeps none gives zeros. */
struct schedule {
    uint64_t running_ns;
    uint64_t queued_ns;
    /* How often it has been put on a processor. */
    uint64_t turns;
};

struct schedule read_schedule(struct thread_id id);
struct schedule parse_schedule(const char *text);

/* Opens a file in /proc/PID/task/TID. Returns its descriptor, or -1. */
int open_thread_file(struct thread_id id, const char *name);

/* Names a system call by its number. NO_CALL gives "page fault". */
struct call_name name_call(long number);

#endif
