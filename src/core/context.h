/* What the core keeps for each thread, or on firmware for each core. It starts as zeros. */
#ifndef KYMO_CORE_CONTEXT_H
#define KYMO_CORE_CONTEXT_H

#include "format/region.h"

#define KYMO_NESTING_MAX 12u
#define KYMO_FRAME_INTERRUPT UINT32_MAX

/* A run or an interrupt in progress. */
struct kymo_frame {
    uint64_t since;
    uint32_t executor;
};

struct kymo_context {
    /*
     * The thread's id, and a count of its moves between rings. A ring's mark that holds this value
     * shows with one comparison that nobody wrote in between, here or elsewhere.
     */
    uint64_t writer;
    /* The value of `writer` when the thread last wrote a mark, and the anchor in that mark. */
    uint64_t marked_writer;
    struct kymo_anchor anchor;
    const struct kymo_ring *ring;
    uint32_t thread;
    /* The recording whose log of threads has this one, and where. */
    uint32_t generation;
    uint32_t log_number;
    uint32_t depth;
    struct kymo_frame frames[KYMO_NESTING_MAX];
    char name[KYMO_THREAD_NAME_SIZE];
};

#endif
