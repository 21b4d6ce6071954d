/* The fiber runtime's figures, as the latest notes of a stream give them. */
#ifndef KYMO_HOST_NOTED_FIBERS_H
#define KYMO_HOST_NOTED_FIBERS_H

#include "format/note.h"
#include "host/util/memory.h"

#include <kymo/snapshot.h>

/* Starts as zeros. */
struct noted_fibers {
    /* By rising number. A program with no fibers has none, and then the pool means nothing. */
    LIST(struct kymo_group_snapshot) groups;
    struct kymo_stack_pool_snapshot pool;
    /* A kymo_fatal_context. */
    uint64_t last_fatal;
};

/* Takes the fields after a note's kind, which is one of the runtime's three. */
void parse_fibers(struct noted_fibers *fibers, uint64_t kind, struct kymo_note_parser *parser);

/* NULL if there is none of that number. */
const struct kymo_group_snapshot *find_group(const struct noted_fibers *fibers, uint32_t number);

/* Replaces what `copy` had. */
void noted_fibers_copy(struct noted_fibers *copy, const struct noted_fibers *fibers);
void noted_fibers_free(struct noted_fibers *fibers);

#endif
