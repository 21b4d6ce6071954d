/* The sums of kymo run --events, as notes give them. Times are nanoseconds. */
#ifndef KYMO_HOST_NOTED_USAGE_H
#define KYMO_HOST_NOTED_USAGE_H

#include "format/handover.h"
#include "format/note.h"
#include "format/usage.h"
#include "host/util/memory.h"

/* Zero or empty where it is not known. */
struct noted_party {
    uint64_t thread;
    uint64_t code;
    char *name;
};

/* Finished waits at one place behind one holder; or if the waiter has a thread, one still open. */
struct noted_waits {
    uint64_t count;
    uint64_t ns;
    struct noted_party waiter;
    struct noted_party holder;
};

struct noted_lock {
    enum kymo_lock_kind kind;
    /* Zero for all those of its kind that have no row. */
    uint64_t address;
    struct kymo_wait_sums sums;
    LIST(struct noted_waits) waits;
};

/* Starts as zeros. */
struct noted_usage {
    bool was_on[KYMO_EVENT_CLASSES];
    uint64_t counts[KYMO_EVENT_CLASSES][KYMO_COUNTS];
    LIST(struct noted_lock) locks;
    size_t wait_count;
};

/* Takes the fields after a note's kind, which is one of the three for these sums. */
void parse_usage(struct noted_usage *usage, uint64_t kind, struct kymo_note_parser *parser);

void noted_usage_free(struct noted_usage *usage);

#endif
