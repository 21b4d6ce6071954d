/*
 * How a process under kymo run hands its memory to the command: it connects to the command's
 * abstract socket, and sends one message with one descriptor.
 */
#ifndef KYMO_FORMAT_HANDOVER_H
#define KYMO_FORMAT_HANDOVER_H

#include <stdint.h>

/*
 * The variable holds the socket's name, a colon, and a token. The name is there for anyone to see,
 * so the token tells the command's own processes from others.
 */
#define KYMO_RUN_VARIABLE "KYMO_RUN"
#define KYMO_RUN_NAME_MAX 64u
#define KYMO_RUN_TOKEN_SIZE 32u

/* After the token, this asks the agent for rings that can be followed without loss. */
#define KYMO_RUN_LARGE_RINGS ":all"

/* The socket's name is this and the command's pid, then more. A memfd is named after it. */
#define KYMO_RUN_PREFIX "kymo-run-"

/* As the task of an agent's executor that has had no run: it is an idle loop all the same. */
#define KYMO_LIKELY_LOOP UINT64_MAX

/* Likewise: the main thread has waited there, which is worth telling only after a death. */
#define KYMO_POSSIBLE_LOOP (UINT64_MAX - 1)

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
    /* The agent's: at the start of a program, and in a forked child. */
    KYMO_AGENT_REGION,
    KYMO_FORKED_AGENT_REGION,
    /* Plus a kymo_event_class. It follows the agent's region. */
    KYMO_FIRST_SUMS
};

struct kymo_handover {
    char token[KYMO_RUN_TOKEN_SIZE];
    uint32_t kind;
    /* Zero if the parent is outside the process's pid namespace. */
    uint32_t parent;
};

#endif
