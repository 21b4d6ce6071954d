/* Under kymo run, the region goes to the command as a descriptor. All but the first are safe in a
 * signal handler. */
#ifndef KYMO_PORT_HANDOVER_H
#define KYMO_PORT_HANDOVER_H

#include "format/handover.h"

#include <stdbool.h>
#include <stddef.h>

/* Reads the environment, which the program may clear later. False if it is not under kymo run. */
bool kymo_find_command(void);

/* Never waits. False if there is no command, or it did not get the descriptor. */
bool kymo_hand_over(int descriptor, enum kymo_handover_kind kind);

/*
 * Maps zeros that the command has too. No folder is involved, so this works for any user, and
 * leaves nothing behind. NULL if the command did not get them.
 */
void *kymo_map_for_command(size_t size, enum kymo_handover_kind kind);

#endif
