/*
 * How a process under kymo run hands its memory to the command: it connects to the command's
 * abstract socket, and sends one message with one descriptor.
 */
#ifndef KYMO_FORMAT_HANDOVER_H
#define KYMO_FORMAT_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>

/*
 * The variable holds the socket's name, a token and the numbers below, with colons between them.
 * The name is there for anyone to see, so the token tells the command's own processes from others.
 */
#define KYMO_RUN_VARIABLE "KYMO_RUN"
#define KYMO_RUN_NAME_MAX 64u
#define KYMO_RUN_TOKEN_SIZE 32u

enum kymo_run_setting {
    /* The pid of the process that watches, and the first descriptor of its spare pools. */
    KYMO_RUN_WATCHER,
    KYMO_RUN_FIRST_SPARE,
    /* So many seccomp filters are known to allow the calls that the agent starts with. */
    KYMO_RUN_SAFE_FILTERS,
    /* Cycles a second, or 0 where the cycle counter is not to be used. */
    KYMO_RUN_CYCLE_FREQUENCY,
    KYMO_RUN_ONLINE_PROCESSORS,
    /* A bit for each kymo_event_class. */
    KYMO_RUN_CLASSES,
    /* Not zero for rings that can be followed without loss. */
    KYMO_RUN_LARGE_RINGS,
    /* Where the watcher is not the program's ancestor: the program's pid. Else 0. */
    KYMO_RUN_SUPERVISED_PID,
    KYMO_RUN_SETTINGS
};

/* The watcher's name in /proc. Its memory files and its socket have names that begin with it. */
#define KYMO_WATCHER_NAME "kymo"

/* As the task of an agent's executor that has had no run: it is an idle loop all the same. */
#define KYMO_LIKELY_LOOP UINT64_MAX

/* Likewise: the main thread has waited there, which is worth telling only after a death. */
#define KYMO_POSSIBLE_LOOP (UINT64_MAX - 1)

/* Any other mark but 0 is the address that the loop's wait returns to. Its last run is in doubt. */
static inline bool kymo_is_wait_site(uint64_t mark)
{
    return mark != 0 && mark < KYMO_POSSIBLE_LOOP;
}

/* The classes of --events. Each is a library of its own, and has a block of sums. */
enum kymo_event_class {
    KYMO_LOCK_EVENTS,
    KYMO_HEAP_EVENTS,
    KYMO_SOCKET_EVENTS,
    KYMO_THREAD_EVENTS,
    KYMO_EVENT_CLASSES
};

enum kymo_handover_kind {
    /* The file of a program that calls kymo_start itself. */
    KYMO_OWN_REGION,
    /* The agent's pool, at the start of a program. Without a descriptor, it could make none. */
    KYMO_AGENT_POOL,
    KYMO_HANDOVER_KINDS
};

struct kymo_handover {
    char token[KYMO_RUN_TOKEN_SIZE];
    uint32_t kind;
    /* Zero if the parent is outside the process's pid namespace. */
    uint32_t parent;
};

#endif
