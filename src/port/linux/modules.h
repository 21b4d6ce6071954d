/*
 * Noting the executable and its libraries in the catalog, so that addresses can be named later.
 *
 * Before glibc 2.35, a library that is loaded and unloaded between kymo_start and kymo_save is not
 * noticed, and its addresses may be named after one that took its place.
 */
#ifndef KYMO_PORT_MODULES_H
#define KYMO_PORT_MODULES_H

#include "loaded_elf.h"
#include "loader.h"

struct kymo_module_reader {
    kymo_peek *peek;
    /* Whether the size and time of a file may be asked of the kernel. */
    bool may_stat;
};

/* All are safe in a signal handler, and the first two are called under the port's lock. */

/* Notes what was loaded and unloaded since the last scan. False if /proc could not be read. */
bool kymo_note_mapped_modules(const struct kymo_module_reader *reader);

/*
 * Notes that the modules which were at the object's address are gone. Unless `reader` is NULL, it
 * also notes the object itself.
 */
void kymo_note_object(const struct kymo_module_reader *reader,
                      const struct kymo_loaded_object *object);

/*
 * Tries to note a new object. The library and the agent each define this. False if it is worth
 * another try.
 */
bool kymo_look_for_module(const struct kymo_loaded_object *object);

/* The library's scan, which takes the lock itself. */
void kymo_scan_modules(void);

/* Whether the address is in a module's code, as of the latest scan. */
bool kymo_is_code_address(uintptr_t address);

#endif
