/* The mappings of a process, from /proc/PID/maps. */
#ifndef KYMO_HOST_PROC_MAPS_H
#define KYMO_HOST_PROC_MAPS_H

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    /* Such as "rw-p". */
    char rights[5];
    /* It is empty for memory that no file backs, and never ends in " (deleted)". */
    const char *path;
    bool is_deleted;
};

struct maps {
    /* By rising address. It is empty if the process is gone or may not be read. */
    LIST(struct mapping) list;
    /* The paths point into this. */
    char *text;
};

/* `thread` is any thread of the process, since the first one may have ended. */
struct maps read_maps(pid_t thread);
void maps_free(struct maps *maps);

/* NULL if nothing is mapped at the address. */
const struct mapping *find_mapping(const struct maps *maps, uint64_t address);

#endif
