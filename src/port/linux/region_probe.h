/* Whether a file in the folder is a dead region, whose, and how large. Under the port's lock. */
#ifndef KYMO_PORT_REGION_PROBE_H
#define KYMO_PORT_REGION_PROBE_H

#include "format/region_files.h"

struct kymo_dead_region {
    char file_name[KYMO_REGION_NAME_SIZE];
    char program[sizeof((struct kymo_process_identity *)0)->name];
    uint64_t size;
    /* How much of the file system it takes. */
    uint64_t reserved;
    /* The last time by the wall clock at which it is known to have been alive. */
    int64_t alive_at_ns;
    bool is_of_this_boot;
    bool has_crashed;
};

/* The clocks by which one scan of the folder dates its files. */
struct kymo_probe_clock {
    const uint8_t *boot_id;
    int64_t now_ns;
    /* The wall clock when the uptime was zero. */
    int64_t boot_ns;
};

struct kymo_probe_clock kymo_probe_clock(const uint8_t *boot_id);

/* `name` is a region's. Fills in `dead` for KYMO_FILE_DEAD, and its two sizes for KYMO_FILE_IN_USE.
 * Safe in a signal handler. */
enum kymo_file_state kymo_probe_region(int folder, const char *name,
                                       const struct kymo_probe_clock *clock,
                                       struct kymo_dead_region *dead);

#endif
