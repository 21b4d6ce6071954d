/*
 * Tells from the code of one file whether a place is inside a loop: its function makes a wait, and
 * comes from there to the place. Start-up code comes before the wait instead.
 */
#ifndef KYMO_HOST_SAMPLER_OUTSIDE_WAIT_CODE_H
#define KYMO_HOST_SAMPLER_OUTSIDE_WAIT_CODE_H

#include "host/symbols/code_map.h"

/* What is known of the code of all watched processes. */
struct wait_cache *wait_cache_open(void);
void wait_cache_close(struct wait_cache *cache);

struct found_wait {
    /* Of enum kymo_wait_kind, or OTHER_CALL if there is none. */
    unsigned kind;
    /* The instructions that load its system call's number, where no named function makes it. */
    uint64_t loads[4];
    size_t count;
    /* Time ran out. The next search goes on from there. */
    bool is_unfinished;
};

/*
 * Looks only for waits for a kernel's set, or else only for those for a list. Unless `is_urgent`,
 * it takes a few milliseconds at most, and a small part of kymo's time.
 */
struct found_wait find_wait_before(struct wait_cache *cache, const struct code_file *file,
                                   uint64_t place, bool is_for_sets, bool is_urgent);

/* The kind of wait of the library whose loop has this place, or OTHER_CALL. */
unsigned wait_of_library(struct wait_cache *cache, const struct code_file *file, uint64_t place);

#endif
