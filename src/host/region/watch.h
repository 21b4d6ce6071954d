/* Reads a region file from outside. Nothing here writes to it, or wakes or stops its program. */
#ifndef KYMO_HOST_REGION_WATCH_H
#define KYMO_HOST_REGION_WATCH_H

#include "format/region_read.h"
#include "host/region/run_entry.h"
#include "host/util/files.h"

#include <sys/types.h>

/* watch_close also accepts a watch that is all zeros. */
struct watch {
    char *path;
    int descriptor;
    void *mapping;
    size_t mapped_size;
    /* A view of the file, which is mapped read-only. Its program may be changing it. */
    struct kymo_region_view view;
    /* A copy of the identity, whose strings are sure to be terminated. */
    struct kymo_process_identity process;
    /* The pid in this process's /proc, or 0 if it is from another boot or pid namespace. */
    pid_t local_pid;
    /* How far the program's CLOCK_MONOTONIC is ahead of this process's. */
    int64_t clock_lead_ns;

    /* A slot is reused after its process ends, which a different start time reveals. */
    struct slot_place slot;
    uint64_t started_uptime;
    /* This process writes the region, as mirror.h describes. */
    bool is_mirror;
    /* The descriptor of the region's run_entry, if kymo run watches it. */
    bool has_entry;
    int entry;
};

/* Whether the file is a process's own region, and not a memory image that contains one. */
bool is_region_file(struct blob file);

/* Sets an error that says why kymo_region_open refused these `size` bytes. Always returns false. */
bool refuse_region(const struct kymo_region_header *header, size_t size,
                   struct diagnostics *diagnostics);

/* Fails if this machine has too little memory to copy a region of this size. */
bool check_region_size(uint64_t size, struct diagnostics *diagnostics);

/* Takes over the descriptor. Close the watch even if this fails. */
bool watch_open(struct watch *watch, int descriptor, const char *path,
                struct diagnostics *diagnostics);
void watch_close(struct watch *watch);

/*
 * As watch_open, for a region that may be in a slot. Call watch_identify after it.
 * Without a path, it only borrows the descriptor.
 */
bool watch_open_at(struct watch *watch, int descriptor, const struct slot_place *slot,
                   const char *path, struct diagnostics *diagnostics);
void watch_identify(struct watch *watch, const struct kymo_process_identity *identity,
                    pid_t local_pid);

/* Returns the program's state now: never KYMO_ENDING_SAVED, and KYMO_ENDINGS if unknown. */
enum kymo_ending watch_ending(const struct watch *watch);

static inline bool is_live_ending(enum kymo_ending ending)
{
    return ending == KYMO_ENDING_WATCHED || ending == KYMO_ENDING_STOPPED;
}

/* The time of day now, with the uptime that its program would read. */
struct kymo_clock_note watch_time_of_day(const struct watch *watch);

/* The counter and the uptime of its program now, or of a dead one at its last sign of life. */
struct kymo_anchor watch_clock(const struct watch *watch, enum kymo_ending ending);

/* Copies the region as it is now. The caller frees `frozen->header`. */
void watch_freeze(const struct watch *watch, bool leaves_out_events,
                  struct kymo_region_view *frozen);

/* Adds the note of how kymo run launched the process, if it did. */
void note_launch(const struct watch *watch, struct note_list *notes);

/*
 * Returns the stream of a copy of the region, with the launch note and `notes`, which it frees.
 * Close the blob even on an error.
 */
struct blob watch_snapshot(const struct watch *watch, bool leaves_out_events,
                           struct note_list *notes, struct diagnostics *diagnostics);

static inline uint32_t count_executors(const struct kymo_region_view *view)
{
    return kymo_bounded_count(&view->header->executor_count, view->shape.executors);
}

#endif
