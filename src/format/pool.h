/*
 * A pool: the shared memory that the agent maps as a program starts. It has a slot for that process
 * and for each that is forked from it, so that a child needs no system call to be watched. The
 * command looks for new slots, and frees each once its process has ended or called exec.
 *
 * The command and the agent come from one build, so the layout has no version. Neither trusts it.
 *
 * A sandbox may kill for any system call that the program itself does not make. So the agent makes
 * its own only in its constructor. There it maps a pool, a memory file with 512 slots of a region
 * each, and hands that to the command over a Unix socket. A forked child claims a vacant slot with
 * one atomic operation, and the command finds it at its next look and frees it after the child's
 * end. A process that may not or cannot use the socket, under an inherited filter or in another
 * network namespace, opens one of the command's spare pools through /proc instead.
 */
#ifndef KYMO_FORMAT_POOL_H
#define KYMO_FORMAT_POOL_H

#include "format/handover.h"
#include "format/usage.h"

#define KYMO_POOL_NAME KYMO_WATCHER_NAME "-pool"
#define KYMO_POOL_SLOTS 512u

/*
 * A process that may not or cannot use the socket opens one of these empty pools, which the watcher
 * keeps at consecutive descriptors, through /proc.
 */
#define KYMO_SPARE_POOLS 16u

/* The slots begin here, and their sizes are multiples of it. No page is larger. */
#define KYMO_POOL_ALIGNMENT 65536u

enum kymo_slot_state {
    KYMO_SLOT_VACANT,
    KYMO_SLOT_CLAIMED,
    /* Its region is started, and the fields below are set. */
    KYMO_SLOT_READY
};

struct kymo_pool_slot {
    uint32_t state;
    /* As the process knows them. */
    uint32_t pid;
    uint32_t parent;
    /* What it gave to exit or _exit, plus one; else 0. */
    uint32_t exit_code;
    /* A bit for each kymo_event_class whose library is loaded. */
    uint32_t classes;
    /* Writes that found every ring taken. */
    uint32_t dropped_writes;
    /* The process lives on unwatched, as it lost the counter or needed the address space. */
    uint32_t has_stopped;
};

/* How far the watcher has got with the end of a process that waits for that. */
enum kymo_farewell {
    KYMO_END_NOT_YET,
    KYMO_END_UNSEEN,
    KYMO_END_SEEN,
    KYMO_END_SAVED
};

struct kymo_pool {
    /* The watcher sets these two in a spare pool, and the process that takes it sets the third. */
    char token[KYMO_RUN_TOKEN_SIZE];
    uint64_t file_size;
    uint32_t is_taken;

    /* The rest is set before the first slot is ready. The pid is as the process's /proc has it. */
    uint32_t first_pid;
    uint64_t slot_size;
    /* The sums follow the region in a slot. */
    uint64_t sums_offset;
    /* From kymo_program_mark. */
    uint64_t program_mark;
    uint32_t has_bad_ring_items;

    /* Forks that have begun, and children that have looked for a slot. */
    uint32_t forks;
    uint32_t children;
    /* Children that had no slot at a wait. The command takes the count away. */
    uint32_t slotless;
    /* These count the slots that became ready, and those that were freed. */
    uint32_t arrivals;
    uint32_t departures;
    /* A kymo_farewell. */
    uint32_t farewell;
    struct kymo_pool_slot slots[KYMO_POOL_SLOTS];
};

_Static_assert(sizeof(struct kymo_pool) <= KYMO_POOL_ALIGNMENT, "the slots follow the header");

static inline uint64_t kymo_pool_aligned(uint64_t size)
{
    return (size + KYMO_POOL_ALIGNMENT - 1) / KYMO_POOL_ALIGNMENT * KYMO_POOL_ALIGNMENT;
}

static inline uint64_t kymo_slot_offset(uint64_t slot_size, uint32_t slot)
{
    return KYMO_POOL_ALIGNMENT + slot * slot_size;
}

/* Where a class's block is among the sums. The largest is last, as it is mostly left out. */
static inline uint64_t kymo_sums_place(enum kymo_event_class event_class)
{
    return (event_class + KYMO_EVENT_CLASSES - 1u) % KYMO_EVENT_CLASSES *
           sizeof(struct kymo_count_block);
}

static inline uint64_t kymo_sums_size(uint64_t classes)
{
    return kymo_sums_place(KYMO_LOCK_EVENTS) +
           (classes >> KYMO_LOCK_EVENTS & 1) * sizeof(struct kymo_lock_block);
}

#endif
