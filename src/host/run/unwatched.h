/* The processes under the command that have no agent, so that the report can name them. */
#ifndef KYMO_HOST_UNWATCHED_H
#define KYMO_HOST_UNWATCHED_H

#include "host/region/note_list.h"

#include <sys/types.h>

/* It starts as zeros. */
struct unwatched {
    /* Those that were there at the latest scan. Each may only be slow to start. */
    LIST(struct suspect) suspects;
    /* One of each name, up to a few, and the count of all. */
    LIST(struct suspect) named;
    uint64_t count;
    bool has_new_name;
};

/* For each such process in a scan. `before` is the watched program that called exec, or NULL. */
void sight_unwatched(struct unwatched *unwatched, pid_t pid, const char *before);

/*
 * Those that were not sighted since then have gone. Every arrival so far must have been admitted.
 * Returns whether one has been named since the last call.
 */
bool end_scan(struct unwatched *unwatched, uint64_t began_ns);

/* It is watched after all. */
void forget_unwatched(struct unwatched *unwatched, pid_t pid);

/* Adds a remark on each. */
void name_unwatched(const struct unwatched *unwatched, struct note_list *notes);
void unwatched_free(struct unwatched *unwatched);

#endif
