/* Under kymo run, memory goes to the command as a descriptor. */
#ifndef KYMO_PORT_HANDOVER_H
#define KYMO_PORT_HANDOVER_H

#include "format/handover.h"

#include <stdbool.h>
#include <sys/un.h>

struct kymo_command {
    /* Abstract, so the name follows a zero. Its size is 0 if there is no command. */
    struct sockaddr_un address;
    size_t name_size;
    char token[KYMO_RUN_TOKEN_SIZE];
    uint64_t settings[KYMO_RUN_SETTINGS];
};

extern __attribute__((visibility("hidden"))) struct kymo_command kymo_command;

/* Reads the environment, which the program may clear later. False if it is not under kymo run. */
bool kymo_find_command(void);

/* The rest is safe in a signal handler. */

/* Whether this thread has a seccomp filter that the command has not tried. Under the port's lock.
 */
bool kymo_is_confined(void);

/*
 * Never waits. False if the command did not get the message. The caller has made sure that no
 * filter stands in the way.
 */
bool kymo_send_to_command(int descriptor, enum kymo_handover_kind kind);

/* Sends a program's own region, if there is a command and no such filter. Under the lock. */
void kymo_hand_over_region(int descriptor);

#endif
