/* The Linux port's part of the core's structures. */
#ifndef KYMO_PORT_TYPES_H
#define KYMO_PORT_TYPES_H

#include "format/region.h"

#include <kymo/options.h>

#include <stddef.h>
#include <stdint.h>

#define KYMO_PORT_INLINE static inline

/* The largest page that the architecture's kernels use. */
#ifdef __x86_64__
#define KYMO_PORT_PAGE 4096
#else
#define KYMO_PORT_PAGE 65536
#endif

/* Entries beyond max_executors: the record server's. */
#define KYMO_PORT_OWN_EXECUTORS KYMO_WITH_SELF

/* The most processors that glibc's cpu_set_t holds. */
#define KYMO_PROCESSOR_IDS 1024u

/* A ring that is written with rseq, by the threads that have this id. */
struct kymo_ring_choice {
    struct kymo_ring *ring;
    uint32_t *items;
    /* The ring's recorder if the fast path may use it, which needs the cycle counter. Else NULL. */
    const struct kymo_recorder *hot_for;
    uint32_t id;
};

/* How a ring or a lock is held. */
typedef struct {
    enum {
        KYMO_HELD_BY_RSEQ,
        KYMO_HELD_BY_TRY_LOCK,
        KYMO_HELD_AS_LAST_RING
    } how;
    /* With rseq, the ring that it chose. */
    const struct kymo_ring_choice *choice;
    /* Without rseq, the ring's lock. */
    uint32_t *lock;
    /* After waiting, the signal mask to restore. */
    uint64_t signals;
    /* kymo_port_unlock also restores these. */
    int saved_errno;
    int cancel_state;
} kymo_port_hold;

/*
 * The rings are, in order: one for each processor, written with rseq; some that a thread takes if
 * they are free; and a last one for a thread that finds none of those free.
 */
struct kymo_port_state {
    /* From the thread pointer, to its struct rseq and to the id in it that chooses a ring. */
    ptrdiff_t rseq_offset;
    ptrdiff_t id_offset;
    uint32_t rseq_rings;
    uint32_t try_lock_rings;
    /* Hands out try-lock rings in turn. */
    uint32_t next_try_lock_ring;
    /* NULL for an id that has no ring. */
    struct kymo_ring_choice by_id[KYMO_PROCESSOR_IDS];
    /* For the rings after those of rseq. */
    struct {
        _Alignas(128) uint32_t word;
    } locks[KYMO_RINGS_MAX];
};

#endif
