/*
 * How much of a file system regions may take, and which dead ones are kept. Under the port's lock;
 * safe in a signal handler.
 */
#ifndef KYMO_PORT_RETENTION_H
#define KYMO_PORT_RETENTION_H

#include <stdint.h>

enum kymo_room {
    KYMO_HAS_ROOM,
    /* Only the claims of other programs are in the way, and they may yet withdraw them. */
    KYMO_ROOM_IS_CONTESTED,
    /* Only the newest dead region is in the way. */
    KYMO_ROOM_AFTER_CLEANING,
    KYMO_NO_ROOM
};

/*
 * Removes the dead regions past the limits, and more if that makes room for a new file of `size`
 * bytes. That file must be there already, locked and of that size, with no space reserved. This is
 * its claim: of any programs that start together, the last to look sees the claims of all.
 */
enum kymo_room kymo_make_room(int folder, uint64_t size, const uint8_t *boot_id);

/* The size at which a few regions fit in their share of that folder's file system. */
uint64_t kymo_default_region_budget(int folder);

#endif
