/* Reads a live process's events as they come, and its totals at the end. */
#ifndef KYMO_HOST_INPUT_FOLLOW_H
#define KYMO_HOST_INPUT_FOLLOW_H

#include "host/input/source.h"
#include "host/region/note_list.h"
#include "host/region/watch.h"

/* Callbacks through which the sampler adds its stalls to a followed or copied process's stream. */
struct sampler_hooks {
    /* Before a single copy: adds the notes that one short sample gives. */
    void (*sample_briefly)(const struct watch *watch, const struct source_choice *choice,
                           struct note_list *notes);
    void *(*open)(const struct watch *watch, const struct source_choice *choice);
    /* Returns the nanoseconds until it wants to look again. */
    uint64_t (*look)(void *context);
    /* Adds what it saw, and frees the context. */
    void (*close)(void *context, struct note_list *notes);
};

/* Follows until the process ends, the duration has passed, or a signal stops the capture. */
struct blob follow_process(const struct watch *watch, const struct source_choice *choice,
                           struct diagnostics *diagnostics);

/* Follows a process in steps that never block. The watch must outlast the follower. */
struct follower *follower_open(const struct watch *watch);
void follower_close(struct follower *follower);

/*
 * For a live program. Appends up to BLOB_BUFFER_SIZE bytes of what is new, in whole blocks,
 * and returns how many: over half of that means that more is waiting. -1, with errno, on failure.
 */
ssize_t follower_step(struct follower *follower, struct blob *out);

/* Appends the last events, the notes, which it empties, and the copy's totals. Returns false, with
 * errno, on failure. */
bool follower_finish(struct follower *follower, const struct kymo_region_view *frozen,
                     struct note_list *notes, struct blob *out);

#endif
