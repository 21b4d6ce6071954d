/*
 * What the dumps of both formats share.
 *
 * A compressed dump that interrupts another comes out as plain Base64.
 */
#ifndef KYMO_PORT_FIRMWARE_DUMP_H
#define KYMO_PORT_FIRMWARE_DUMP_H

#include "core/dump.h"

/* Finds a recording in the region, and the counter at its end. Returns 0 or a negative error. */
typedef int kymo_recording_finder(uint64_t *end);

kymo_recording_finder kymo_find_running;
kymo_recording_finder kymo_find_previous_boot;

int kymo_dump_uncompressed(kymo_write_function *write, void *context, kymo_recording_finder *find);

#endif
