/* The socket at which the command's processes hand in their memory. */
#ifndef KYMO_HOST_RUN_REGISTRATION_H
#define KYMO_HOST_RUN_REGISTRATION_H

#include "format/handover.h"
#include "host/util/diagnostics.h"

#include <sys/types.h>

struct registry {
    /* Can be read when something may have come. */
    int events;
    int listener;
    char *name;
    char token[KYMO_RUN_TOKEN_SIZE + 1];
    /* Connections whose message is yet to come, oldest first. */
    LIST(int) callers;
};

struct arrival {
    enum kymo_handover_kind kind;
    /* As this process knows it. */
    pid_t pid;
    uint32_t parent;
    /* The receiver closes both. The first is -1 if a limit got in the way. */
    int memory;
    /* A pidfd, or -1. */
    int process;
};

/* Close it either way. */
bool registry_open(struct registry *registry, struct diagnostics *diagnostics);
void registry_close(struct registry *registry);

/* Never waits. One process's arrivals come in order. */
bool registry_take(struct registry *registry, struct arrival *arrival);

#endif
