/*
 * How much of a file system regions may take, and which dead ones are kept. Under the port's lock;
 * safe in a signal handler.
 *
 * - Number: 8 dead regions.
 * - Size: The newest, however large, and 128 MiB of others.
 * - Order: Each program's newest is kept before any program's second newest, and so on.
 *
 * - Programs are told apart by name. Deaths that the crash handler saw count as a program of their
 *   own, so workers that end by _exit do not push out their server's crash.
 * - A death is dated by the last event, or by the last start in that folder that found the program
 *   alive. Regions of an earlier boot are the oldest.
 * - Half-made files always go. So do those of programs that ended well but could not remove them,
 *   as after changing user. A live region, or a file that is not a region, is never removed.
 * - If the new file does not fit in the regions' share of the file system, more dead regions go,
 *   but never the newest, and none unless that makes enough room. Otherwise the program warns and
 *   records to a memfd.
 * - A child does not keep its parent's region alive, unless another thread forked it in the instant
 *   that the file was made.
 * - One start looks at up to 4,096 regions and removes up to 256.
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
