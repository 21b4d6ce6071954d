/* What the core keeps for each thread, or on firmware for each core. It starts as zeros. */
#ifndef KYMO_CORE_CONTEXT_H
#define KYMO_CORE_CONTEXT_H

#include "format/region.h"
#include "format/target.h"

#include <stdbool.h>

/* A lean build has no frames here, and saves their memory. */
#define KYMO_NESTING_MAX (KYMO_LEAN ? 2u : 12u)

/* A frame's `who` is an executor's number plus one, or one of these. */
#define KYMO_FRAME_EMPTY 0u
#define KYMO_FRAME_INTERRUPT 0xffffu

/*
 * Executors past the limit are numbered from here, so that they can nest too. No region has this
 * many of its own.
 */
#define KYMO_FIRST_SHARED_EXECUTOR 0x8000u
#define KYMO_SHARED_EXECUTORS (KYMO_FRAME_INTERRUPT - 1 - KYMO_FIRST_SHARED_EXECUTOR)

KYMO_FOLDED bool kymo_is_shared_executor(uint32_t executor)
{
    return !KYMO_ON_FIRMWARE && executor - KYMO_FIRST_SHARED_EXECUTOR < KYMO_SHARED_EXECUTORS;
}

/* A run or an interrupt that is in progress inside another. */
struct kymo_frame {
    uint32_t who;
    /* The rest is for interrupts and shared executors, which have no entry in the region. */
    uint32_t node;
    uintptr_t task;
    uint64_t since;
    uint64_t taken;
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
    /* The recording in which this thread is registered, and its number in that log of threads. */
    uint32_t generation;
    uint32_t log_number;
    /* The base executor, whether it is in a run, and the number of frames. See nesting.h. */
    uint32_t stack;
    /* Interrupts in progress that found no frame left. */
    uint32_t unframed;
    /* From the latest fiber hook: why the run ended, its executor, and the fiber's own slot. */
    uint32_t fiber_reason;
    const kymo_executor *fiber_executor;
    struct kymo_task_slot *fiber_slot;
    struct kymo_frame frames[KYMO_NESTING_MAX];
    char name[KYMO_THREAD_NAME_SIZE];
};

#endif
