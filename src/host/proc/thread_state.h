/* What the kernel says of another process's thread. None of this wakes or stops it. */
#ifndef KYMO_HOST_PROC_THREAD_STATE_H
#define KYMO_HOST_PROC_THREAD_STATE_H

#include "host/decode/noted_stalls.h"

#include <sys/types.h>

/* As this process's /proc knows them. */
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
    /* So far: its time on a processor, its time in a queue for one, and how often it has slept. */
    uint64_t running_ns;
    uint64_t queued_ns;
    uint64_t sleeps;
};

/* False if it is gone. */
bool read_thread_state(struct thread_id id, struct thread_state *state);

#define NO_CALL (-1)

/* Where a thread that is not runnable has left the program. */
struct resting_place {
    /* The number of a system call, or NO_CALL. */
    long call;
    uint64_t stack_pointer;
    uint64_t pc;
};

enum rest {
    REST_FOUND,
    REST_IS_RUNNABLE,
    /* The thread is gone, or not this user's to look into. */
    REST_HIDDEN
};

enum rest find_resting_place(struct thread_id id, struct resting_place *place);

/* A descriptor, or -1. */
int open_thread_file(struct thread_id id, const char *name);

/* Sets what a blocked thread was in. */
void name_call(struct explanation *why, long call);

#endif
